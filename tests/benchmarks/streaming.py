"""Workers on Apache Kafka beside `import`, and the delay to a finding: `python -m tests.benchmarks.streaming`."""

import re
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import orjson
import urllib3

from infra.kafka.broker import Broker
from tests.benchmarks.measuring import TOOLWITNESS, cost_of, cpu_so_far, event_lines, report, write_events
from tests.system.cluster import Cluster
from tests.system.serving import serve
from toolwitness.store.writes.audit_store import ClickHouseAuditStore

EVENTS = 200_000
REQUEST_EVENTS = 250
CLIENTS = 16


def bodies(name, events):
    """Each request ends with a conversation of its own, whose judging shows that the request has been judged."""
    lines = event_lines(events, name=name)
    for number in range(events // REQUEST_EVENTS):
        mark = {"id": 1, "type": "tool.call", "time": time.time(), "call_id": "a", "tool": "t"}
        mark["conversation"] = f"{name}-mark-{number}"
        yield mark["conversation"], b"\n".join([*islice(lines, REQUEST_EVENTS), orjson.dumps(mark)])


def send(url, requests, rate=None):
    """At `rate` events a second, or as fast as they are taken. Returns when each was due, and when it was answered."""
    began, pool = time.monotonic(), urllib3.PoolManager(maxsize=4 * CLIENTS)

    def post(number):
        due = began + (number * REQUEST_EVENTS / rate if rate else 0)
        time.sleep(max(0, due - time.monotonic()))
        for _ in range(60):
            if pool.request("POST", f"{url}/v1/events", body=requests[number][1], retries=False).status == 200:
                return due, time.monotonic()
            time.sleep(0.2)
        raise RuntimeError("serve kept pushing back")

    with ThreadPoolExecutor(4 * CLIENTS if rate else CLIENTS) as clients:
        return list(clients.map(post, range(len(requests))))


def report_delays(mode, delays, full):
    detail = f"median {statistics.median(delays):.2f} s, at half of {full:,.0f} events a second"
    report(f"99th percentile of seconds to a finding, {mode}", statistics.quantiles(delays, n=100)[98], 2, detail)


def embedded_delay(folder):
    with chdir(folder), serve() as server:
        url = f"http://127.0.0.1:{server.port}"
        times = send(url, list(bodies("full", EVENTS)))
        full = EVENTS / (max(answered for _, answered in times) - times[0][0])
        times = send(url, list(bodies("half", EVENTS)), full / 2)
    report_delays("embedded", [answered - due for due, answered in times], full)


def kafka_delay(broker, folder):
    with Cluster(broker, folder, call_timeout=600) as cluster, ThreadPoolExecutor(1) as sender:
        cluster.add_worker()
        began = send(cluster.serve.url, list(bodies("full", EVENTS)))[0][0]
        cluster.until_drained()
        full, requests = EVENTS / (time.monotonic() - began), list(bodies("half", EVENTS))
        sending, log, seen = (
            sender.submit(send, cluster.serve.url, requests, full / 2),
            ClickHouseAuditStore(cluster.database),
            {},
        )

        def all_judged():
            unseen = list(islice((name for name, _ in requests if name not in seen), 200))
            seen.update((row.conversation, time.monotonic()) for row in list(log.progress_rows(unseen)) if row.judged)
            return len(seen) == len(requests)

        cluster.until(all_judged, "every request to be judged")
    delays = [seen[name] - due for (name, _), (due, _) in zip(requests, sending.result(), strict=True)]
    report_delays("on Kafka", delays, full)


def backlog_cost(broker, folder, workers):
    """CPU seconds of the workers, the store and `serve`; the events a second; and a worker's peak megabytes."""
    with Cluster(broker, folder, call_timeout=600) as cluster:
        started = [cluster.add_worker() for _ in range(workers)]
        cluster.until_shared_by(*started)
        cluster.store.stop()  # so that the backlog builds up with the group as it is
        serving = cpu_so_far(cluster.serve.process.pid)
        send(cluster.serve.url, list(bodies("backlog", EVENTS)))
        serving = cpu_so_far(cluster.serve.process.pid) - serving
        cluster.store.start()
        pids = [worker.process.pid for worker in started] + [cluster.store.pid]
        before = list(map(cpu_so_far, pids))
        cluster.until(lambda: all(worker.ready() for worker in started), "every worker to be under way")
        first, began = cluster.committed(), time.monotonic()
        cluster.until_drained()
        *working, storing = (cpu_so_far(pid) - earlier for pid, earlier in zip(pids, before, strict=True))
        peak = max(int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) for pid in pids[:-1])
        return (sum(working), storing, serving), (EVENTS - first) / (time.monotonic() - began), peak / 1024


def main():
    with TemporaryDirectory() as scratch:

        def new(name):
            Path(scratch, name).mkdir()
            return Path(scratch, name)

        def import_cpu(count):
            source = write_events(Path(scratch, "in"), count)
            return cost_of(*TOOLWITNESS, "import", "--store", new(f"import{count}"), source).cpu

        importing = import_cpu(EVENTS) - import_cpu(1)
        embedded_delay(new("embedded"))
        with Broker(new("kafka")) as broker:
            for workers in (1, 2, 4):
                cpu, rate, megabytes = backlog_cost(broker, new(f"workers{workers}"), workers)
                detail = "µs an event: {:.0f} in workers, {:.0f} in the store, {:.0f} in serve".format(
                    *(each / EVENTS * 1e6 for each in cpu)
                )
                detail += f"; {rate:,.0f} events a second; {megabytes:.0f} MB a worker"
                report(f"{workers} worker(s) and the store / import", sum(cpu[:2]) / importing, 1.5, detail)
            kafka_delay(broker, new("delay"))


if __name__ == "__main__":
    main()
