"""One worker in this process, on Apache Kafka or else librdkafka's mock cluster."""

import asyncio
import json
import threading
from dataclasses import replace
from hashlib import sha256
from types import SimpleNamespace
from uuid import uuid4

import pytest
from confluent_kafka import Consumer, KafkaError, Producer, TopicPartition

from infra.kafka.broker import Broker
from tests import builders as b
from tests.audit import traces as t
from tests.audit.stores import Clock, MemoryStore, stored_findings
from tests.readers.otlp import spans as s
from tests.stream.services import running, until
from toolwitness.audit import reloads
from toolwitness.audit.auditor import Auditor
from toolwitness.audit.stored_conversation import load_in_steps
from toolwitness.findings.policy import Policy
from toolwitness.kafka.sender import KafkaMessage
from toolwitness.kafka.settings import BrokerError, KafkaSettings
from toolwitness.kafka.topics import create_topics
from toolwitness.store.errors import StoreUnavailable
from toolwitness.store.writes.audit_store import ClickHouseAuditStore
from toolwitness.stream.kafka.consumer import Source
from toolwitness.stream.kafka.intents import Intents
from toolwitness.stream.kafka.messages import finding_messages
from toolwitness.stream.kafka.producer import KafkaIntake, produce_all
from toolwitness.stream.kafka.worker import Worker
from toolwitness.stream.telemetry import Telemetry

PARTITIONS = 4  # as the mock cluster makes them


@pytest.fixture
def settings(kafka, _session_broker):
    name = uuid4().hex
    settings = KafkaSettings(kafka, f"{name}.events", f"{name}.findings", name)
    if isinstance(_session_broker, Broker):
        assert create_topics(settings, partitions=PARTITIONS) == [settings.topic, settings.findings_topic]
        assert create_topics(settings) == []
    else:  # it has no request to create a topic, but makes one that a producer asks about
        for topic in (settings.topic, settings.findings_topic):
            Producer({"bootstrap.servers": kafka}).list_topics(topic, timeout=10)
    return settings


class FlakyStore(MemoryStore):
    down, refusals = False, 0

    def write_records(self, records):
        if self.down:
            self.refusals += 1
            raise StoreUnavailable("The store is down.")
        super().write_records(records)


def records(name, *steps):
    return b.records_of(b.events_of(steps, name))


def pairing(store, name):
    return b.reasons(stored_findings(store, [name]), "pairing")


def committed(settings):
    consumer = Consumer({"bootstrap.servers": settings.servers, "group.id": settings.group})
    places = consumer.committed([TopicPartition(settings.topic, n) for n in range(PARTITIONS)], timeout=30)
    consumer.close()
    return sum(max(0, place.offset) for place in places)


def work(settings, store, scenario, **policy):
    async def main():
        async with running(Worker(settings, store, Policy(**policy), Telemetry("test"))) as worker:
            await scenario(worker)

    asyncio.run(main())


def test_what_intake_acknowledged_is_judged_and_committed_and_waits_end(settings):
    store = FlakyStore()

    async def scenario(worker):
        async with running(KafkaIntake(settings, Telemetry("test"))) as intake:
            await intake.submit(records("whole", b.call(), b.result()) + records("cut", b.call()))
        await until(lambda: pairing(store, "cut") == {"a": "result_not_seen"})
        assert pairing(store, "whole") == {"a": "paired"}

    work(settings, store, scenario, call_timeout=0.5)
    assert committed(settings) == 3


def test_imported_records_do_not_wait(settings):
    store = FlakyStore()
    assert produce_all(settings, records("cut", b.call())) == 1
    work(settings, store, lambda worker: until(lambda: pairing(store, "cut") == {"a": "result_not_seen"}))


def test_records_on_any_partition_come_together_and_odd_ones_are_kept(settings):
    store, producer = FlakyStore(), Producer({"bootstrap.servers": settings.servers})
    steps = [b.call(), b.result(), b.call("b"), b.result("b")]
    for partition, record in enumerate(records("trip", *steps)):
        producer.produce(settings.topic, record.original, partition=partition)
    producer.produce(settings.topic, None, headers=[(b"\xff", b"x"), ("toolwitness-filing", b"[")])
    assert producer.flush(30) == 0

    async def scenario(worker):
        await until(lambda: pairing(store, "trip") == {"a": "paired", "b": "paired"})
        await until(lambda: stored_findings(store, ["unreadable-e3b0c44298fc1c14"]))

    work(settings, store, scenario)


