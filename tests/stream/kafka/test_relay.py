"""Exports on a Collector's topic that are over a limit. None may stop the worker, or vanish without a finding."""

import json
from dataclasses import replace
from hashlib import sha256
from random import Random
from uuid import uuid4

import pytest
from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient, AlterConfigOpType, ConfigEntry, ConfigResource, NewTopic

from tests.audit.stores import MemoryStore, stored_findings
from tests.readers.otlp import spans as s
from tests.stream.kafka.test_worker import PARTITIONS, committed, pairing, work
from tests.stream.services import until
from toolwitness.events.record import MAX_EVENT_BYTES
from toolwitness.kafka.settings import KafkaSettings
from toolwitness.kafka.topics import create_topics
from toolwitness.readers.otlp import protobuf, records
from toolwitness.stream.kafka import relay

pytestmark = pytest.mark.system

MIB = 2**20
LAST = {"gen_ai.conversation.id": "last"}


def as_json(export):
    return json.dumps(export).encode()


def as_protobuf(export):
    return s.message(export).SerializeToString()


@pytest.fixture
def settings(real_kafka):
    name = uuid4().hex
    settings = KafkaSettings(real_kafka.address, f"{name}.events", f"{name}.findings", name, {}, (f"{name}.otlp",))
    create_topics(settings, partitions=PARTITIONS)
    admin = AdminClient({"bootstrap.servers": settings.servers})
    admin.create_topics([NewTopic(f"{name}.otlp", PARTITIONS)])[f"{name}.otlp"].result()
    return settings


def produce(settings, *values):
    """Compressed, as a Collector can, so the topic's own limit is no bound. A sound export follows."""
    client = {"bootstrap.servers": settings.servers, "message.max.bytes": 100 * MIB, "compression.type": "zstd"}
    producer = Producer(client)
    for value in (*values, as_json(s.export(s.tool(99, "z", LAST)))):
        producer.produce(settings.otlp_topics[0], value, partition=0)
    assert producer.flush(60) == 0


def relayed(settings, *values):
    produce(settings, *values)
    log = MemoryStore()
    work(settings, log, lambda worker: until(lambda: pairing(log, "last") and offsets(settings) == len(values) + 1))
    return log


def offsets(settings):
    return committed(replace(settings, topic=settings.otlp_topics[0], group=f"{settings.group}.otlp", otlp_topics=()))


def reported(settings, log):
    """After the events topic has been read to its end, since each conversation has a partition of its own."""
    work(settings, log, lambda worker: until(lambda: stored_findings(log, ["toolwitness-relay"])))
    [report] = stored_findings(log, ["toolwitness-relay"])
    assert (report.verdict, report.subject) == ("unobservable", f"{settings.otlp_topics[0]}/0:0")
    return report.reason, report.message


def kept(settings, value, log):
    name = f"unreadable-{sha256(value).hexdigest()[:16]}"
    work(settings, log, lambda worker: until(lambda: stored_findings(log, [name])))
    return [record.original for record in log.records([name])] == [value]


@pytest.mark.parametrize(
    ("encoded", "module", "limit", "value", "named"),
    [
        (as_json, records, "MAX_ITEMS", 2, "more than 2 spans"),
        (lambda export: as_json(export | {"more": [[]] * 500_000}), records, "MAX_ITEMS", 9, "objects and arrays"),
        (as_protobuf, protobuf, "MAX_MESSAGES", 20, "more than 20 protobuf messages"),
    ],
    ids=["spans", "parts", "messages"],
)
def test_an_export_over_a_limit_is_kept_whole_and_the_limit_is_named(
    settings, monkeypatch, encoded, module, limit, value, named
):
    monkeypatch.setattr(module, limit, value)
    export = encoded(s.export(*(s.tool(n, f"c{n}") for n in (1, 2, 3))))
    log = relayed(settings, export)
    reason, message = reported(settings, log)
    assert (reason, named in message) == ("export_not_read", True)
    assert kept(settings, export, log)


def test_an_export_too_large_to_keep_is_reported_once_however_often_it_is_read(settings):
    log = relayed(settings, b"\xff" * (MAX_EVENT_BYTES + 2 * MIB))
    assert reported(settings, log)[0] == "events_lost"
    again = replace(settings, group=f"{settings.group}-again")
    work(again, log, lambda worker: until(lambda: offsets(again) == 2 and committed(again) == 4))
    assert len(list(log.records(["toolwitness-relay"]))) == 1


def test_a_span_over_the_limit_is_reported_and_its_neighbours_are_judged(settings):
    huge = s.tool(2, "b", {"gen_ai.tool.call.result": "x" * MAX_EVENT_BYTES})
    log = relayed(settings, as_protobuf(s.export(s.tool(1, "a", LAST), huge)))
    reason, message = reported(settings, log)
    assert (reason, "1 of its spans" in message) == ("events_lost", True)
    assert pairing(log, "last") == {"a": "paired", "z": "paired"}


def test_small_exports_that_split_into_much_do_not_overflow_the_producer(settings, monkeypatch):
    monkeypatch.setattr(relay, "BATCH_BYTES", MIB)
    exports = [s.export(*(s.tool(10 * n + m, f"c{n}{m}") for m in range(10))) for n in range(1, 7)]
    for export in exports:
        export["resourceSpans"][0]["resource"]["attributes"] += s.pairs({"repeated": "x" * 100_000})
    relayed(replace(settings, options={"queue.buffering.max.kbytes": "2500"}), *map(as_json, exports))


def test_a_topic_that_takes_too_little_holds_the_relay_back_until_it_is_mended(settings, caplog, monkeypatch):
    monkeypatch.setattr(relay, "_TOO_LARGE_PAUSE_SECONDS", 0.2)

    def set_limit(size):
        entry = ConfigEntry("max.message.bytes", str(size), incremental_operation=AlterConfigOpType.SET)
        topic = ConfigResource("topic", settings.topic, incremental_configs=[entry])
        admin.incremental_alter_configs([topic])[topic].result()
        return lambda: admin.describe_configs([topic])[topic].result()["max.message.bytes"].value == str(size)

    async def scenario(worker):
        await until(set_limit(10_000))
        noise = Random(1).randbytes(50_000).hex()  # which does not compress
        produce(settings, as_json(s.export(s.tool(1, "a", {"gen_ai.tool.call.result": noise}))))
        await until(lambda: "Raise the topic's max.message.bytes" in caplog.text)
        assert offsets(settings) == 0
        set_limit(MIB)
        await until(lambda: "a" in pairing(log, "last"))  # which the sound export names in the same trace

    admin, log = AdminClient({"bootstrap.servers": settings.servers}), MemoryStore()
    work(settings, log, scenario)
