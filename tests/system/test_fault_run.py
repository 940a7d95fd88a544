"""`make faults`: a seeded series of faults under load ends with the stores of a quiet run.

It has two projects, whose conversations have the same names, on three brokers with SCRAM over TLS.
The seed fixes the traffic and the order of the faults. Where each one lands is up to the machine.
"""

import json
import os
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from functools import partial
from random import Random

import pytest

from infra.kafka.broker import Broker
from tests.system.cluster import Cluster, toolwitness
from tests.system.load import SECRET, Load
from tests.system.managed_kafka import ManagedKafka
from tests.system.promises import assert_store_equals, assert_topic_agrees_with_store
from toolwitness.store.engine.clients import connect
from toolwitness.store.errors import StoreError
from toolwitness.store.reads.totals import select_hours
from toolwitness.store.writes.audit_store import ClickHouseAuditStore
from toolwitness.store.writes.totals import add_up, wrong_hours

pytestmark = [pytest.mark.system, pytest.mark.slow]

COUNT = int(os.environ.get("TOOLWITNESS_TEST_FAULTS", "20"))
SEED = int(os.environ.get("TOOLWITNESS_TEST_SEED", "1"))
WORKERS, PROJECTS = 3, ("default", "payments")
PAST_THE_SESSION = 8  # seconds; the broker drops a silent member after 6
WEIGHTS = {
    "kill_a_worker": 20,
    "replace_a_worker": 15,
    "freeze_a_worker_briefly": 25,
    "freeze_a_worker_past_its_session": 12,
    "kill_a_worker_as_it_wakes": 8,
    "freeze_the_store": 8,
    "kill_the_store": 5,
    "kill_serve": 5,
    "kill_a_broker": 2,
    "restart_a_broker": 1,
}


class RandomFaults:
    """A fault does not wait for the cluster to recover from the one before."""

    def __init__(self, projects, rng):
        self.projects, self.cluster, self.rng = projects, projects[0], rng
        self._returns = []
        self.workers = [self.cluster.add_worker() for _ in range(WORKERS)]
        self._started = set()
        self._thaws, self._endings, self._threads = {}, [], ThreadPoolExecutor(16)

    def kill_a_worker(self):
        self._replace(lambda worker: worker.kill())

    def replace_a_worker(self):
        self._replace(lambda worker: self._endings.append(self._threads.submit(worker.terminate)))

    def freeze_a_worker_briefly(self):
        self._freeze(self.rng.uniform(0.2, 2))

    def freeze_a_worker_past_its_session(self):
        self._freeze(PAST_THE_SESSION)

    def kill_a_worker_as_it_wakes(self):
        """It has lost its partitions, and has just the time for a stale write."""
        awake = self.rng.uniform(0.005, 0.15)

        def wake_and_kill():
            worker.resume()
            time.sleep(awake)
            worker.kill()

        (worker := self._choose()).pause()
        self._thaws[worker] = threading.Timer(PAST_THE_SESSION + 2, wake_and_kill)
        self._thaws[worker].start()
        self._succeed(worker)

    def freeze_the_store(self):
        with self.cluster.store_frozen():
            time.sleep(self.rng.uniform(0.5, 2))

    def kill_the_store(self):
        # A worker that cannot reach its store as it starts exits, and says so.
        for worker in set(self.workers) - self._started:
            self.cluster.until(worker.ready, f"{worker.name} to start")
        with self.cluster.store_down():
            pass

    def kill_serve(self):
        self.cluster.serve.kill()
        self.cluster.serve = self.cluster.add_serve()

    def kill_a_broker(self):
        self._lose_a_broker(Broker.kill)

    def restart_a_broker(self):
        self._lose_a_broker(Broker.stop)

    def end(self):
        for thaw in [*self._thaws.values(), *self._returns]:
            thaw.join()
        for ending in self._endings:
            ending.result()

    def _lose_a_broker(self, end):
        """One at a time. The other faults go on while it is away."""
        for earlier in self._returns:
            earlier.join()
        end(broker := self.rng.choice(self.cluster.broker.brokers))
        self._returns = [threading.Timer(PAST_THE_SESSION, broker.start)]
        self._returns[0].start()

    def _replace(self, end):
        end(worker := self._choose())
        self._succeed(worker)

    def _succeed(self, worker):
        self.workers.remove(worker)
        self.workers.append(self.cluster.start_worker())

    def _freeze(self, seconds):
        (worker := self._choose()).pause()
        self._thaws[worker] = threading.Timer(seconds, worker.resume)
        self._thaws[worker].start()

    def _choose(self):
        def is_fit(worker):
            if worker not in self._started and worker.ready():
                self._started.add(worker)
            return worker in self._started and not (worker in self._thaws and self._thaws[worker].is_alive())

        draw = self.rng.random()
        fit = self.cluster.until(lambda: list(filter(is_fit, self.workers)), "a worker to be awake")
        return fit[int(draw * len(fit))]


def run(cluster, *command):
    done = toolwitness(*command, cwd=cluster.folder)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