def test_nothing_is_committed_while_the_store_is_down_and_stopping_still_works(settings):
    store = FlakyStore()
    store.down = True

    async def scenario(worker):  # the events come only now, or the worker might never be seen ready
        await asyncio.to_thread(produce_all, settings, records("trip", b.call(), b.result()))
        await until(lambda: store.refusals >= 2)
        assert worker.trouble() == "The store is down."

    work(settings, store, scenario)
    assert committed(settings) == 0
    store.down = False
    work(settings, store, lambda worker: until(lambda: pairing(store, "trip") == {"a": "paired"}))


def test_a_refused_commit_has_the_owner_withdraw_what_a_stale_writer_added(settings, monkeypatch):
    store, commit = FlakyStore(), Source.commit
    stale = Auditor(MemoryStore(), Policy()).audit(records("trip", b.call("stale")), imported=True).revisions
    refused = []

    def refuse_once(source):
        if refused or not pairing(store, "trip"):
            return commit(source)
        store.write_revisions(stale)
        refused.append(pairing(store, "trip"))
        return False

    monkeypatch.setattr(Source, "commit", refuse_once)
    produce_all(settings, records("trip", b.call(), b.result()))
    work(settings, store, lambda worker: until(lambda: refused and pairing(store, "trip") == {"a": "paired"}))
    assert "stale" in refused[0]


def test_a_missing_topic_says_to_run_init(real_kafka):
    with pytest.raises(BrokerError, match=r"no topic absent\. Create it with `toolwitness init`"):
        produce_all(KafkaSettings(real_kafka.address, "absent"), [])


def test_a_collectors_topic_is_split_and_judged_whatever_its_encoding(settings, _session_broker):
    collector = replace(settings, topic=f"{settings.topic}.otlp")
    producer = Producer({"bootstrap.servers": settings.servers})
    if isinstance(_session_broker, Broker):
        create_topics(collector, partitions=PARTITIONS)
    asking = s.export(s.chat(1, [s.ASK], s.calls("a", "b", "c")), s.span(2, {"http.method": "GET"}))
    logged = s.export(s.log(4, "gen_ai.tool.message", {"id": "b", "content": "At nine."}))
    values = [s.message(each).SerializeToString() for each in (asking, logged)]
    for value in (*values, json.dumps(s.export(s.tool(3, "a"), s.tool(5, "c"))).encode(), b"\xff not OTLP"):
        producer.produce(collector.topic, value)
    assert producer.flush(30) == 0
    store, garbage = MemoryStore(), "unreadable-" + sha256(b"\xff not OTLP").hexdigest()[:16]

    async def scenario(worker):
        await until(
            lambda: pairing(store, s.TRACE) == dict.fromkeys("abc", "paired") and stored_findings(store, [garbage])
        )

    work(replace(settings, otlp_topics=(collector.topic,)), store, scenario)
    assert committed(replace(collector, group=f"{settings.group}.otlp")) == 4


def test_a_long_reload_holds_up_no_other_conversation_and_nothing_is_committed_before_it_ends(settings, monkeypatch):
    store, resumed = MemoryStore(), threading.Event()
    *earlier, last = records("long", *(step(f"c{n}") for n in range(30) for step in (b.call, b.result)))
    Auditor(store, Policy()).audit(earlier)

    def slowly(store, entries):
        while entries and not resumed.is_set():
            yield
        yield from load_in_steps(store, entries)

    monkeypatch.setattr(reloads, "AT_ONCE_BYTES", 50_000)
    monkeypatch.setattr(reloads, "load_in_steps", slowly)

    async def scenario(worker):
        for name, first in (("other", [last]), ("later", [])):
            await asyncio.to_thread(produce_all, settings, [*first, *records(name, b.call(), b.result())])
            await until(lambda name=name: pairing(store, name) == {"a": "paired"})
        await until(lambda: worker._auditor.is_reloading)
        assert await asyncio.to_thread(committed, settings) < 5
        resumed.set()
        await until(lambda: committed(settings) == 5)
        assert list(pairing(store, "long").values()) == ["paired"] * 30

    work(settings, store, scenario)


