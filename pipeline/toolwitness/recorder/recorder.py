"""The recorder's settings, ids and contexts. `BatchExporter` does the sending."""

import os
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager, suppress
from itertools import count
from random import SystemRandom
from typing import Any, ParamSpec, Self, TypeVar, cast, overload

from toolwitness.recorder.context import CALL_ID, ENVELOPE, ContextValue, within
from toolwitness.recorder.destinations import destination_for
from toolwitness.recorder.encoding import encode
from toolwitness.recorder.events import Envelope, EventMethods
from toolwitness.recorder.exporter import BatchExporter, Redact
from toolwitness.recorder.masking import masking_for
from toolwitness.recorder.runs import AgentRun
from toolwitness.recorder.spool import Spool
from toolwitness.recorder.tools import ToolRun, recording

P = ParamSpec("P")
R = TypeVar("R")

_DIMENSIONS = ("release", "environment", "user")

_sequence = count()
_process = ""


def _name_process() -> None:
    global _process
    _process = f"{SystemRandom().getrandbits(64):016x}"


_name_process()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_name_process)


def new_id() -> str:
    return f"{_process}-{next(_sequence)}"


def _given(**dimensions: object) -> dict[str, str]:
    """As text, since a user's id is often a UUID or a number."""
    return {name: str(value) for name, value in dimensions.items() if value is not None and value != ""}


def _inheriting(labels: Any, outer: Any) -> Any:
    """Inner labels replace outer ones, but keep their release, environment and user."""
    if not (isinstance(outer, Mapping) and isinstance(labels, Mapping | None)):
        return labels
    return {name: outer[name] for name in _DIMENSIONS if name in outer} | dict(labels or {})


