"""Every way into `serve` and into a worker masks."""

import asyncio
import json
from pathlib import Path
from urllib.request import Request, urlopen

import pytest
from confluent_kafka import Consumer, Producer

from infra.kafka.broker import free_port
from tests.audit.stores import MemoryStore
from tests.cli.invoke import call, run_json
from tests.cli.test_masking import sql
from tests.masking.samples import masker
from tests.readers.otlp import spans as s
from tests.stream.kafka.test_relay import as_protobuf, produce, settings  # noqa: F401
from tests.stream.services import running, until
from tests.system.exporting import export_log, export_span
from tests.system.test_grpc import address_in, serve
from toolwitness.findings.policy import Policy
from toolwitness.stream.kafka.worker import Worker
from toolwitness.stream.telemetry import Telemetry

pytestmark = pytest.mark.system

ADDRESS = "someone@example.com"
EXPORT = s.export(s.tool(1, "a", {"gen_ai.conversation.id": ADDRESS}))
EVENT = json.dumps(call(conversation=ADDRESS)).encode()


def test_serve_masks_http_and_grpc_before_the_journal(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with serve("--store", "store", "--mask", "emails", usual_port=(port := free_port())) as process:
        url = address_in(process, "Listening on").rstrip("/")
        for path, kind, body in (
            ("events", "json", EVENT + b"\n{ damaged " + ADDRESS.encode()),
            ("traces", "json", json.dumps(EXPORT).encode()),
            ("traces", "x-protobuf", as_protobuf(EXPORT)),
        ):
            with urlopen(Request(f"{url}/v1/{path}", body, {"Content-Type": f"application/{kind}"})) as response:
                assert b"someone" not in response.read()
        assert export_span(f"127.0.0.1:{port}", ADDRESS) and export_log(f"127.0.0.1:{port}", ADDRESS)
        journal = b"".join(file.read_bytes() for file in Path("store").glob("*.journal*"))
        assert b"email@" in journal and b"someone" not in journal
        events = sql("SELECT * FROM events")
        assert run_json("findings", "--store", "store", "--conversation", ADDRESS)
        process.terminate()
        assert "someone" not in process.stderr.read()
    assert [each["masked"] for each in events] == [True] * 5 and "someone" not in str(events)


class NotingStore(MemoryStore):
    def __init__(self):
        super().__init__()
        self.noted = {}

    def write_records(self, records):
        self.noted |= {record.digest: record for record in records}
        super().write_records(records)


def test_a_worker_masks_what_others_wrote_to_its_topics(settings):  # noqa: F811
    store, producer = NotingStore(), Producer({"bootstrap.servers": settings.servers})
    producer.produce(settings.topic, json.dumps(call(arguments={"to": "another@example.com"})).encode())
    producer.flush(30)
    produce(settings, as_protobuf(EXPORT), b"not an export, " + ADDRESS.encode())

    async def main():
        async with running(Worker(settings, store, Policy(), Telemetry("test"), masker=masker())):
            await until(lambda: len(store.noted) == 4)

    asyncio.run(main())
    assert sorted(record.masked for record in store.noted.values()) == [False, True, True, True]
    assert "example.com" not in str(store.noted)
    consumer = Consumer(settings.consumer() | {"group.id": f"{settings.group}.reader"})
    consumer.subscribe([settings.topic])
    messages = consumer.consume(4, 30)
    consumer.close()
    assert len(messages) == 4 and "someone" not in str([(m.key(), m.value(), m.headers()) for m in messages])