def test_two_workers_bring_each_traces_spans_to_its_conversations(settings):
    store, traces = FlakyStore(), [f"{n:032x}" for n in range(1, 13)]
    stories = [t.with_sub_agent(f"main-{trace}", f"sub-{trace}", trace) for trace in traces]
    spans = [span for story in stories for span in story]
    names = [name for trace in traces for name in (trace, f"main-{trace}", f"sub-{trace}")]
    workers = [Worker(settings, store, Policy(), Telemetry("test")) for _ in range(2)]

    sent = []

    def has_settled():
        held = sorted((record.conversation, record.id) for record in store.records(names))
        return held == t.homes(sent) and not store.misfiled()

    async def main():
        async with running(workers[0]), running(workers[1]):
            await until(lambda: all(worker._source.lag for worker in workers))
            for numbers in (5, 4, 1), (0, 2), (3,):  # the sub-agent's spans move twice
                sent.extend(wave := [story[number] for story in stories for number in numbers])
                await asyncio.to_thread(produce_all, settings, wave)
                await until(has_settled)

    asyncio.run(main())
    assert stored_findings(store, names) == t.findings(spans)


def flagged_on_the_topic(settings):
    """The reason of each finding whose last message is not a null."""
    consumer, last = Consumer({"bootstrap.servers": settings.servers, "group.id": "reader"}), {}
    places = [TopicPartition(settings.findings_topic, n, 0) for n in range(PARTITIONS)]
    left = sum(consumer.get_watermark_offsets(place, 30)[1] for place in places)
    consumer.assign(places)
    for message in consumer.consume(left, 30) if left else ():
        last[message.key()] = message.value()
    consumer.close()
    return [json.loads(value)["reason"] for value in last.values() if value]


def test_a_stale_verdict_is_not_the_last_word_on_the_findings_topic(settings, monkeypatch):
    store, commit, workers, seen = FlakyStore(), Source.commit, [], []
    stale = Auditor(MemoryStore(), Policy()).audit(records("trip", b.call()), imported=True).revisions

    def refuse_once(source):
        if seen or not pairing(store, "trip"):
            return commit(source)
        workers[0]._publish(stale)
        seen.extend(flagged_on_the_topic(settings))
        return False

    async def scenario(worker):
        workers.append(worker)
        await asyncio.to_thread(produce_all, settings, records("trip", b.call(), b.result()))
        await until(lambda: seen and not flagged_on_the_topic(settings), 30)

    monkeypatch.setattr(Source, "commit", refuse_once)
    work(settings, store, scenario)
    assert seen == ["result_not_seen"]


def test_a_worker_that_dies_after_a_stale_write_is_put_right_however_long_it_was_frozen(settings, monkeypatch):
    monkeypatch.setattr("toolwitness.stream.kafka.worker._FOLLOW_UP_EVERY", 0)
    store, clock = FlakyStore(), Clock()
    stale = Auditor(MemoryStore(), Policy()).audit(records("trip", b.call("stale")), imported=True).revisions
    Intents(store, clock).announce(["trip"])  # and then it freezes
    [frozen] = store.intents

    async def main():
        async with running(Worker(settings, store, Policy(), Telemetry("test"), clock=clock)) as owner:
            await asyncio.to_thread(produce_all, settings, records("trip", b.call(), b.result()))
            await until(lambda: pairing(store, "trip"), 30)
            clock.advance(3600)
            await until(lambda: store.intents[frozen].due > clock(), 30)
            await until(lambda: committed(settings) >= 3, 30)  # the first repair has come and gone, too early
            store.write_revisions(stale)
            owner._publish(stale)
            owner._written.clear()  # it was the other one that published
            assert flagged_on_the_topic(settings) == ["result_not_seen"]
            clock.advance(4 * 3600)
            await until(lambda: pairing(store, "trip") == {"a": "paired"} and not flagged_on_the_topic(settings), 30)

    asyncio.run(main())
    assert [name for name, intent in store.intents.items() if intent.conversations] == [frozen]


