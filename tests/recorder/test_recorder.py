import asyncio
import inspect
import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import get_args, get_type_hints

import pytest
from opentelemetry.sdk.trace import TracerProvider

from tests import builders as b
from toolwitness import Recorder
from toolwitness.audit.offline import judge_all
from toolwitness.events.models import EVENT_MODELS
from toolwitness.findings.policy import Policy
from toolwitness.readers.files import read_paths

FILE = Path("events.jsonl")


def recorded():
    return [json.loads(line) for line in FILE.read_bytes().splitlines()]


def findings():
    return list(judge_all(read_paths([str(FILE)], now=0, refuse=pytest.fail), Policy()))


@pytest.mark.parametrize("kind", EVENT_MODELS)
def test_there_is_a_method_for_every_event_with_all_its_fields(kind):
    method = getattr(Recorder, kind.replace(".", "_"))
    [keywords] = get_args(get_type_hints(method)["fields"])
    offered = inspect.signature(method).parameters.keys() - {"self", "fields"} | get_type_hints(keywords).keys()
    assert offered == EVENT_MODELS[kind].model_fields.keys() - {"type", "v"}


def test_the_documented_example_is_judged_as_it_says():
    page = Path(__file__).parents[2].joinpath("docs/guides/recorder.md").read_text(encoding="utf-8")
    example = re.search(r"```python\n(.*?)```", page, re.DOTALL)[1]
    scope = {}
    exec(example.replace("http://127.0.0.1:4318", str(FILE)), scope)
    scope["recorder"].close()
    assert {finding.reason for finding in findings()} == {"paired", "valid_arguments", "within_cap", "verified"}


def test_contexts_nest_and_keywords_override_them():
    with Recorder(FILE, agent="lead") as recorder, recorder.conversation("trip"), recorder.round(1):
        first = recorder.tool_call("a", "ferries")
        with recorder.thread("scout"):
            recorder.tool_call("a", "ferries")
        recorder.tool_result("a", "ok", agent="other")
    assert recorded()[0]["id"] == first
    seen = [(each["conversation"], each["agent"], each.get("thread"), each.get("round")) for each in recorded()]
    assert seen == [("trip", "lead", None, 1), ("trip", "lead", "scout", None), ("trip", "other", None, 1)]


def test_concurrent_tasks_keep_their_own_conversations():
    async def main():
        async with Recorder(FILE) as recorder:

            @recorder.tool(name="ferries")
            async def look_up(port):
                await asyncio.sleep(0)
                return {"port": port}

            async def trip(port):
                with recorder.conversation(port), recorder.call("a"):
                    return await look_up(port)

            assert await asyncio.gather(trip("Busan"), trip("Jeju")) == [{"port": "Busan"}, {"port": "Jeju"}]
            assert await recorder.aflush(60)

    asyncio.run(main())
    assert all(each["conversation"] == each.get("content", each.get("arguments"))["port"] for each in recorded())
    assert [(f.subject, f.tool, f.reason) for f in findings() if f.check == "pairing"] == [
        ("a", "ferries", "paired")
    ] * 2


def test_a_tool_that_raises_is_recorded_as_failed_and_still_raises():
    with Recorder(FILE) as recorder:

        @recorder.tool
        def ferries(port, *, day):
            raise LookupError(f"no ferry from {port}")

        with pytest.raises(LookupError):
            ferries("Seoul", day=3)
    call, result = recorded()
    assert (call["tool"], call["arguments"]) == ("ferries", {"port": "Seoul", "day": 3})
    assert (result["is_error"], result["content"]) == (True, "LookupError: no ferry from Seoul")


def test_it_carries_the_current_trace():
    with Recorder(FILE) as recorder, TracerProvider().get_tracer("test").start_as_current_span("turn") as span:
        recorder.tool_call("a", "ferries")
    [event] = recorded()
    assert event["trace_id"] == event["conversation"] == f"{span.get_span_context().trace_id:032x}"


@dataclass
class Sailing:
    port: str


@pytest.mark.parametrize(
    ("content", "kept"),
    [
        (Sailing("Jeju"), {"port": "Jeju"}),
        ({1: {2}}, {"1": [2]}),
        (b"\xff", "\\xff"),
        ("cut \ud83d", "cut \ud83d"),
        (2**70, 2**70),
    ],
)
def test_any_value_is_recorded_as_it_was_at_that_moment(content, kept):
    with Recorder(FILE) as recorder:
        holder = [content]
        recorder.tool_result("a", holder)
        holder.clear()
    assert recorded()[0]["content"] == [kept]


def test_an_event_that_cannot_be_written_is_reported_and_excuses_the_missing_result():
    loop = []
    loop.append(loop)
    with Recorder(FILE) as recorder, recorder.conversation("trip"):
        recorder.tool_call("a", "ferries", round=1)
        recorder.tool_result("a", loop, round=1)
        recorder.tool_call("b", "ferries", round=2)
        recorder.tool_result("b", "ok", round=2)
    assert b.only(findings(), "custom").reason == "events_lost"
    assert b.reasons(findings(), "pairing") == {"a": "history_not_visible", "b": "paired"}


def test_redaction_comes_before_anything_leaves_and_a_failing_hook_lets_nothing_out():
    def redact(event):
        if event.get("call_id") == "raises":
            raise ValueError(event["content"])
        return None if event.get("call_id") == "left-out" else event | {"content": "[redacted]"}

    with Recorder(FILE, redact=redact) as recorder:
        for call_id in ("kept", "left-out", "raises"):
            recorder.tool_result(call_id, "hunter2")
    assert "hunter2" not in FILE.read_text()
    assert [each.get("call_id") or each["detail"] for each in recorded()] == [
        "kept",
        "1 lost because the redaction hook raised ValueError",
    ]


@pytest.mark.parametrize("destination", ["ftp://host", "http://user:secret@host", "kafka://"])
def test_a_wrong_destination_is_refused_at_once(destination):
    with pytest.raises(ValueError, match="The destination must be"):
        Recorder(destination)
