"""Passes one HTTP request on, and its answer back as it comes."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from typing import NamedTuple, TypeVar

from aiohttp import ClientError, ClientResponse, ClientSession, StreamReader, web
from aiohttp.http_exceptions import HttpProcessingError
from multidict import CIMultiDict, CIMultiDictProxy
from yarl import URL

from toolwitness.events.record import MAX_EVENT_BYTES
from toolwitness.gateway.calls import WireCall
from toolwitness.gateway.headers import end_to_end
from toolwitness.gateway.mending import Mended, Mender
from toolwitness.gateway.metrics import Metrics
from toolwitness.gateway.recording import Recording, Sent
from toolwitness.gateway.upstreams import Upstream, is_model_call
from toolwitness.integrations.credentials import Credentials
from toolwitness.recorder.reporter import new_id

T = TypeVar("T")

UPSTREAM_FAILURES = (ClientError, HttpProcessingError, OSError)
_LONGEST_REFUSAL = 2**20  # bytes
_OF_THE_BODY = ("content-length", "content-encoding", "content-md5", "content-digest", "idempotency-key")


class Target(NamedTuple):
    upstream: Upstream
    url: str
    proxy: str | None


class Forwarder(NamedTuple):
    session: ClientSession
    recording: Recording
    mender: Mender | None
    metrics: Metrics


class Relayed(web.StreamResponse):
    """An upstream's answer. The server adds some headers of its own, which are taken off again."""

    def __init__(self, answer: ClientResponse) -> None:
        super().__init__(status=answer.status, reason=answer.reason, headers=end_to_end(answer.headers))
        self.lacks = [name for name in ("Server", "Content-Type") if name not in answer.headers]


def refusal(status: int, message: str) -> web.Response:
    """In the shape that the providers' SDKs show to their users."""
    error = {"type": "gateway_error", "code": status, "message": f"toolwitness gateway: {message}"}
    return web.json_response({"type": "error", "error": error}, status=status)


def unreachable(request: web.BaseRequest, url: str, error: Exception) -> web.Response:
    credentials = Credentials()
    credentials.note_request(url, request.headers.items())
    return refusal(502, credentials.hide_in_error(f"the upstream gave no answer ({type(error).__name__}: {error})."))


class Forwarding:
    """One request of a client's."""

    def __init__(self, forwarder: Forwarder, request: web.Request, target: Target) -> None:
        self._forwarder, self._request, self._target = forwarder, request, target
        self._time = time.time()
        self._attempts: list[Sent] = []
        self._answer: ClientResponse | None = None

    async def run(self) -> web.StreamResponse:
        """If the client leaves, this is cancelled, which ends the upstream's call."""
        request = self._request
        try:
            if request.method == "POST" and is_model_call(self._target.url):
                answer, start = await self._call_model()
            else:
                body = request.content if request.body_exists else None
                answer, start = await self._open(end_to_end(request.headers), body), b""
            return await self._relay(answer, start)
        except UPSTREAM_FAILURES as error:
            self._note_failure(error)
            return unreachable(request, self._target.url, error)
        finally:
            if self._answer:
                self._answer.release()  # which closes a connection whose answer is not over
            if self._attempts:
                self._forwarder.recording.add(self._attempts)

    async def _call_model(self) -> tuple[ClientResponse, bytes]:
        """The answer for the client, and what has been read of it."""
        request, (_, recording, mender, metrics) = self._request, self._forwarder
        body = await _read(request.content, MAX_EVENT_BYTES)
        if not request.content.at_eof():
            self._attempts.append(Sent(self._new_call(request.headers, None)))
            return await self._open(end_to_end(request.headers), _chained(body, request.content)), b""
        own, mended = self._new_call(request.headers, body), None
        if mender and mender.knows_any:
            mended = await self._safely(lambda: mender.before_sending(own, recording.conversation_of(own)))
        answer, start = await self._send(own, mended)
        refused = self._attempts[-1].call
        if (
            mender
            and refused.is_whole
            and (mended := await self._safely(lambda: mender.after_refusal(refused, mended)))
        ):
            conversation = await self._safely(lambda: recording.place_refused(refused).result())
            answer.release()
            answer, start = await self._send(own, mended)
            if not answer.ok:  # if the copy shows a further fault, the client's next try is mended for both
                again = self._attempts[-1].call
                mended = await self._safely(lambda: mender.after_refusal(again, mended) if again.is_whole else None)
            if mended and conversation:
                mender.remember(conversation, mended)
        metrics.mended.inc(answer.ok and self._attempts[-1].mended is not None)
        return answer, start

    def _new_call(self, headers: CIMultiDictProxy[str], body: bytes | None) -> WireCall:
        return WireCall(new_id(), self._time, self._target.upstream, self._target.url, headers, body)

    async def _send(self, own: WireCall, mended: Mended | None) -> tuple[ClientResponse, bytes]:
        """A refusal's words are read first, since a client may leave as soon as it has the status."""
        headers, call = self._request.headers, own
        if mended:
            headers = CIMultiDictProxy(
                CIMultiDict(pair for pair in headers.items() if pair[0].lower() not in _OF_THE_BODY)
            )
            call = self._new_call(headers, mended.body)
            call.instead_of = own
        self._attempts.append(Sent(call, mended))
        answer, start = await self._open(end_to_end(headers), call.body), b""
        if not answer.ok:
            with suppress(*UPSTREAM_FAILURES):  # which is raised again when the rest is relayed
                call.receive(start := await _read(answer.content, _LONGEST_REFUSAL))
                call.is_whole = answer.content.at_eof()
        return answer, start

    async def _open(self, headers: CIMultiDict[str], body: object) -> ClientResponse:
        url, proxy = URL(self._target.url, encoded=True), self._target.proxy
        self._answer = answer = await self._forwarder.session.request(
            self._request.method, url, headers=headers, data=body, proxy=proxy, allow_redirects=False
        )
        for call, _ in self._attempts[-1:]:
            call.status, call.answer_headers = answer.status, answer.headers
        return answer

    async def _relay(self, answer: ClientResponse, piece: bytes) -> web.StreamResponse:
        request, response = self._request, Relayed(answer)
        call = self._attempts[-1].call if self._attempts else None
        with suppress(ConnectionError):  # the client has left
            await response.prepare(request)
            while True:
                if piece:
                    await response.write(piece)
                try:
                    piece = await answer.content.readany()
                except UPSTREAM_FAILURES as error:
                    self._note_failure(error)
                    if request.transport:
                        request.transport.close()  # with no last chunk, so that it breaks for the client too
                    break
                if call:
                    call.receive(piece)
                    call.is_whole = answer.content.at_eof()
                if not piece:
                    break
        return response

    async def _safely(self, work: Callable[[], T]) -> T | None:
        try:
            return await asyncio.to_thread(work)
        except Exception as error:
            self._forwarder.recording.report_bug("Mending", error)
            return None

    def _note_failure(self, error: Exception) -> None:
        for call, _ in self._attempts[-1:]:
            call.error = error


async def _read(stream: StreamReader, limit: int) -> bytes:
    """All of it, or a little more than the limit."""
    pieces, size = [], 0
    while size <= limit and (piece := await stream.readany()):
        pieces.append(piece)
        size += len(piece)
    return b"".join(pieces)


async def _chained(start: bytes, rest: StreamReader) -> AsyncIterator[bytes]:
    yield start
    async for piece in rest.iter_any():
        yield piece
