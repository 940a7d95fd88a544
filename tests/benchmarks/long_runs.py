"""Long runs through `serve` and Kafka, beside the first release: `python -m tests.benchmarks.long_runs [PART...]`."""

import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import orjson
import urllib3

from infra.kafka.broker import Broker
from tests.benchmarks import runs
from tests.benchmarks.measuring import TOOLWITNESS, cost_of, cpu_so_far, report
from tests.cli.invoke import call
from tests.system.cluster import Cluster
from tests.system.serving import serve
from toolwitness.store.engine.clients import connect

FIRST_RELEASE = "cd600a6"
ROOT = Path(__file__).parents[2]


@contextmanager
def new_folder(*, first_release=False):
    """Commands that are started inside it run this checkout, or the first release."""
    with TemporaryDirectory() as folder, chdir(folder), patch.dict(os.environ):
        if first_release:
            archive = subprocess.check_output(["git", "-C", ROOT, "archive", FIRST_RELEASE, "pipeline"])
            subprocess.run(["tar", "-x"], input=archive, check=True)
            os.environ["PYTHONPATH"] = f"{folder}/pipeline"
        yield


def post(server, body, route="events"):
    """Returns the seconds until it was acknowledged."""
    began, url = time.monotonic(), f"http://127.0.0.1:{server.port}/v1/{route}"
    answer = urllib3.request("POST", url, body=body, headers={"Content-Type": "application/json"}, timeout=600)
    assert answer.status == 200, answer.data
    return time.monotonic() - began


def on_disk():
    """Once the server has written what it has put off."""
    with closing(connect(".toolwitness", create=False)) as database:
        list(database.rows("SELECT count() FROM events"))
        [(size,)] = database.rows("SELECT sum(bytes_on_disk) FROM system.parts WHERE active")
    return size


def served(lines, route, *, first_release=False):
    """CPU seconds, and bytes on disk for each new byte."""
    with new_folder(first_release=first_release), serve(flags=()) as server:
        before, new_bytes = cpu_so_far(server.pid), 0
        for line, new in lines:
            post(server, line, route)
            new_bytes += new
        size = on_disk()
        return cpu_so_far(server.pid) - before, size / new_bytes


def spans():
    for form in ("spans", "indexed spans"):
        lines = [*runs.lines(200, form, name="a"), *runs.lines(200, form, name="b", shape="compacted")]
        (cpu, disk), (before, _) = served(lines, "traces"), served(lines, "traces", first_release=True)
        report(f"{form}, CPU / the first release's", cpu / before, 0.25, f"{cpu:.1f} and {before:.1f} s")
        report(f"{form}, bytes on disk a new byte", disk, 1.2, "two runs of 200 steps")


def images():
    cpu, disk = served(runs.lines(100, image_bytes=200_000), "events")
    report("images, bytes on disk a new byte", disk, 1.2, f"100 steps of 200 KB each, in {cpu:.1f} CPU s")


def trickle():
    def cost(**release):
        with new_folder(**release), serve(flags=()) as server:
            post(server, orjson.dumps(call(conversation="warming")))
            time.sleep(2)
            before = cpu_so_far(server.pid)
            for n in range(90):
                event = call(f"c{n // 2}", id=n, time=time.time(), conversation=n // 10)
                time.sleep(
                    max(0, 1 / 3 - post(server, orjson.dumps(event | {"type": ("tool.call", "tool.result")[n % 2]})))
                )
            on_disk()
            return (cpu_so_far(server.pid) - before) / 90 * 1000

    now, before = cost(), cost(first_release=True)
    report("one event a request, CPU / the first release's", now / before, 0.1, f"{now:.1f} and {before:.0f} ms each")


def reload():
    def cost(**release):
        with new_folder(**release), ThreadPoolExecutor(1) as sender:
            with Path("run.jsonl").open("wb") as file:
                last, new_bytes = b"", 0
                for line, new in runs.lines(1001):
                    file.write(last + b"\n")
                    last, new_bytes = line, new_bytes + new
            cost_of(*TOOLWITNESS, "import", "run.jsonl")
            with serve(flags=()) as server:
                disk, before = on_disk() / new_bytes, cpu_so_far(server.pid)
                reloading, waits = sender.submit(post, server, last), []
                while not reloading.done():
                    time.sleep(0.3)
                    waits.append(post(server, orjson.dumps(call(len(waits), conversation="other"))))
                reloading.result()
                return cpu_so_far(server.pid) - before, max(waits), disk

    (cpu, wait, disk), (before, *_) = cost(), cost(first_release=True)
    report("reloading 1,000 steps, CPU / the first release's", cpu / before, 0.1, f"{cpu:.1f} and {before:.0f} s")
    report("seconds that another sender waited meanwhile", wait, 2, "at most")
    report("1,000 steps, bytes on disk a new byte", disk, 1.2, "imported")


def memory():
    for what, names in {
        "200,000 conversations": map(str, range(200_000)),
        "58,000 names of 1,024 characters": (f"{n:01024}" for n in range(58_000)),
    }.items():
        event = {"id": 1, "type": "tool.call", "time": runs.START, "call_id": "a", "tool": "t"}
        with new_folder(), serve(flags=()) as server:
            post(server, b"\n".join(orjson.dumps(event | {"conversation": name}) for name in names))
            peak = int(Path(f"/proc/{server.pid}/status").read_text().split("VmHWM:")[1].split()[0])
        report(f"peak GB for one request of {what}", peak * 1024 / 1e9, 1.5, "resident")


def kafka():
    with new_folder(), Broker(Path("kafka").absolute()) as broker:
        with Path("runs.jsonl").open("wb") as file:
            for step in zip(*(runs.lines(200, name=f"run{n}") for n in range(8)), strict=True):
                file.writelines(line + b"\n" for line, _ in step)
        Path("one.jsonl").write_bytes(orjson.dumps(call()))
        full, start = (
            cost_of(*TOOLWITNESS, "import", f"{each}.jsonl", "--store", each).cpu for each in ("runs", "one")
        )
        with Cluster(broker, Path.cwd(), call_timeout=600) as cluster:
            pids = cluster.add_worker().process.pid, cluster.store.pid
            before = sum(map(cpu_so_far, pids))
            cost_of(*TOOLWITNESS, "import", "runs.jsonl", f"--kafka={broker.address}", f"--topic={cluster.topic}")
            cluster.until_drained()
            cpu = sum(map(cpu_so_far, pids)) - before
    report("a worker with its store / import", cpu / (full - start), 1.5, f"{cpu:.1f} and {full - start:.1f} CPU s")


PARTS = {part.__name__: part for part in (spans, images, trickle, reload, memory, kafka)}

if __name__ == "__main__":
    for name in sys.argv[1:] or PARTS:
        PARTS[name]()
