import json
import subprocess
import sys
from pathlib import Path
from uuid import uuid4

import pytest
from confluent_kafka import Consumer

from tests.cli.invoke import run_json
from tests.system.serving import serve
from toolwitness import Recorder
from toolwitness.recorder import courier
from toolwitness.stream.kafka.settings import KafkaSettings
from toolwitness.stream.kafka.topics import create_topics


def results(recorder, count, size=10):
    with recorder.conversation("trip"):
        return [recorder.tool_result(f"c{n}", "x" * size) for n in range(count)]


def ids(intake):
    return [event["id"] for event in intake.events]


def python(source):
    done = subprocess.run([sys.executable, "-c", source], capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_an_outage_is_spooled_and_delivered_in_order_afterwards(intake):
    intake.status = 503
    with Recorder(intake.url, token="secret") as recorder:
        sent = results(recorder, 5)
        assert not recorder.flush(60)
        intake.status = 200
        sent += results(recorder, 5)
        assert recorder.flush(60)
    assert (ids(intake), intake.authorization) == (sent, "Bearer secret")
    assert list(Path("state").rglob("*.jsonl")) == []


def test_what_a_hung_server_left_unanswered_is_delivered_by_the_next_process(intake):
    intake.status = 503
    intake.answering.clear()
    recorder = Recorder(intake.url, redact=lambda event: event | {"content": "-"})
    sent = results(recorder, 5)
    assert not recorder.flush(0.3)
    sent += results(recorder, 5)
    recorder.close(0)
    assert "xxx" not in "".join(file.read_text() for file in Path("state").rglob("*.jsonl"))
    intake.status = 200
    intake.answering.set()
    with Recorder(intake.url) as successor:
        assert successor.flush(60)
    assert set(ids(intake)) == set(sent)
    recorder.close(60)


def test_what_a_full_spool_costs_is_counted_and_reported(intake):
    intake.status = 503
    with Recorder(intake.url, spool_bytes=5000) as recorder:
        kept = results(recorder, 2)
        recorder.flush(60)
        results(recorder, 7, size=6000)
        recorder.flush(60)
        intake.status = 200
        recorder.flush(60)
    *events, report = intake.events
    assert [event["id"] for event in events] == kept
    assert (report["conversation"], report["verdict"], report["subject"]) == ("trip", "unobservable", "7 of its events")


def test_memory_is_bounded_while_a_send_hangs(intake, monkeypatch):
    monkeypatch.setattr(courier, "QUEUE_BYTES", 10_000)
    intake.answering.clear()
    with Recorder(intake.url) as recorder:
        results(recorder, 100, size=1000)
        intake.answering.set()
        recorder.flush(60)
    lost = sum(int(event["subject"].split()[0]) for event in intake.events if event["type"] == "check.result")
    assert lost >= 80
    assert lost + sum(event["type"] == "tool.result" for event in intake.events) == 100


def test_a_smaller_limit_on_the_way_costs_only_the_event_that_exceeds_it(intake):
    intake.limit = 2000
    with Recorder(intake.url) as recorder:
        sent = results(recorder, 20)
        results(recorder, 1, size=3000)
        recorder.flush(60)
    assert ids(intake)[:-1] == sent
    assert "does not take one so large" in intake.events[-1]["detail"]


def test_it_flushes_at_exit_and_survives_forks_and_loads_nothing_heavy():
    heavy = python("""
import multiprocessing, os, sys
from toolwitness import Recorder
recorder = Recorder("events.jsonl")
recorder.tool_call("before", "t")
if os.fork() == 0:
    recorder.tool_call("forked", "t")
    sys.exit()
os.wait()
child = multiprocessing.get_context("fork").Process(target=recorder.tool_call, args=("multiprocessing", "t"))
child.start()
child.join()
recorder.tool_call("after", "t")
print(sorted({"faust", "chdb", "pydantic", "confluent_kafka", "aiohttp"} & sys.modules.keys()))
""")
    events = [json.loads(line) for line in Path("events.jsonl").read_text().splitlines()]
    assert sorted(event["call_id"] for event in events) == ["after", "before", "forked", "multiprocessing"]
    assert len({event["id"] for event in events}) == 4
    assert heavy.strip() == "[]"


@pytest.mark.system
def test_serve_takes_what_it_sends():
    with serve() as server:
        with Recorder(f"http://127.0.0.1:{server.port}") as recorder:
            assert recorder.tool(len)("four") == 4
            assert recorder.flush(60)
        assert [finding["reason"] for finding in run_json("findings", "--check", "pairing")] == ["paired"]


@pytest.mark.system
def test_kafka_gets_events_keyed_by_conversation(real_kafka):
    name = uuid4().hex
    create_topics(KafkaSettings(real_kafka.address, name, f"{name}.findings"), partitions=2)
    with Recorder(f"kafka://{real_kafka.address}/{name}") as recorder:
        [sent] = results(recorder, 1)
        assert recorder.flush(60)
    settings = {"bootstrap.servers": real_kafka.address, "group.id": name, "auto.offset.reset": "earliest"}
    with Consumer(settings) as consumer:
        consumer.subscribe([name])
        message = consumer.poll(60)
    assert (message.key(), json.loads(message.value())["id"]) == (b"trip", sent)
