"""The recorder: context, ids and the tool decorator. Sending is the courier's."""

import functools
import inspect
import os
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, suppress
from contextvars import ContextVar
from itertools import count
from random import SystemRandom
from typing import Any, ParamSpec, Self, TypeVar, cast, overload

from toolwitness.recorder.courier import Courier, Redact
from toolwitness.recorder.destinations import destination_for
from toolwitness.recorder.encoding import encode
from toolwitness.recorder.events import Envelope, EventMethods
from toolwitness.recorder.spool import Spool

P = ParamSpec("P")
R = TypeVar("R")

_context: ContextVar[Mapping[str, Any]] = ContextVar("toolwitness")
_call_id: ContextVar[str | None] = ContextVar("toolwitness_call", default=None)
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


class Recorder(EventMethods):
    """Reports what an agent does, in the background. Only its constructor raises, and only on a wrong setting.

    `destination` is the URL of `toolwitness serve`, `kafka://HOST:PORT[/TOPIC]`, or a file to append to. `token`
    defaults to TOOLWITNESS_INGEST_TOKEN. `redact` gets a copy of each event before it leaves the process, and returns
    what to send, or None to leave the event out. During an outage, up to `spool_bytes` wait in the folder `spool`.
    """

    def __init__(
        self,
        destination: str | os.PathLike[str] = "http://127.0.0.1:4318",
        *,
        agent: str | None = None,
        token: str | None = None,
        redact: Redact | None = None,
        spool: str | os.PathLike[str] | None = None,
        spool_bytes: int = 256 * 1024 * 1024,
        kafka_options: Mapping[str, str] | None = None,
    ) -> None:
        address, open_destination = destination_for(destination, token, kafka_options or {})
        self._courier = Courier(open_destination, Spool(spool, address, spool_bytes), redact, new_id)
        self._defaults = {"agent": agent} if agent else {}
        self._unnamed = f"unnamed-{new_id()}"

    def conversation(
        self,
        id: str | int | None = None,
        *,
        agent: str | None = None,
        thread: str | None = None,
        labels: Mapping[str, Any] | None = None,
    ) -> AbstractContextManager[None]:
        """Events inside belong to this conversation, or to a new one. Tasks inherit it; threads do not."""
        return _within(conversation=new_id() if id is None else id, agent=agent, thread=thread, labels=labels)

    def thread(self, name: str, *, agent: str | None = None) -> AbstractContextManager[None]:
        """A sub-agent or a branch of the current conversation, with a history and rounds of its own."""
        outer = _context.get({})
        return _within(**{**outer, "round": None, "thread": name, "agent": agent or outer.get("agent")})

    def round(self, name: str | int | None = None) -> AbstractContextManager[None]:
        """One model call and the tool calls that it asks for."""
        return _within(**{**_context.get({}), "round": new_id() if name is None else name})

    def call(self, call_id: str) -> AbstractContextManager[None]:
        """Gives a decorated tool the id of the model's call, which ties it to the recorded histories."""
        return _Setting(_call_id, call_id)

    def envelope(self) -> Envelope:
        """The current context, to pass as keywords from where it does not reach."""
        envelope = {**self._defaults, **_context.get({})}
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
        """Decorates a function, sync or async, to record each call and its result or exception."""
        if function is None:
            return lambda function: self._recording(function, name)
        return self._recording(function, name)

    def flush(self, timeout: float = 5.0) -> bool:
        """Wait until what was recorded has been delivered. False if it could not be, or not in that time."""
        return self._courier.flush(timeout)

    async def aflush(self, timeout: float = 5.0) -> bool:
        import asyncio

        return await asyncio.to_thread(self.flush, timeout)

    def close(self, timeout: float = 5.0) -> None:
        """Deliver what can be in that time, and spool the rest. It happens at exit anyway."""
        self._courier.close(timeout)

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
        for name, value in (*required.items(), *fields.items()):
            if value is not None:
                event[name] = value
        try:
            # Encoded here, because the agent may change its objects as soon as this returns.
            self._courier.put(encode(event), event)
        except Exception as error:
            self._courier.lose(event, f"it could not be written as JSON ({type(error).__name__})")
        return str(event["id"])

    def _recording(self, function: Callable[..., Any], name: str | None) -> Callable[..., Any]:
        tool, signature = name or getattr(function, "__name__", type(function).__name__), None
        with suppress(ValueError, TypeError):  # some built-in functions have none
            signature = inspect.signature(function)

        def begin(args: tuple[Any, ...], kwargs: dict[str, Any]) -> str:
            call_id = _call_id.get() or new_id()
            self.tool_call(call_id, tool, _by_name(signature, args, kwargs))
            return call_id

        @functools.wraps(function)
        def run(*args: Any, **kwargs: Any) -> Any:
            with _ToolRun(self, begin(args, kwargs)) as running:
                running.result = function(*args, **kwargs)
            return running.result

        @functools.wraps(function)
        async def run_async(*args: Any, **kwargs: Any) -> Any:
            with _ToolRun(self, begin(args, kwargs)) as running:
                running.result = await function(*args, **kwargs)
            return running.result

        return run_async if inspect.iscoroutinefunction(function) else run


class _Setting:
    """Not a `contextmanager`, which writes to an exception that passes through, and fails on a frozen one."""

    def __init__(self, variable: ContextVar[Any], value: Any) -> None:
        self._variable, self._value = variable, value

    def __enter__(self) -> None:
        self._token = self._variable.set(self._value)

    def __exit__(self, *exception: object) -> None:
        with suppress(ValueError, RuntimeError):  # a generator may be finished in another task than it began in
            self._variable.reset(self._token)


class _ToolRun:
    def __init__(self, recorder: Recorder, call_id: str) -> None:
        self.result: Any = None
        self._recorder, self._call_id = recorder, call_id
        self._inside = _Setting(_call_id, None)  # a tool that this one calls is not the model's call

    def __enter__(self) -> Self:
        self._inside.__enter__()
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._inside.__exit__()
        if error is None:
            self._recorder.tool_result(self._call_id, "null" if self.result is None else self.result)
        else:
            self._recorder.tool_result(self._call_id, error, is_error=True)


def _within(**context: Any) -> _Setting:
    return _Setting(_context, {name: value for name, value in context.items() if value is not None})


def _by_name(signature: inspect.Signature | None, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    named: dict[str, Any] = {"args": args} if args else {}
    if signature:
        with suppress(TypeError):  # too many, as the tool itself is about to say
            named = signature.bind_partial(*args).arguments
    return {name: value for name, value in (named | kwargs).items() if name not in ("self", "cls")}
