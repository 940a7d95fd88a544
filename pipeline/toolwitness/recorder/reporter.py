"""Makes events, with their ids and what their context adds. A subclass says where they go."""

import os
import sys
import time
from abc import abstractmethod
from collections.abc import Mapping
from contextlib import AbstractContextManager, suppress
from itertools import count
from random import SystemRandom
from typing import Any, cast

from toolwitness.recorder.context import CALL_ID, ENVELOPE, ContextValue, within
from toolwitness.recorder.encoding import encode
from toolwitness.recorder.events import Envelope, EventMethods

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


class Reporter(EventMethods):
    def __init__(self, agent: str | None = None, **dimensions: object) -> None:
        self._defaults = {"agent": agent} if agent else {}
        self._dimensions = _given(**dimensions)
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
            self._put(encode(event), event)
        except Exception as error:
            self._lose(event, f"it could not be written as JSON ({type(error).__name__})")
        return str(event["id"])

    @abstractmethod
    def _put(self, line: bytes, event: Mapping[str, Any]) -> None: ...

    @abstractmethod
    def _lose(self, event: Mapping[str, Any], why: str) -> None: ...
