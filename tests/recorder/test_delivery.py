import json
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit
from uuid import uuid4

import pytest
from confluent_kafka import Consumer

from tests.cli.invoke import run_json
from tests.system.serving import serve
from toolwitness import Recorder
from toolwitness.kafka.settings import KafkaSettings
from toolwitness.kafka.topics import create_topics
from toolwitness.recorder import exporter
from toolwitness.recorder.destinations import Http
from toolwitness.recorder.spool import Spool, SpoolKey


def results(recorder, count, size=10):
    with recorder.conversation("trip"):
        return [recorder.tool_result(f"c{n}", "x" * size) for n in range(count)]


def ids(intake):
    return [event["id"] for event in intake.events]


def python(source):
    done = subprocess.run([sys.executable, "-c", source], capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout


def spool_two_files(intake, recorder):
    """The first has a query between two other results."""
    intake.status = 503
    with recorder.conversation("trip"):
        sent = [recorder.tool_result(name, text) for name, text in (("a", "ok"), ("b", "DROP TABLE"), ("c", "ok"))]
    assert not recorder.flush(60)
    sent += results(recorder, 2)
    assert not recorder.flush(60)
    intake.status = 200
    return sent


@pytest.mark.parametrize("status", [503, 429, 400, 401, 403, 404])
def test_an_outage_or_a_wrong_setting_is_spooled_and_delivered_in_order_afterwards(intake, status):
    intake.status = status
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
    monkeypatch.setattr(exporter, "QUEUE_BYTES", 10_000)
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


@pytest.mark.parametrize("status", [400, 422])
def test_an_event_that_is_refused_as_malformed_is_reported_and_holds_up_no_other(intake, status):
    intake.filter = lambda body: b"DROP TABLE" in body and status
    with Recorder(intake.url) as recorder:
        sent = spool_two_files(intake, recorder)
        recorder.flush(60)
    *events, report = intake.events
    assert [event["id"] for event in events] == [sent[0], *sent[2:]]
    assert (report["conversation"], report["reason"]) == ("trip", "events_lost")
    assert report["detail"] == f"1 lost because the destination refused it with status {status}"
    assert list(Path("state").rglob("*.jsonl")) == []


def test_one_refusal_costs_no_event(intake):
    statuses = [400]
    intake.filter = lambda body: statuses and statuses.pop()
    with Recorder(intake.url) as recorder:
        sent = results(recorder, 1)
        assert recorder.flush(60)
    assert ids(intake) == sent


@pytest.mark.parametrize("status", [401, 403, 406])
def test_what_a_filter_forbids_waits_until_it_is_allowed_and_later_events_pass_it(intake, status):
    intake.filter = lambda body: b"DROP TABLE" in body and status
    with Recorder(intake.url) as recorder:
        sent = spool_two_files(intake, recorder) + results(recorder, 1)
        assert not recorder.flush(60)
        assert ids(intake)[-3:] == sent[3:]
        intake.filter = lambda body: None
        assert recorder.flush(60)
    assert sorted(ids(intake)) == sorted(sent)


def test_a_refused_report_is_made_once_more_without_its_names_and_then_given_up(intake):
    with Recorder(intake.url) as recorder:
        for refused in (b"trip", b"{"):
            intake.filter = lambda body, refused=refused: refused in body and 400
            results(recorder, 1)
            assert any(recorder.flush(60) for _ in range(4))
    assert [(event["conversation"], event["reason"]) for event in intake.events] == [
        ("toolwitness-recorder", "events_lost")
    ]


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
        # By this, a recorder tells a refusal of some events from a refusal of all.
        Http(urlsplit(f"http://127.0.0.1:{server.port}"), None).send([b"", b""])
        assert [finding["reason"] for finding in run_json("findings", "--check", "pairing")] == ["paired"]


@pytest.mark.system
def test_kafka_gets_events_keyed_by_conversation_and_a_damaged_spool_file_as_it_is(real_kafka):
    name = uuid4().hex
    create_topics(KafkaSettings(real_kafka.address, name, f"{name}.findings"), partitions=2)
    Spool(None, SpoolKey(f"kafka://{real_kafka.address}/{name}"), 1000).add([b'{"id": "cut by a power fail'])
    with Recorder(f"kafka://{real_kafka.address}/{name}") as recorder:
        [sent] = results(recorder, 1)
        assert recorder.flush(60)
    settings = {"bootstrap.servers": real_kafka.address, "group.id": name, "auto.offset.reset": "earliest"}
    with Consumer(settings) as consumer:
        consumer.subscribe([name])
        values = {message.key(): message.value() for message in consumer.consume(2, 60)}
    assert json.loads(values.pop(b"trip"))["id"] == sent
    assert list(values.values()) == [b'{"id": "cut by a power fail']