def test_an_open_intent_is_followed_up_ever_less_often_and_a_settled_one_never(database):
    store, clock, asked = ClickHouseAuditStore(database), Clock(), []
    Auditor(store, Policy()).audit(records("한국", b.call()) + records("other", b.call()))
    dead, sound, watching = (Intents(store, clock) for _ in range(3))
    dead.announce(["한국"])
    sound.announce(["other"])
    sound.settle()
    sound.close()
    watching.announce(["other"])
    began = clock()
    for _ in range(17):
        clock.advance(max(10, (clock() - began) / 1e6))
        watching.follow_up(lambda names: asked.append(((clock() - began) // 10**6, *names)))
    assert asked == [(10 * 4**n, "한국") for n in range(7)]


def test_a_withdrawal_that_a_crash_kept_from_the_topic_is_published_by_the_next_owner():
    store, published = MemoryStore(), []

    def crash(revisions):
        raise StoreUnavailable("crash")

    first, second = records("trip", b.call("stale")), records("trip", b.call(), b.result())
    stale = Auditor(MemoryStore(), Policy()).audit(first, imported=True).revisions
    store.write_revisions(stale)
    Auditor(store, Policy()).audit(second)
    with pytest.raises(StoreUnavailable):
        Auditor(store, Policy(), publish=crash).audit([], recheck=["trip"])
    heir = Auditor(store, Policy(), publish=published.extend, partitions=SimpleNamespace(announce=len))
    heir.adopt([0])
    heir.audit([], watermarks={0: 1})
    assert KafkaMessage("f", stale[0].finding.id.encode(), None) in finding_messages("f", published)


def test_a_worker_that_the_group_refuses_for_good_ends_and_says_why(real_kafka, settings):
    refused = replace(settings, options={"group.remote.assignor": "none-such"})
    worker = Worker(refused, FlakyStore(), Policy(), Telemetry("test"))
    with pytest.raises(BrokerError, match="assignor"):
        asyncio.run(asyncio.wait_for(worker.run(asyncio.Event()), 120))


def test_a_worker_stops_even_if_its_client_never_closes(settings, monkeypatch, caplog):
    released, store = threading.Event(), FlakyStore()

    class Hanging(Consumer):
        def close(self):
            released.wait(300)
            super().close()

    monkeypatch.setattr("toolwitness.stream.kafka.subscription.Consumer", Hanging)
    monkeypatch.setattr("toolwitness.stream.kafka.subscription.CLOSE_SECONDS", 0.1)
    produce_all(settings, records("trip", b.call(), b.result()))
    work(settings, store, lambda worker: until(lambda: pairing(store, "trip")))
    released.set()
    assert "left behind" in caplog.text


def test_a_consumer_that_fails_on_its_way_back_into_the_group_is_replaced(settings, monkeypatch):
    """The race in librdkafka cannot be had on demand, so the two errors that it gives are planted."""
    store, made = FlakyStore(), []

    class Failing(Consumer):
        def __init__(self, config):
            super().__init__(config)
            self.errors, self.is_dead = [], False
            made.append(self)

        def poll(self, seconds):
            if self.errors:
                self.is_dead, error = True, KafkaError(self.errors.pop(0))
                return SimpleNamespace(error=lambda: error)
            return None if self.is_dead else super().poll(seconds)

    async def scenario(worker):
        await until(lambda: pairing(store, "before") == {"a": "paired"})
        made[0].errors = [KafkaError._MAX_POLL_EXCEEDED, KafkaError._FATAL]
        await until(lambda: made[0].is_dead)
        produce_all(settings, records("after", b.call(), b.result()))
        await until(lambda: pairing(store, "after") == {"a": "paired"})

    monkeypatch.setattr("toolwitness.stream.kafka.subscription.Consumer", Failing)
    produce_all(settings, records("before", b.call(), b.result()))
    work(settings, store, scenario)
    assert (len(made), committed(settings)) == (2, 4)
