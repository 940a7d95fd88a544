"""Records one run of a tool and its result, whether the tool is a function, a coroutine or a generator."""

import functools
import inspect
import json
import sys
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator
from contextlib import suppress
from typing import Any, Self, cast

from toolwitness.recorder.context import CALL_ID, ContextValue, within
from toolwitness.recorder.encoding import encode
from toolwitness.recorder.events import Envelope, EventMethods, FailureFields, ResultFields
from toolwitness.recorder.exporter import EVENT_BYTES
from toolwitness.recorder.runs import current_run

MOST_YIELDED_BYTES = EVENT_BYTES - 1024 * 1024  # with room for the rest of the event


class ToolRun:
    """Records the call when it is made, and the result when its `with` ends."""

    def __init__(self, recorder: EventMethods, where: Envelope, call_id: str, tool: str, arguments: Any) -> None:
        self._recorder, self._where, self._call_id = recorder, where, call_id
        self._fields = cast(ResultFields, dict(where))
        self._result: Any = None
        self._size = 0
        recorder.tool_call(call_id, tool, arguments, **where)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        result, fields = self._result, self._fields
        if isinstance(error, GeneratorExit) and (result is not None or "count_error" in fields):
            fields["labels"] = {**(fields.get("labels") or {}), "abandoned": True}  # the caller stopped early
        elif error is not None:
            result, fields["is_error"], fields["count_error"] = error, True, None
            if run := current_run(self._where["conversation"]):
                run.raised(error, cast(FailureFields, {**self._where, "call_id": self._call_id}))
        if result is None and "count_error" not in fields:
            result = "null"
        with within():  # a generator may end in another context than it began in
            self._recorder.tool_result(self._call_id, result, **fields)

    def called(self, start: Callable[[], Any]) -> Any:
        """Run a plain function. If it returns a coroutine or a generator, as a wrapper may, follow that to its end."""
        try:
            with _without_call_id():
                result = start()
        except BaseException as error:
            self.__exit__(None, error, None)
            raise
        if inspect.iscoroutine(result):
            return self.awaited(lambda: result)
        if inspect.isgenerator(result):
            return self.yielded(lambda: result)
        if inspect.isasyncgen(result):
            return _async_generator(lambda: self, lambda: result)()
        with self:
            self._result = result
        return result

    async def awaited(self, start: Callable[[], Awaitable[Any]]) -> Any:
        with self, _without_call_id():
            self._result = await start()
        return self._result

    def yielded(self, start: Callable[[], Generator[Any, Any, Any]]) -> Generator[Any, Any, Any]:
        with self:
            self.expect_pieces()
            pieces = start()
            resume: Callable[[Any], Any] = pieces.send
            sent = None
            while True:
                try:
                    with _without_call_id():
                        piece = resume(sent)
                except StopIteration as end:
                    if end.value is not None:
                        self.keep(end.value)
                    return end.value
                self.keep(piece)
                try:
                    resume, sent = pieces.send, (yield piece)
                except BaseException as error:  # closing too
                    resume, sent = pieces.throw, error

    def expect_pieces(self) -> None:
        self._result = []

    def keep(self, piece: Any) -> None:
        """Add a yielded value to the result. It is copied, because a generator may reuse its buffer."""
        if self._result is None:
            return
        try:
            written = encode(piece)
            self._result.append(json.loads(written))
        except Exception as error:
            self._give_up(f"what the tool yielded could not be written as JSON ({type(error).__name__})")
            return
        self._size += len(written) + 1
        if self._size > MOST_YIELDED_BYTES:
            self._give_up("the tool yielded more than an event can hold")

    def _give_up(self, why: str) -> None:
        self._result, self._fields["count_error"] = None, why


def recording(function: Callable[..., Any], begin: Callable[[dict[str, Any]], ToolRun]) -> Callable[..., Any]:
    """Wrap the function in one of the same kind (sync, async or generator), since frameworks run a tool by its kind."""
    signature = None
    with suppress(ValueError, TypeError):  # some built-in functions have none
        signature = inspect.signature(function)

    def begun(*args: Any, **kwargs: Any) -> ToolRun:
        return begin(_by_name(signature, args, kwargs))

    def plain(*args: Any, **kwargs: Any) -> Any:
        return begun(*args, **kwargs).called(lambda: function(*args, **kwargs))

    async def coroutine(*args: Any, **kwargs: Any) -> Any:
        return await begun(*args, **kwargs).awaited(lambda: function(*args, **kwargs))

    def generator(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        return (yield from begun(*args, **kwargs).yielded(lambda: function(*args, **kwargs)))

    wrapper: Callable[..., Any] = plain
    if inspect.iscoroutinefunction(function):
        wrapper = coroutine
    elif inspect.isgeneratorfunction(function):
        wrapper = generator
    elif inspect.isasyncgenfunction(function):
        wrapper = _async_generator(begun, function)
    return functools.wraps(function)(wrapper)


def _async_generator(
    begun: Callable[..., ToolRun], function: Callable[..., AsyncGenerator[Any, Any]]
) -> Callable[..., AsyncGenerator[Any, Any]]:
    async def generator(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        with begun(*args, **kwargs) as run:
            run.expect_pieces()
            pieces = function(*args, **kwargs)
            step = _first_step(pieces)
            while True:
                try:
                    with _without_call_id():
                        piece = await step
                except StopAsyncIteration:
                    return
                run.keep(piece)
                try:
                    step = pieces.asend((yield piece))
                except BaseException as error:  # closing too
                    step = pieces.athrow(error)

    return generator


def _first_step(pieces: AsyncGenerator[Any, Any]) -> Awaitable[Any]:
    """Start the generator without registering it with the event loop, which would close it while its wrapper does."""
    hooks = sys.get_asyncgen_hooks()
    sys.set_asyncgen_hooks(None, lambda pieces: None)
    try:
        return pieces.asend(None)
    finally:
        sys.set_asyncgen_hooks(*hooks)


def _without_call_id() -> ContextValue:
    """Clear the call id while a tool runs, so that a tool which it calls is not taken for the model's call."""
    return ContextValue(CALL_ID, None)


def _by_name(signature: inspect.Signature | None, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    named: dict[str, Any] = {"args": args} if args else {}
    if signature:
        with suppress(TypeError):  # too many arguments, for which the tool itself is about to raise
            named = signature.bind_partial(*args).arguments
    return {name: value for name, value in (named | kwargs).items() if name not in ("self", "cls")}
