"""One synthetic conversation as it is played: its history, and the events that its agent reports."""

import json
from collections.abc import Callable
from random import Random
from typing import Any, NamedTuple

from toolwitness.demo.agents import Agent, ToolStep
from toolwitness.demo.wire import (
    WIRES,
    DemoCall,
    DemoResult,
    DemoTurn,
    Json,
    Part,
    as_text,
    write_history,
    write_reply,
    write_request,
)
from toolwitness.events.record import Record
from toolwitness.events.times import SECOND, Micros, to_rfc3339
from toolwitness.masking.masker import credential_masker
from toolwitness.readers.masked import without_credentials
from toolwitness.readers.otlp.exports import items_of
from toolwitness.readers.otlp.records import read_item
from toolwitness.readers.records import read_record

_PROMPT_TOKENS = 900  # of the instructions and tool definitions, which the demo leaves out
_SPAN_ATTRIBUTES = {"release": "service.version", "environment": "deployment.environment.name", "user": "user.id"}


def tokens_in(text: str) -> int:
    """Estimate tokens from bytes, in place of the count that a real agent would report."""
    return len(text.encode()) * 2 // 5 + 1


def _written(event: Json) -> bytes:
    # The escape that this handler writes for half a surrogate pair is also JSON's.
    return json.dumps(event, ensure_ascii=False, separators=(",", ":")).encode(errors="backslashreplace")


class Chat:
    def __init__(self, name: str, agent: Agent, start: Micros, dimensions: Json) -> None:
        self._dimensions = dimensions  # its release, environment and user
        self.name, self.agent, self.route, self.time = name, agent.name, agent.route, start
        self.random = Random(name)
        self.records: list[Record] = []
        self.task = self.random.choice(agent.tasks(self.random))
        self.history = [DemoTurn("user", [self.task.question])]
        self._round = 0

    def chance(self, share: float) -> bool:
        return self.random.random() < share

    def report(self, type: str, **fields: Any) -> str:
        """Record an event, and return its id."""
        self.time += self.random.randint(200, 3000) * SECOND // 1000
        number = len(self.records) + 1
        event: Json = {"id": f"e{number}", "type": type, "time": to_rfc3339(self.time), "conversation": self.name}
        event |= {"agent": self.agent, "round": f"r{self._round}", **fields}
        stated = {name: value for name, value in event.items() if value is not None}
        stated["labels"] = {"synthetic": True, **self._dimensions}
        return self._keep(read_record(_written(stated), f"synthetic/{self.name}:{number}", self.time))

    def report_span(self, name: str, attributes: Json) -> None:
        """Record an OpenTelemetry span, as an instrumented framework would export it."""
        start, self.time = self.time, self.time + SECOND
        named = {"gen_ai.conversation.id": self.name, "gen_ai.agent.name": self.agent, "synthetic": "true"}
        of_service = {_SPAN_ATTRIBUTES[name]: value for name, value in self._dimensions.items()}
        named |= {key: of_service.pop(key) for key in of_service.keys() & {"user.id"}}
        span = {
            "traceId": self.random.randbytes(16).hex(),
            "spanId": self.random.randbytes(8).hex(),
            "name": name,
            "startTimeUnixNano": str(start * 1000),
            "endTimeUnixNano": str(self.time * 1000),
            "attributes": _pairs(named | attributes),
        }
        resource = {"attributes": _pairs(of_service)}
        for item in items_of({"resourceSpans": [{"resource": resource, "scopeSpans": [{"spans": [span]}]}]}):
            if record := read_item(item, f"synthetic/{self.name}:{len(self.records) + 1}", self.time):
                self._keep(record)

    def _keep(self, record: Record) -> str:
        record = without_credentials(record, credential_masker())
        record.received = self.time
        self.records.append(record)
        return record.id

    def add_user_parts(self, *parts: Part) -> None:
        """Add to the user's turn."""
        if self.history[-1].role != "user":
            self.history.append(DemoTurn("user", []))
        self.history[-1].parts.extend(parts)

    def send(self, settings: Json | None = None, **fields: Any) -> str:
        self._round += 1
        request = write_request(self.route, self.history) | (settings or {})
        return self.report("model.call", **(self.route._asdict() | {"request": request} | fields))

    def reply(self, *parts: Part, stop: str | None = None, read: int | None = None, **fields: Any) -> str:
        """A model call that succeeds. `read` overrides the provider's count of the input."""
        results = [part for turn in self.history for part in turn.parts if isinstance(part, DemoResult)]
        read = read or _PROMPT_TOKENS + sum(tokens_in(result.text) for result in results)
        turn = DemoTurn("assistant", list(parts))
        sent = self.send(status=200, response=write_reply(self.route.dialect, turn, read, stop), **fields)
        self.history.append(turn)
        return sent

    def refused(self, message: str, status: int = 400, **fields: Any) -> str:
        return self.send(status=status, response={"error": {"message": message}}, **fields)

    def new_call(self, step: ToolStep) -> DemoCall:
        prefix = WIRES[self.route.dialect].id_prefix
        return DemoCall(f"{prefix}_{self.random.getrandbits(32):08x}", step.tool, step.arguments)

    def ask_for(self, *steps: ToolStep, **fields: Any) -> list[DemoCall]:
        """The model asks for these tools at once."""
        calls = [self.new_call(step) for step in steps]
        self.reply(*calls, **fields)
        for call in calls:
            self.report("tool.call", call_id=call.id, tool=call.tool, arguments=call.arguments)
        return calls

    def returned(self, call: DemoCall, content: object, /, **fields: Any) -> None:
        """The tool answers; the history does not have it yet."""
        counted = {"content": content, "tokens": tokens_in(as_text(content))}
        self.report("tool.result", call_id=call.id, **(counted | fields))

    def answer(self, call: DemoCall, content: object, *, is_error: bool = False, **fields: Any) -> None:
        self.returned(call, content, is_error=is_error or None, **fields)
        self.add_user_parts(DemoResult(call, as_text(content), is_error))

    def use(self, step: ToolStep, **fields: Any) -> DemoCall:
        (call,) = self.ask_for(step, **fields)
        self.answer(call, step.result)
        return call

    def finish(self, done: int = 0) -> None:
        """The task's steps after the first `done`, and then its answer."""
        for step in self.task.steps[done:]:
            self.use(step)
        self.reply(self.task.answer)

    def stored(self) -> list[Json]:
        return write_history(self.route.dialect, self.history)

    def progress(self) -> None:
        self.report("history.snapshot", messages=self.stored(), dialect=self.route.dialect)


class Scenario(NamedTuple):
    """One way for a conversation to go, and how often it does in the week."""

    times: int
    agent: Agent
    play: Callable[[Chat], object]


def _pairs(attributes: Json) -> list[Json]:
    return [{"key": key, "value": {"stringValue": as_text(value)}} for key, value in attributes.items()]