def test_a_run_with_faults_ends_as_a_quiet_one(tmp_path, monkeypatch):
    verifiers = {name: toolwitness("keygen", f"{name}.key", cwd=tmp_path).stdout.strip() for name in PROJECTS}
    rng, stop, began = Random(SEED), threading.Event(), time.monotonic()
    plan = rng.choices(list(WEIGHTS), list(WEIGHTS.values()), k=COUNT)
    kafka = ManagedKafka(tmp_path / "kafka")
    cluster = Cluster(kafka, tmp_path, call_timeout=3)
    options = {"group.protocol": "classic", "session.timeout.ms": 6000, "heartbeat.interval.ms": 500}
    first, second = ({"signing_key": f"{name}.key", "checkpoints": name} for name in PROJECTS)
    settings = first | {"mask": "emails", "mask_key": "k" * 32, "store": cluster.store.url}  # so that serve seals
    settings["kafka_options"] = json.dumps(kafka.options | options)
    settings["projects"] = json.dumps({PROJECTS[1]: second | {"ingest_token": "its-token"}})
    for name, value in settings.items():
        monkeypatch.setenv(f"TOOLWITNESS_{name.upper()}", value)
    with kafka, cluster, ThreadPoolExecutor(6) as threads:
        projects = [cluster, cluster.project(PROJECTS[1], "its-token")]
        faults, loads = RandomFaults(projects, rng), [Load(each, f"{SEED} {each.token}") for each in projects]
        jobs = [threads.submit(load.send, stop) for load in loads]
        for name, load in zip(PROJECTS, loads, strict=True):
            # Beside serve's own sealing. An outage may fail it.
            jobs.append(
                threads.submit(load.erase, stop, partial(toolwitness, "seal", f"--project={name}", cwd=tmp_path))
            )
        jobs += [threads.submit(keep_adding_up, each.store.url, stop) for each in projects]
        try:
            for number, fault in enumerate(plan, 1):
                time.sleep(rng.uniform(0.3, 1.2))
                assert not any(job.done() and not job.result() for job in jobs)
                print(f"{time.monotonic() - began:4.0f} s: {number} {fault}", flush=True)
                getattr(faults, fault)()
        finally:
            stop.set()
            faults.end()
        for job in jobs:
            job.result()
        quiet_from = time.time_ns() // 1000 + 40 * 10**6  # by then each intent was followed up after its worker's death
        for each in projects:
            each.reconnect()
            each.until_shared_by(*faults.workers)
            overdue = partial(ClickHouseAuditStore(each.database).overdue_intents, quiet_from)
            each.until(lambda overdue=overdue: not overdue(), "open intents to be followed up")
            each.until_settled()
        for service in [cluster.serve, *faults.workers]:
            service.terminate()
        print(f"Seed {SEED}, {COUNT} faults in {time.monotonic() - began:.0f} s: {dict(Counter(plan))}")
        monkeypatch.setenv("TOOLWITNESS_CALL_TIMEOUT", str(cluster.call_timeout))
        for name, each, load in zip(PROJECTS, projects, loads, strict=True):
            assert_as_a_quiet_run(name, each, load, verifiers[name])


def keep_adding_up(url, stop):
    """Beside serve, and without waiting for an hour to rest. Returns how often it compared totals and findings."""
    compared = 0
    while not stop.wait(3):
        with suppress(StoreError), closing(connect(url, create=False)) as database:
            add_up(database, [hour for hour in select_hours(database) if not hour.revision])
            assert list(wrong_hours(database)) == []
            compared += 1
    return compared


def assert_totals_equal_findings(database):
    kinds = "verdict, reason, problem, agent, tool"
    for _ in range(2):  # as the faults left them, and then with every hour added up
        due = database.rows(f"SELECT toStartOfHour(time), {kinds}, count() FROM findings GROUP BY ALL")
        assert set(database.rows(f"SELECT hour, {kinds}, sum(findings) FROM hourly_findings GROUP BY ALL")) == set(due)
        add_up(database, [hour for hour in select_hours(database) if not hour.revision])


def assert_as_a_quiet_run(name, cluster, load, verifier):
    folder, own, quiet = cluster.folder, f"--project={name}", f"quiet-{name}"
    (folder / "events.jsonl").write_bytes(b"\n".join(load.events))
    (folder / "spans.jsonl").write_bytes(b"\n".join(load.exports))
    run(cluster, "import", "events.jsonl", "spans.jsonl", f"--store={quiet}")
    if load.erased:
        run(cluster, "erase", *load.erased, f"--store={quiet}")
        run(cluster, "erase", *load.erased, own)  # removes what a worker wrote in mid-erasure, as serve does each hour
    findings = assert_store_equals(cluster, quiet)
    assert_topic_agrees_with_store(cluster, findings, load.erased)
    assert_totals_equal_findings(cluster.database)
    run(cluster, "seal", own)
    checkpoints = [f"--checkpoint={path}" for path in folder.glob(f"{name}/*.checkpoint")]
    print(run(cluster, "verify", own, f"--verifier={verifier}", *checkpoints))
    query = "SELECT countIf(masked) > 0, countIf(position(original, %(secret)s) > 0) FROM events"
    assert list(cluster.database.rows(query, {"secret": SECRET})) == [(1, 0)]
    [(moves,)] = cluster.database.rows("SELECT count() FROM stored_moves")
    assert moves
    print(f"{name}: {len(checkpoints)} checkpoints", end=", ")
    print(f"{cluster.stored()} events, {len(findings)} findings, {moves} moves, {len(load.erased)} erasures")
