"""An event that is a second old survives any end of its process, whatever the destination is doing."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path
from uuid import uuid4

import pytest
from confluent_kafka import Consumer

from toolwitness import Recorder
from toolwitness.kafka.settings import KafkaSettings
from toolwitness.kafka.topics import create_topics
from toolwitness.recorder import exporter

# The agent's own pause is the second that is promised.
AGENT = """
import os, signal, sys, time
from toolwitness import Recorder
handlers = lambda: [signal.getsignal(number) for number in signal.valid_signals()]
before = handlers()
recorder = Recorder({where!r}, redact=lambda event: event | {{"content": "-"}}, **{settings!r})
def work(name):
    for step in range(3):
        recorder.tool_result(f"{{name}}-{{step}}", "private")
        time.sleep(0.25)
    time.sleep(0.75)
    assert handlers() == before
    {end}
recorder.tool_result("first")
if not os.fork():
    work("child")
work("parent")
"""
CALLS = {"first", *(f"{name}-{step}" for name in ("parent", "child") for step in range(3))}
ENDS = {
    "os.kill(os.getpid(), signal.SIGTERM)": -signal.SIGTERM,
    "os.kill(os.getpid(), signal.SIGKILL)": -signal.SIGKILL,
    "os._exit(7)": 7,
}
TERM, KILL, EXIT = ENDS


def killed_agent(where, end, **settings):
    source = AGENT.format(where=where, end=end, settings=settings)
    done = subprocess.run([sys.executable, "-c", source], capture_output=True, text=True, timeout=120)
    assert done.returncode == ENDS[end], done.stderr
    assert b"private" not in b"".join(file.read_bytes() for file in spooled())


def spooled():
    return list(Path("state").rglob("*.jsonl"))


def calls(events):
    return {event.get("call_id") for event in events}


def until(condition):
    give_up = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < give_up
        time.sleep(0.01)


@pytest.mark.parametrize(("state", "end"), [("up", TERM), ("down", TERM), ("hung", KILL), ("hung", EXIT)])
def test_over_http(intake, state, end):
    intake.status = 200 if state == "up" else 503
    if state == "hung":
        intake.answering.clear()
    killed_agent(intake.url, end)
    assert bool(intake.events) == (state == "up")
    kept = [json.loads(line) for file in spooled() for line in file.read_text().splitlines()]
    assert calls(intake.events + kept) == CALLS
    intake.status = 200
    intake.answering.set()
    Recorder(intake.url).close(60)  # which records nothing itself
    assert (calls(intake.events), spooled()) == (CALLS, [])


def test_while_a_file_hangs_and_after_a_write_that_was_cut():
    os.mkfifo("events.jsonl")
    killed_agent("events.jsonl", KILL)
    Path("events.jsonl").unlink()
    Path("events.jsonl").write_bytes(b'{"id": "cut')
    Recorder("events.jsonl").close(60)
    cut, *lines = Path("events.jsonl").read_text().splitlines()
    assert (cut, calls(map(json.loads, lines))) == ('{"id": "cut', CALLS)


@pytest.mark.system
def test_while_kafka_does_not_answer(real_kafka):
    name = uuid4().hex
    where = f"kafka://{real_kafka.address}/{name}"
    # The client waits for an answer in a protocol that the broker does not speak.
    killed_agent(where, TERM, kafka_options={"security.protocol": "ssl"})
    create_topics(KafkaSettings(real_kafka.address, name, f"{name}.findings"), partitions=1)
    Recorder(where).close(60)
    settings = {"bootstrap.servers": real_kafka.address, "group.id": name, "auto.offset.reset": "earliest"}
    with Consumer(settings) as consumer:
        consumer.subscribe([name])
        assert calls(json.loads(message.value()) for message in consumer.consume(len(CALLS), 60)) == CALLS


def test_a_slow_destination_gets_each_event_once_and_in_order(intake):
    intake.answering.clear()
    with Recorder(intake.url) as recorder:
        sent = []
        for _ in range(3):
            sent.append(recorder.tool_result("c"))
            until(lambda: sent[-1] in "".join(map(read_or_nothing, spooled())))
        intake.answering.set()
        assert recorder.flush(60)
    assert ([event["id"] for event in intake.events], spooled()) == (sent, [])


def read_or_nothing(file):
    try:
        return file.read_text()
    except FileNotFoundError:
        return ""


def test_a_slow_destination_loses_nothing_for_want_of_a_spool(intake):
    intake.answering.clear()
    with Recorder(intake.url, spool_bytes=0) as recorder:
        sent = [recorder.tool_result("a")]
        assert not recorder.flush(0.3)
        sent.append(recorder.tool_result("b"))
        until(lambda: recorder._exporter._held)
        sent.append(recorder.tool_result("c"))
        intake.answering.set()
        assert recorder.flush(60)
    assert [event["id"] for event in intake.events] == sent


def test_a_loss_is_reported_on_disk_while_the_destination_hangs(intake, monkeypatch):
    monkeypatch.setattr(exporter, "QUEUE_BYTES", 1000)
    intake.answering.clear()
    with Recorder(intake.url) as recorder:
        recorder.tool_result("a")
        assert not recorder.flush(0.3)
        recorder.tool_result("b", "x" * 2000)
        until(lambda: "events_lost" in "".join(map(read_or_nothing, spooled())))
        intake.answering.set()


def test_a_proxy_that_is_set_for_others_gets_neither_events_nor_token(intake, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        for name in "http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY":
            monkeypatch.setenv(name, f"http://127.0.0.1:{proxy.getsockname()[1]}")
        for name in "no_proxy", "NO_PROXY":
            monkeypatch.delenv(name, raising=False)
        with Recorder(intake.url, token="secret") as recorder:
            recorder.tool_result("a")
            assert recorder.flush(10)
        proxy.setblocking(False)
        with pytest.raises(BlockingIOError):
            proxy.accept()
    assert intake.authorization == "Bearer secret"
