"""Passes a WebSocket on. Over one, the Responses API takes a request in a message, and streams its answer in others."""

import asyncio
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress

from aiohttp import ClientWebSocketResponse, WSMsgType, WSServerHandshakeError, web
from multidict import CIMultiDictProxy
from yarl import URL

from toolwitness.dialects.fields import decoded, mapping
from toolwitness.gateway.calls import WireCall
from toolwitness.gateway.forwarding import UPSTREAM_FAILURES, Forwarder, Target, refusal, unreachable
from toolwitness.gateway.headers import end_to_end
from toolwitness.gateway.recording import Recording, Sent
from toolwitness.gateway.upstreams import is_model_call
from toolwitness.recorder.reporter import new_id

_LONGEST_MESSAGE = 128 * 2**20  # bytes
_ENDINGS = ("response.completed", "response.incomplete", "response.failed", "response.done", "error")
_UNSENDABLE_CODES = (0, 1005, 1006, 1015)
_GOING_AWAY = 1001
_UPGRADE_REQUIRED = 426  # the one status at which Codex goes on over HTTP

Socket = web.WebSocketResponse | ClientWebSocketResponse[bool]


class _Responses:
    """The calls on one socket, which are answered in turn."""

    def __init__(self, recording: Recording, request: web.Request, target: Target) -> None:
        self._recording, self._headers, self._target = recording, request.headers, target
        self._open = deque[WireCall | None]()  # None for one that only warms the connection up

    @property
    def is_idle(self) -> bool:
        return not self._open

    def asked(self, text: str) -> None:
        if (request := mapping(decoded(text))).get("type") == "response.create":
            call = WireCall(
                new_id(), time.time(), self._target.upstream, self._target.url, self._headers, text.encode()
            )
            self._open.append(None if request.get("generate") is False else call)

    def answered(self, text: str) -> None:
        if not self._open:
            return
        event, call = mapping(decoded(text)), self._open[0]
        status = event.get("status") if event.get("type") == "error" else None
        if call and type(status) is int and 400 <= status < 600 and not call.received:
            call.status = status
            call.receive(text.encode())
        elif call:
            call.status = 200
            call.receive(b"data: %b\n\n" % text.encode().replace(b"\n", b" "))
        if event.get("type") in _ENDINGS and self._open.popleft() and call:
            call.is_whole = True
            self._recording.add([Sent(call)])

    def end(self, *, by_upstream: bool) -> None:
        for call in filter(None, self._open):
            call.error = ConnectionError("the upstream closed the socket") if by_upstream else None
            self._recording.add([Sent(call)])


async def relay_socket(
    forwarder: Forwarder, request: web.Request, target: Target, stopping: asyncio.Event
) -> web.StreamResponse:
    if forwarder.mender and is_model_call(target.url) and request.headers.get("originator", "").startswith("codex"):
        return refusal(_UPGRADE_REQUIRED, "only a whole history can be mended, so send this over HTTP.")
    offered = [each.strip() for each in request.headers.get("sec-websocket-protocol", "").split(",") if each.strip()]
    try:
        upstream = await forwarder.session.ws_connect(
            URL(target.url, encoded=True),
            headers=end_to_end(request.headers, "sec-websocket-"),
            protocols=offered,
            proxy=target.proxy,
            max_msg_size=_LONGEST_MESSAGE,
        )
    except WSServerHandshakeError as error:
        return refusal(error.status if error.status >= 400 else 502, "the upstream did not open a WebSocket.")
    except UPSTREAM_FAILURES as error:
        return unreachable(request, target.url, error)
    client = web.WebSocketResponse(
        protocols=[upstream.protocol] if upstream.protocol else (), max_msg_size=_LONGEST_MESSAGE, compress=False
    )
    client.headers.extend(end_to_end(_handshake_headers(upstream), "sec-websocket-", "content-"))
    calls = _Responses(forwarder.recording, request, target)

    def noting(note: Callable[[str], None]) -> Callable[[str], None]:
        def safely(text: str) -> None:
            try:
                note(text)
            except Exception as error:
                forwarder.recording.report_bug("Recording", error)

        return safely if is_model_call(target.url) else lambda text: None

    async def until_idle() -> None:
        await stopping.wait()
        while not calls.is_idle:
            await asyncio.sleep(0.1)

    async with upstream:
        await client.prepare(request)
        pumps = (
            _pump(upstream, client, noting(calls.answered)),
            _pump(client, upstream, noting(calls.asked)),
            until_idle(),
        )
        tasks = list(map(asyncio.create_task, pumps))
        try:
            await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        finally:
            calls.end(by_upstream=tasks[0].done() and not tasks[1].done())
            for task in tasks:
                task.cancel()
        ended, other = (upstream, client) if tasks[0].done() else (client, upstream)
        await other.close(code=_GOING_AWAY if (code := ended.close_code or 0) in _UNSENDABLE_CODES else code)
    await client.close(code=_GOING_AWAY)
    return client


def _handshake_headers(upstream: ClientWebSocketResponse[bool]) -> CIMultiDictProxy[str]:
    return upstream._response.headers  # aiohttp has no other way to them, and Codex reads some


async def _pump(source: Socket, sink: Socket, note: Callable[[str], None]) -> None:
    with suppress(*UPSTREAM_FAILURES):
        async for message in source:
            if message.type is WSMsgType.TEXT:
                note(message.data)
                await sink.send_str(message.data)
            elif message.type is WSMsgType.BINARY:
                await sink.send_bytes(message.data)
