"""Workers on Apache Kafka lose nothing, repeat nothing and invent nothing, whatever breaks."""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.system.agents import Agents
from tests.system.cluster import Cluster
from tests.system.promises import TIMEOUTS, assert_promises_kept

pytestmark = pytest.mark.system

CALL_TIMEOUT = 10  # seconds
POLL_INTERVAL = 15
WAVE = 17_000  # events sent into each fault
COMMIT_FIRST = (sys.executable, Path(__file__).with_name("commit_first.py"))


@pytest.fixture
def cluster(real_kafka, tmp_path):
    with Cluster(real_kafka, tmp_path, call_timeout=CALL_TIMEOUT) as cluster:
        yield cluster


@pytest.fixture
def agents(cluster):
    return Agents(cluster)


class Faults:
    """Each is met with a wave of events, and with calls whose results are still to come."""

    def __init__(self, cluster, agents):
        self.cluster, self.agents = cluster, agents
        self.workers = [self._add_worker() for _ in range(3)]
        cluster.until_shared_by(*self.workers)

    def a_worker_is_killed(self):
        with self.agents.calls_in_flight():
            self._amid_a_wave(self.workers.pop().kill)
        self.cluster.until_shared_by(*self.workers)

    def a_worker_joins_and_another_leaves(self):
        with self.agents.calls_in_flight():
            self._amid_a_wave(lambda: self.workers.append(self._add_worker()))
        with self.agents.calls_in_flight():
            self._amid_a_wave(self.workers.pop(0).terminate)
        self.cluster.until_shared_by(*self.workers)

    def a_paused_worker_wakes_without_its_partitions(self):
        """It holds the first halves of conversations, and gets to write them when their new owner knows the rest."""
        cluster, (sleeper, other) = self.cluster, self.workers
        wave = self.agents.mixed(WAVE)
        cluster.until_drained()
        with cluster.store_down():
            errors = sleeper.store_errors()
            self.agents.post([events[:9] for events in wave])
            cluster.until(lambda: sleeper.store_errors() > errors, "the worker to hold a batch")
            sleeper.pause()
            self.agents.post([events[9:] for events in wave])
        cluster.until_shared_by(other)
        cluster.until_drained()
        sleeper.resume()
        cluster.until_shared_by(sleeper, other)

    def the_broker_restarts(self):
        with self.agents.calls_in_flight():
            self._amid_a_wave(self.cluster.broker.restart)
        self.cluster.until_shared_by(*self.workers)

    def the_store_is_down_past_the_poll_interval_and_the_call_timeout(self):
        cluster, wave = self.cluster, self.agents.mixed(WAVE)
        for _ in range(5):  # again if this machine was too slow to send the results in time, which would prove nothing
            with ExitStack() as outage:
                with self.agents.calls_in_flight() as waiting:
                    outage.enter_context(cluster.store_down())
                    self.agents.post(wave[:100])  # the workers get stuck on these, with the results behind them
                over = time.monotonic() + CALL_TIMEOUT
                self.agents.post(wave[100:])
                cluster.until(lambda over=over: time.monotonic() > over and not cluster.owners(), "the group to empty")
            cluster.until_shared_by(*self.workers)
            if all(map(self.agents.punctual, waiting)):
                return
            wave = self.agents.mixed(4_000)
        pytest.fail(f"This machine never got a call stored and its result sent within {CALL_TIMEOUT} seconds.")

    def odd_records_arrive(self):
        agents = self.agents
        agents.produce_poison()
        agents.post([agents.sound(calls=1, content="".join(f"{n * 2_654_435_761:020x}" for n in range(2**20)))])
        agents.produce(agents.mixed(2_000), keyed=False, **{"sticky.partitioning.linger.ms": 0})
        agents.produce(agents.mixed(2_000), keyed=True, partitioner="fnv1a")

    def _add_worker(self):
        return self.cluster.add_worker(poll_interval=POLL_INTERVAL)

    def _amid_a_wave(self, fault):
        """A batch's events are written first, so when they appear its findings and its commit are still to come."""
        before, wave = self.cluster.stored(), self.agents.mixed(WAVE)
        with ThreadPoolExecutor(1) as thread:
            sending = thread.submit(self.agents.post, wave)
            self.cluster.until(lambda: self.cluster.stored() > before, "the wave to reach the store")
            fault()
            sending.result()


def test_every_promise_holds_through_every_fault(cluster, agents):
    faults = Faults(cluster, agents)

    faults.odd_records_arrive()
    faults.a_worker_is_killed()
    faults.a_worker_joins_and_another_leaves()
    faults.a_paused_worker_wakes_without_its_partitions()
    faults.the_broker_restarts()
    faults.the_store_is_down_past_the_poll_interval_and_the_call_timeout()
    cluster.until_settled()
    for service in [cluster.serve, *faults.workers]:
        service.terminate()

    findings = assert_promises_kept(cluster, agents).values()
    assert len(set(agents.lines)) >= 100_000
    assert max(map(len, agents.lines)) >= 20 * 2**20
    assert {finding["verdict"] for finding in findings} == {"blocked", "unobservable", "passed"}
    assert {finding["reason"] for finding in findings} >= {*TIMEOUTS, "unreadable_event"}


def stalled_worker(cluster, agents, backlog, **options):
    """A worker whose store has gone, with events to deliver; and what it had committed before."""
    worker = cluster.add_worker(**options)
    agents.post([agents.sound()])
    cluster.until(lambda: worker.metric("toolwitness_events_total") >= len(agents.lines), "a first batch")
    cluster.until_drained()
    committed = cluster.committed()
    cluster.store.stop()
    agents.post(backlog)
    cluster.until(worker.store_errors, "the worker to hold a batch")
    return worker, committed


def replace_after_the_outage(cluster, worker):
    worker.kill()
    cluster.store.start()
    cluster.add_worker()
    cluster.until_settled()


def test_a_worker_stops_consuming_while_the_store_is_down_and_its_death_then_loses_nothing(cluster, agents):
    worker, committed = stalled_worker(cluster, agents, agents.mixed(22_000), poll_interval=5)

    # Only a consumer that has stopped polling leaves its group and lives on.
    cluster.until(lambda: not cluster.owners(), "the worker to leave its group")
    assert cluster.committed() == committed
    assert worker.request("GET", "/healthz").status == 200
    assert not worker.ready()
    assert cluster.store.address in worker.log.read_text()

    replace_after_the_outage(cluster, worker)
    assert_promises_kept(cluster, agents)


def test_the_promises_break_when_the_commit_comes_before_the_insert(cluster, agents):
    worker, _ = stalled_worker(cluster, agents, [agents.sound() for _ in range(50)], launcher=COMMIT_FIRST)
    replace_after_the_outage(cluster, worker)

    with pytest.raises(AssertionError, match="acknowledged events were lost"):
        assert_promises_kept(cluster, agents)
