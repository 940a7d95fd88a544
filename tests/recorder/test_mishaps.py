"""What an agent can do to a recorder without harm to either."""

import json
import subprocess
import sys
import threading
from contextvars import copy_context
from dataclasses import dataclass
from pathlib import Path

import pytest

from toolwitness import Recorder


def recorded():
    return [json.loads(line) for line in Path("events.jsonl").read_text().splitlines()]


def spooled():
    return [json.loads(line) for file in Path("state").rglob("*.jsonl") for line in file.read_text().splitlines()]


def test_a_frozen_exception_reaches_the_agent_as_it_is():
    @dataclass(frozen=True)
    class Refused(Exception):
        code: int

    def ferries():
        raise Refused(7)

    recorder = Recorder("events.jsonl")
    with recorder, pytest.raises(Refused), recorder.conversation(), recorder.call("c1"):
        recorder.tool(ferries)()
    assert recorded()[1]["is_error"]


def test_a_call_may_end_in_another_context_than_it_began_in():
    def stream():
        with Recorder("events.jsonl").call("c1"):
            yield 1
        yield 2

    chunks = stream()
    assert [copy_context().run(next, chunks) for _ in range(2)] == [1, 2]


def test_extra_positional_arguments_keep_their_own_name():
    with Recorder("events.jsonl") as recorder:
        recorder.tool(lambda port, *days, limit=0: None)("Busan", 1, 2)
        assert recorder.tool(max)(1, 2) == 2
    assert [event["arguments"] for event in recorded()[::2]] == [{"port": "Busan", "days": [1, 2]}, {"args": [1, 2]}]


def test_a_hook_that_exits_costs_one_event_and_not_the_thread():
    with Recorder("events.jsonl", redact=lambda event: sys.exit() if event.get("call_id") == "c1" else event) as r:
        r.tool_result("c1")
        r.tool_result("c2")
    assert [event.get("call_id") or event["reason"] for event in recorded()] == ["c2", "events_lost"]


def test_closing_spools_the_batch_that_the_hook_is_busy_with():
    busy, release = threading.Event(), threading.Event()

    def redact(event):
        if not busy.is_set():
            busy.set()
            release.wait(60)
        return event | {"content": "hidden"}

    recorder = Recorder("events.jsonl", redact=redact)
    recorder.tool_result("c1", "secret")
    assert busy.wait(60)
    recorder.close(0)
    kept = spooled()
    release.set()
    recorder.close(60)
    assert [event["content"] for event in kept] == ["hidden"]


def test_what_a_later_exit_handler_records_is_kept():
    source = (
        "import atexit; atexit.register(lambda: recorder.tool_result('late'))\n"
        "from toolwitness import Recorder; recorder = Recorder('events.jsonl'); recorder.tool_result('early')"
    )
    subprocess.run([sys.executable, "-c", source], check=True, timeout=120)
    assert [event["call_id"] for event in recorded() + spooled()] == ["early", "late"]


def test_kafka_without_its_extra_names_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "confluent_kafka", None)
    with pytest.raises(ImportError, match="`kafka` extra"):
        Recorder("kafka://127.0.0.1:9092")