class Recorder(EventMethods):
    """Reports what an agent does, in the background. Only its constructor raises, and only on a wrong setting.

    `destination` is the URL of `toolwitness serve`, `kafka://HOST:PORT[/TOPIC]`, or a file to append to. `token`
    defaults to TOOLWITNESS_INGEST_TOKEN. `redact` gets a copy of each event before it leaves the process, and returns
    what to send, or None to leave the event out. During an outage, up to `spool_bytes` wait in the folder `spool`.
    `release`, `environment` and `user` become labels of every event, unless its conversation or its own labels differ.
    `mask` and `mask_patterns` replace values with tokens, keyed by `mask_key` or TOOLWITNESS_MASK_KEY.
    """

    def __init__(
        self,
        destination: str | os.PathLike[str] = "http://127.0.0.1:4318",
        *,
        agent: str | None = None,
        release: str | None = None,
        environment: str | None = None,
        user: str | int | None = None,
        token: str | None = None,
        redact: Redact | None = None,
        spool: str | os.PathLike[str] | None = None,
        spool_bytes: int = 256 * 1024 * 1024,
        kafka_options: Mapping[str, str] | None = None,
        mask: str | Iterable[str] | None = None,
        mask_patterns: Mapping[str, str] | None = None,
        mask_key: str | None = None,
    ) -> None:
        masking = masking_for(mask or (), mask_patterns or {}, mask_key)
        address, open_destination = destination_for(destination, token, kafka_options or {})
        self._exporter = BatchExporter(open_destination, Spool(spool, address, spool_bytes), redact, new_id, masking)
        self._defaults = {"agent": agent} if agent else {}
        self._dimensions = _given(release=release, environment=environment, user=user)
        self._unnamed = f"unnamed-{new_id()}"

    def conversation(
        self,
        id: str | int | None = None,
        *,
        agent: str | None = None,
        thread: str | None = None,
        labels: Mapping[str, Any] | None = None,
        release: str | None = None,
        environment: str | None = None,
        user: str | int | None = None,
    ) -> AbstractContextManager[None]:
        """Events inside belong to this conversation, or to a new one. Tasks inherit it; threads do not."""
        if named := _given(release=release, environment=environment, user=user):
            labels = {**labels, **named} if isinstance(labels, Mapping) else named
        return within(conversation=new_id() if id is None else id, agent=agent, thread=thread, labels=labels)

    def run(self) -> AbstractContextManager[None]:
        """One run of the agent, inside its conversation. An error that leaves it is reported, and still raised."""
        return AgentRun(self, self.envelope())

    def thread(self, name: str, *, agent: str | None = None) -> AbstractContextManager[None]:
        """A sub-agent or a branch of the current conversation, with a history and rounds of its own."""
        outer = ENVELOPE.get({})
        return within(**{**outer, "round": None, "thread": name, "agent": agent or outer.get("agent")})

    def round(self, name: str | int | None = None) -> AbstractContextManager[None]:
        """One model call and the tool calls that it asks for."""
        return within(**{**ENVELOPE.get({}), "round": new_id() if name is None else name})

    def call(self, call_id: str) -> AbstractContextManager[None]:
        """Gives a decorated tool the id of the model's call, which ties it to the recorded histories."""
        return ContextValue(CALL_ID, call_id)

    def envelope(self) -> Envelope:
        """Return the current context, to pass as keywords in code that does not inherit it, such as another thread."""
        envelope = {**self._defaults, **ENVELOPE.get({})}
        if self._dimensions:
            envelope["labels"] = _inheriting(envelope.get("labels"), self._dimensions)
        # An agent that has not imported OpenTelemetry has no trace.
        if tracing := sys.modules.get("opentelemetry.trace"):
            with suppress(Exception):
                if (span := tracing.get_current_span().get_span_context()).is_valid:
                    envelope["trace_id"], envelope["span_id"] = f"{span.trace_id:032x}", f"{span.span_id:016x}"
        if "conversation" not in envelope:
            envelope["conversation"] = envelope.get("trace_id", self._unnamed)
        return cast(Envelope, envelope)

    @overload
    def tool(self, function: Callable[P, R], /) -> Callable[P, R]: ...

    @overload
    def tool(self, /, *, name: str) -> Callable[[Callable[P, R]], Callable[P, R]]: ...

    def tool(self, function: Callable[..., Any] | None = None, /, *, name: str | None = None) -> Any:
        """Decorates a function or a generator, sync or async, to record each call and its result or exception."""
        if function is None:
            return lambda function: self._recording(function, name)
        return self._recording(function, name)

    def flush(self, timeout: float = 5.0) -> bool:
        """Wait until what was recorded has been delivered. False if it could not be, or not in that time."""
        return self._exporter.flush(timeout)

    async def aflush(self, timeout: float = 5.0) -> bool:
        import asyncio

        return await asyncio.to_thread(self.flush, timeout)

    def close(self, timeout: float = 5.0) -> None:
        """Deliver what can be in that time, and spool the rest. It happens at exit anyway."""
        self._exporter.close(timeout)

    async def aclose(self, timeout: float = 5.0) -> None:
        import asyncio

        await asyncio.to_thread(self.close, timeout)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()

    def _record(self, kind: str, fields: Mapping[str, Any], **required: Any) -> str:
        number = next(_sequence)
        event = {"id": f"{_process}-{number}", "type": kind, "time": time.time(), "seq": number, **self.envelope()}
        inherited = event.get("labels")
        for name, value in (*required.items(), *fields.items()):
            if value is not None:
                event[name] = value
        if inherited and event["labels"] is not inherited:
            event["labels"] = _inheriting(event["labels"], inherited)
        try:
            # Encoded here, because the agent may change its objects as soon as this returns.
            self._exporter.put(encode(event), event)
        except Exception as error:
            self._exporter.lose(event, f"it could not be written as JSON ({type(error).__name__})")
        return str(event["id"])

    def _recording(self, function: Callable[..., Any], name: str | None) -> Callable[..., Any]:
        tool = name or str(getattr(function, "__name__", type(function).__name__))
        return recording(function, lambda named: ToolRun(self, self.envelope(), CALL_ID.get() or new_id(), tool, named))
