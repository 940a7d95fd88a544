"""Hooks into an SDK's httpx or httpx2 client. Neither library is imported: it is found through the client."""

import inspect
import sys
import weakref
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from functools import cache
from types import ModuleType
from typing import Any, TypeVar

from toolwitness.integrations.sdk.attempts import RecordedRequest, begin
from toolwitness.recorder import Recorder

Client = TypeVar("Client")

# The step below `send`, which gives the response unread. The OpenAI SDK reads and retries differently once `send`
# itself is replaced, and event hooks are not told of a failed connection.
_STEP = "_send_handling_auth"


def capture(client: Client, recorder: Recorder, *, gateway: str | None = None) -> Client:
    """Record each model call of an OpenAI or Anthropic client, sync or async, and return that client.

    Whatever shares its HTTP client, as copies do, is captured with it. Capturing again replaces the recorder.
    `gateway` names the gateway that the client's base URL points at.
    """
    http = getattr(client, "_client", None)
    if (step := getattr(type(http), _STEP, None)) is None:
        raise TypeError(f"capture takes a client of the openai or anthropic SDK, not {type(client).__name__}.")
    library = sys.modules[step.__module__.partition(".")[0]]
    owner = weakref.ref(http)  # a cycle would keep its connections open until the next collection

    def send(request: Any, *args: Any, **kwargs: Any) -> Any:
        if (attempt := begin(request, recorder, gateway, library)) is None:
            return step(owner(), request, *args, **kwargs)
        with _watched(attempt):
            return _tapped(step(owner(), request, *args, **kwargs), attempt, library)

    async def send_async(request: Any, *args: Any, **kwargs: Any) -> Any:
        if (attempt := begin(request, recorder, gateway, library)) is None:
            return await step(owner(), request, *args, **kwargs)
        with _watched(attempt):
            return _tapped(await step(owner(), request, *args, **kwargs), attempt, library)

    setattr(http, _STEP, send_async if inspect.iscoroutinefunction(step) else send)
    return client


@contextmanager
def _watched(attempt: RecordedRequest) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        # Anything but an Exception is the caller's doing: a cancelled task, a closed generator, Ctrl-C.
        attempt.end(error=error if isinstance(error, Exception) else None)
        raise


def _tapped(response: Any, attempt: RecordedRequest, library: ModuleType) -> Any:
    attempt.answered(response.status_code, response.headers, decoded=response.is_closed)
    if response.is_closed:  # a transport or an event hook has read it
        attempt.received(getattr(response, "_content", b""))
        attempt.end(whole=True)
    else:
        response.stream = _tap_type(library)(response.stream, attempt)
    return response


class _Tap:
    """Passes each piece of a body on as it comes."""

    def __init__(self, stream: Any, attempt: RecordedRequest) -> None:
        self._stream, self._attempt = stream, attempt
        weakref.finalize(self, attempt.end).atexit = False  # for a response that is dropped without being closed

    def __iter__(self) -> Iterator[bytes]:
        with _watched(self._attempt):
            for piece in self._stream:
                self._attempt.received(piece)
                yield piece
        self._attempt.end(whole=True)

    async def __aiter__(self) -> AsyncIterator[bytes]:
        pieces = aiter(self._stream)
        try:
            with _watched(self._attempt):
                async for piece in pieces:
                    self._attempt.received(piece)
                    yield piece
        finally:
            if inspect.isasyncgen(pieces):
                await pieces.aclose()
        self._attempt.end(whole=True)

    def close(self) -> None:
        self._attempt.end()
        self._stream.close()

    async def aclose(self) -> None:
        self._attempt.end()
        await self._stream.aclose()


@cache
def _tap_type(library: ModuleType) -> type[_Tap]:
    """A response reads only streams that descend from its own library's classes."""
    return type("Tap", (_Tap, library.SyncByteStream, library.AsyncByteStream), {})
