import asyncio
import concurrent.futures
import json
from contextlib import suppress
from pathlib import Path

import pytest

from toolwitness import Recorder


@pytest.fixture
def recorder():
    with Recorder("events.jsonl") as recorder, recorder.conversation("trip"):
        yield recorder


def failures(recorder):
    assert recorder.flush()
    lines = Path("events.jsonl").read_text().splitlines() if Path("events.jsonl").exists() else []
    events = [event for event in map(json.loads, lines) if event["type"] == "run.failure"]
    return [(event["conversation"], event["error"], event.get("call_id")) for event in events]


def failing_call(recorder):
    @recorder.tool
    def ferries():
        raise LookupError("no such port")

    with recorder.call("a"):
        ferries()


def test_a_failure_is_reported_from_an_exception_or_from_text(recorder):
    recorder.run_failure(TimeoutError("slow"), call_id="a")
    recorder.run_failure("Out of turns")
    assert failures(recorder) == [("trip", "TimeoutError: slow", "a"), ("trip", "Out of turns", None)]


def test_nested_runs_report_once_with_the_call_that_raised(recorder):
    with pytest.raises(LookupError), recorder.run(), recorder.run():
        failing_call(recorder)
    assert failures(recorder) == [("trip", "LookupError: no such port", "a")]


def test_the_call_is_found_through_a_task_group_and_a_wrapping_error(recorder):
    async def step():
        failing_call(recorder)

    async def agent():
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(step())
        except ExceptionGroup as error:
            raise RuntimeError("gave up") from error

    with pytest.raises(RuntimeError), recorder.run():
        asyncio.run(agent())
    assert failures(recorder) == [("trip", "RuntimeError: gave up", "a")]


def test_an_error_that_was_handled_is_neither_reported_nor_blamed(recorder):
    with suppress(ValueError), recorder.run():
        with suppress(LookupError), recorder.run():
            failing_call(recorder)
        raise ValueError("later")
    assert failures(recorder) == [("trip", "ValueError: later", None)]


@pytest.mark.parametrize(
    "stop",
    [
        KeyboardInterrupt(),
        SystemExit(),
        GeneratorExit(),
        asyncio.CancelledError(),
        concurrent.futures.CancelledError(),
        BaseExceptionGroup("", [asyncio.CancelledError()]),
    ],
)
def test_a_cancellation_is_no_failure(recorder, stop):
    with pytest.raises(type(stop)), recorder.run():
        raise stop
    assert failures(recorder) == []


def test_a_conversation_alone_reports_nothing(recorder):
    with pytest.raises(LookupError), recorder.conversation("other"):
        failing_call(recorder)
    assert failures(recorder) == []
