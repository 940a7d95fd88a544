"""`make faults`: a seeded series of faults under load ends with the store of a quiet run.

The seed fixes the traffic and the order of the faults. Where each one lands is up to the machine.
"""

import os
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from random import Random

import pytest

from tests.system.cluster import Cluster, toolwitness
from tests.system.load import SECRET, Load
from tests.system.promises import assert_store_equals, assert_topic_agrees_with_store

pytestmark = [pytest.mark.system, pytest.mark.slow]

COUNT = int(os.environ.get("TOOLWITNESS_TEST_FAULTS", "20"))
SEED = int(os.environ.get("TOOLWITNESS_TEST_SEED", "1"))
WORKERS = 3
PAST_THE_SESSION = 8  # seconds; the broker drops a silent member after 6
WEIGHTS = {
    "kill_a_worker": 20,
    "replace_a_worker": 15,
    "freeze_a_worker_briefly": 25,
    "freeze_a_worker_past_its_session": 20,
    "freeze_the_store": 8,
    "kill_the_store": 5,
    "kill_serve": 5,
    "restart_the_broker": 2,
}


class RandomFaults:
    """A fault does not wait for the cluster to recover from the one before."""

    def __init__(self, cluster, rng):
        self.cluster, self.rng = cluster, rng
        self.workers = [cluster.add_worker() for _ in range(WORKERS)]
        self._thaws = {}

    def kill_a_worker(self):
        self._replace(lambda worker: worker.kill())

    def replace_a_worker(self):
        self._replace(lambda worker: worker.terminate())

    def freeze_a_worker_briefly(self):
        self._freeze(self.rng.uniform(0.2, 2))

    def freeze_a_worker_past_its_session(self):
        self._freeze(PAST_THE_SESSION)

    def freeze_the_store(self):
        with self.cluster.store_frozen():
            time.sleep(self.rng.uniform(0.5, 2))

    def kill_the_store(self):
        with self.cluster.store_down():
            pass

    def kill_serve(self):
        self.cluster.serve.kill()
        self.cluster.serve = self.cluster.add_serve()

    def restart_the_broker(self):
        self.cluster.broker.restart()

    def end(self):
        for thaw in self._thaws.values():
            thaw.join()

    def _replace(self, end):
        # A worker that dies just after a stale write cannot ask for its repair; see docs/guides/scale.md.
        worker = self._choose(lambda worker: worker not in self._thaws or self._has_rejoined(worker))
        end(worker)
        self.workers.remove(worker)
        self.workers.append(successor := self.cluster.start_worker())
        self.cluster.until(successor.ready, f"{successor.name} to start")

    def _has_rejoined(self, worker):
        return not self._thaws[worker].is_alive() and self.cluster.owners().get(worker.name)

    def _freeze(self, seconds):
        worker = self._choose(lambda worker: worker not in self._thaws or not self._thaws[worker].is_alive())
        worker.pause()
        self._thaws[worker] = threading.Timer(seconds, worker.resume)
        self._thaws[worker].start()

    def _choose(self, is_fit):
        draw = self.rng.random()
        fit = self.cluster.until(lambda: list(filter(is_fit, self.workers)), "a worker to be awake")
        return fit[int(draw * len(fit))]


def test_a_run_with_faults_ends_as_a_quiet_one(real_kafka, tmp_path, monkeypatch):
    def run(*command):
        done = toolwitness(*command, cwd=tmp_path)
        assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
        return done.stdout

    verifier = run("keygen", "signing.key").strip()
    settings = {"mask": "emails", "mask_key": "k" * 32, "signing_key": "signing.key", "checkpoints": "checkpoints"}
    for name, value in settings.items():
        monkeypatch.setenv(f"TOOLWITNESS_{name.upper()}", value)
    rng, stop, began = Random(SEED), threading.Event(), time.monotonic()
    plan = rng.choices(list(WEIGHTS), list(WEIGHTS.values()), k=COUNT)
    cluster = Cluster(real_kafka, tmp_path, call_timeout=3)
    monkeypatch.setenv("TOOLWITNESS_STORE", cluster.store.url)  # so that serve seals
    with cluster, ThreadPoolExecutor(2) as threads:
        store = f"--store={cluster.store.url}"
        faults, load = RandomFaults(cluster, rng), Load(cluster, SEED)
        seal = partial(toolwitness, "seal", store, cwd=tmp_path)  # beside serve's own; an outage may fail it
        jobs = [threads.submit(load.send, stop), threads.submit(load.erase, stop, seal)]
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
        cluster.until_shared_by(*faults.workers)
        cluster.until_settled()
        for service in [cluster.serve, *faults.workers]:
            service.terminate()

        monkeypatch.setenv("TOOLWITNESS_CALL_TIMEOUT", str(cluster.call_timeout))
        (tmp_path / "events.jsonl").write_bytes(b"\n".join(load.events))
        (tmp_path / "spans.jsonl").write_bytes(b"\n".join(load.exports))
        run("import", "events.jsonl", "spans.jsonl", "--store=quiet")
        if load.erased:
            run("erase", *load.erased, "--store=quiet")
            run("erase", *load.erased, store)  # removes what a worker wrote in mid-erasure, as serve does each hour
        findings = assert_store_equals(cluster, "quiet")
        assert_topic_agrees_with_store(cluster, findings, load.erased)
        run("seal", store)
        checkpoints = [f"--checkpoint={path}" for path in tmp_path.glob("checkpoints/*.checkpoint")]
        print(run("verify", store, f"--verifier={verifier}", *checkpoints))
        query = "SELECT countIf(masked) > 0, countIf(position(original, %(secret)s) > 0) FROM events"
        assert list(cluster.database.rows(query, {"secret": SECRET})) == [(1, 0)]
        [(moves,)] = cluster.database.rows("SELECT count() FROM stored_moves")
        assert moves
        print(f"Seed {SEED}, {COUNT} faults in {time.monotonic() - began:.0f} s: {dict(Counter(plan))}")
        print(f"{len(checkpoints)} checkpoints", end=", ")
        print(f"{cluster.stored()} events, {len(findings)} findings, {moves} moves, {len(load.erased)} erasures")
