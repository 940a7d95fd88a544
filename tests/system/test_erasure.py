"""An erased conversation stays erased, whatever Kafka still holds of it."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from confluent_kafka import Producer

from tests import builders as b
from tests.system.agents import line_of
from tests.system.cluster import PATIENCE, Cluster, toolwitness
from toolwitness.store.writes.erasures import held

pytestmark = pytest.mark.system

STEPS = [b.call(), b.result(), b.request(b.QUESTION, b.asks("lost"), b.NUDGE, **b.UNPAIRED), b.call("open")]


def test_redelivery_during_and_after_an_erasure_brings_nothing_back(real_kafka, tmp_path):
    with Cluster(real_kafka, tmp_path, call_timeout=1) as cluster:
        producer = Producer(cluster.client)

        def deliver(*names, steps=STEPS):
            for name in names:
                for event in b.events_of(steps, name):
                    producer.produce(cluster.topic, line_of(event), name)
            assert producer.flush(PATIENCE) == 0
            cluster.until_drained()

        def run(*command):
            done = toolwitness(*command, f"--store={cluster.store.url}", cwd=tmp_path)
            assert done.returncode == 0, done.stdout + done.stderr

        def findings():
            return list(cluster.database.rows("SELECT conversation, id, reason FROM findings ORDER BY id"))

        worker = cluster.add_worker()
        deliver("private", "other")
        cluster.until_settled()
        assert held(cluster.database, ["private"])
        with ThreadPoolExecutor(1) as thread:
            erasing = thread.submit(run, "erase", "private")
            cluster.until(lambda: deliver("private", "other") or erasing.done(), "the erasure to end")
            erasing.result()
        deliver("private", steps=[*STEPS, b.result("open")])  # the last one was still on its way
        cluster.until_settled()
        assert not held(cluster.database, ["private"])
        before, published = findings(), len(cluster.published())
        assert {conversation for conversation, _, _ in before} == {"other"}

        # A worker that remembers nothing, in a new group, reads the whole topic again.
        worker.terminate()
        cluster.group += "-again"
        worker = cluster.add_worker()
        cluster.until_settled()
        assert not held(cluster.database, ["private"])
        assert (findings(), len(cluster.published())) == (before, published)
        assert "their conversation was erased" in worker.log.read_text()
        run("verify")
