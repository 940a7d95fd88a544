"""Tools that do not simply return their result."""

import asyncio
import inspect
import json
from pathlib import Path

import pytest

from toolwitness import Recorder
from toolwitness.recorder import tools


@pytest.fixture
def recorder():
    with Recorder("events.jsonl") as recorder:
        yield recorder


def recorded(recorder):
    assert recorder.flush(60)
    return [json.loads(line) for line in Path("events.jsonl").read_text().splitlines()]


def sailings(port):
    row = {"port": port}
    for row["hour"] in (9, 14):
        yield row
    if port == "Seoul":
        raise LookupError("no ferry")


async def async_sailings(port):
    for row in sailings(port):
        yield row


def read(pieces):
    async def read_async():
        return [dict(piece) async for piece in pieces]

    return asyncio.run(read_async()) if inspect.isasyncgen(pieces) else [dict(piece) for piece in pieces]


every_kind = pytest.mark.parametrize(
    "function", [sailings, async_sailings, lambda port: sailings(port), lambda port: async_sailings(port)]
)


@every_kind
def test_what_a_tool_yields_is_its_result(recorder, function):
    tool = recorder.tool(function)
    with recorder.call("c1"):
        rows = read(tool("Busan"))
    call, result = recorded(recorder)
    assert (call["call_id"], call["arguments"], result["call_id"]) == ("c1", {"port": "Busan"}, "c1")
    assert result["content"] == rows == [{"port": "Busan", "hour": 9}, {"port": "Busan", "hour": 14}]
    for is_kind in (inspect.isgeneratorfunction, inspect.isasyncgenfunction):
        assert is_kind(tool) == is_kind(function)


@every_kind
def test_a_generator_that_raises_has_failed(recorder, function):
    with pytest.raises(LookupError):
        read(recorder.tool(function)("Seoul"))
    result = recorded(recorder)[1]
    assert (result["is_error"], result["content"]) == (True, "LookupError: no ferry")


def test_a_generator_left_early_elsewhere_has_not_failed_and_keeps_its_conversation(recorder):
    with recorder.conversation("trip"):
        next(pieces := recorder.tool(sailings)("Busan"))
    with recorder.conversation("other"), recorder.round():
        pieces.close()
    result = recorded(recorder)[1]
    assert (result["conversation"], result.get("round"), result.get("is_error")) == ("trip", None, None)
    assert (result["labels"], result["content"]) == ({"abandoned": True}, [{"port": "Busan", "hour": 9}])


def test_values_and_exceptions_still_reach_a_generator_and_its_return_value_its_reader(recorder):
    @recorder.tool
    def echo():
        try:
            yield (yield "ready")
        except KeyError:
            return "done"

    pieces = echo()
    assert (next(pieces), pieces.send("hello")) == ("ready", "hello")
    with pytest.raises(StopIteration, match="done"):
        pieces.throw(KeyError())
    assert recorded(recorder)[1]["content"] == ["ready", "hello", "done"]


def test_an_async_generator_left_open_is_closed_once_with_its_loop(recorder, caplog):
    closed = []

    @recorder.tool
    async def endless():
        try:
            yield 1
        finally:
            await asyncio.sleep(0)
            closed.append(True)

    async def main():
        return await anext(pieces)

    pieces = endless()
    assert asyncio.run(main()) == 1
    assert (closed, caplog.text, recorded(recorder)[1]["content"]) == ([True], "", [1])


def test_a_tool_that_a_generator_calls_is_not_the_models_call(recorder):
    with recorder.call("c1"):
        list(recorder.tool(lambda: (recorder.tool(len)(port) for port in ["Busan"]))())
    assert [event["call_id"] == "c1" for event in recorded(recorder)] == [True, False, False, True]


def test_a_generator_that_yields_too_much_is_answered_without_content(recorder, monkeypatch):
    monkeypatch.setattr(tools, "MOST_YIELDED_BYTES", 30)
    assert len(read(recorder.tool(sailings)("Busan"))) == 2
    result = recorded(recorder)[1]
    assert ("content" in result, result["count_error"]) == (False, "the tool yielded more than an event can hold")


def test_a_callable_object_is_recorded_once_it_has_been_awaited(recorder):
    class Ferries:
        async def __call__(self, port):
            return [port]

    assert asyncio.run(recorder.tool(Ferries())("Busan")) == ["Busan"]
    assert recorded(recorder)[1]["content"] == ["Busan"]
