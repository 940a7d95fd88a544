"""The OTLP/gRPC receiver. Only a server that listens for gRPC imports this module."""

import asyncio
import os
import socket
from collections import defaultdict
from functools import partial
from http import HTTPStatus
from typing import Any, NoReturn
from urllib.parse import unquote

# gRPC's core writes to standard error by itself, past our log's format, and for each request that it cannot parse.
os.environ.setdefault("GRPC_VERBOSITY", "NONE")

import grpc
from google.rpc.error_details_pb2 import RetryInfo  # type: ignore[import-untyped]
from google.rpc.status_pb2 import Status  # type: ignore[import-untyped]

from toolwitness.readers.otlp.exports import LOGS, SPANS, Signal
from toolwitness.stream.intake import Busy
from toolwitness.stream.telemetry import Telemetry
from toolwitness.web.intake import otlp
from toolwitness.web.intake.bodies import BodyReceiver
from toolwitness.web.intake.compression import evident_compression
from toolwitness.web.intake.receivers import Receivers
from toolwitness.web.refusals import RETRY_SECONDS, Refusal, refusal_for
from toolwitness.web.server import IDLE_SECONDS, ListenError, host_and_port

_SERVICES = {
    "opentelemetry.proto.collector.trace.v1.TraceService": SPANS,
    "opentelemetry.proto.collector.logs.v1.LogsService": LOGS,
    "opentelemetry.proto.collector.metrics.v1.MetricsService": None,
}
_CODES = {code.value[0]: code for code in grpc.StatusCode}

Context = grpc.aio.ServicerContext[bytes, bytes]


class GrpcReceiver:
    def __init__(self, reserved: socket.socket, receivers: Receivers, telemetry: Telemetry) -> None:
        """gRPC cannot take over a socket, so `reserved` only holds the port until `start`."""
        self.address = host_and_port(*reserved.getsockname()[:2])
        self._reserved = reserved
        self._receivers = receivers
        self._telemetry = telemetry
        self._arriving = defaultdict[BodyReceiver, asyncio.Semaphore](
            lambda: asyncio.Semaphore(receivers.limits.arriving_messages)
        )
        self._under_way: set[asyncio.Task[otlp.Rejected]] = set()

    async def start(self) -> None:
        options = {
            "grpc.so_reuseport": 0,  # or another program on this port would silently get some of the exports
            "grpc.max_receive_message_length": self._receivers.limits.body_bytes,
            "grpc.per_message_decompression": 0,  # BodyReceiver does it, within the limits of size and memory
            "grpc.http2.bdp_probe": 0,  # or a sender could push megabytes for each call that we have yet to read
            "grpc.max_connection_idle_ms": IDLE_SECONDS * 1000,
        }
        self._server = grpc.aio.server(options=list(options.items()))
        for service, signal in _SERVICES.items():
            # On the wire a unary call is a stream of one message. As a stream, it is read only after the token is.
            export: Any = grpc.stream_unary_rpc_method_handler(partial(self._export, signal))
            self._server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(service, {"Export": export})])
        self._reserved.close()
        try:
            self._server.add_insecure_port(self.address)
        except RuntimeError:
            raise ListenError(f"Cannot listen on {self.address}. Choose another port with --grpc-port.") from None
        await self._server.start()

    async def stop(self, seconds: float) -> None:
        """Turn new calls away, and give the others this long to get their answers."""
        await self._server.stop(seconds)

    async def _export(self, signal: Signal | None, _: object, context: Context) -> bytes:
        try:
            headers = {key: str(value) for key, value in context.invocation_metadata() or ()}
            receiver = self._receivers.admit_grpc(_peer_address(context), headers)
            # gRPC cancels this handler when the sender gives up. As over HTTP, what has arrived is still stored.
            storing = asyncio.create_task(self._store(receiver, signal, [await self._message(receiver, context)]))
            self._under_way.add(storing)
            storing.add_done_callback(self._forget)
            rejected = await asyncio.shield(storing)
        except Exception as error:
            await _abort(context, refusal_for(error, self._telemetry, "a gRPC export"))
        return rejected.as_protobuf(signal)

    async def _message(self, receiver: BodyReceiver, context: Context) -> bytes:
        """gRPC hands over only whole messages, so those still arriving are limited by number and not by bytes."""
        limits = self._receivers.limits
        try:
            async with asyncio.timeout(limits.pause_seconds) as timeout, self._arriving[receiver]:
                timeout.reschedule(asyncio.get_running_loop().time() + limits.upload_seconds)
                message = await context.read()
        except TimeoutError:
            raise Busy("This export, or those ahead of it, took too long to arrive.") from None
        if not isinstance(message, bytes):
            raise Refusal(HTTPStatus.BAD_REQUEST, "The call ended without a message. Send it again.")
        return message

    async def _store(self, receiver: BodyReceiver, signal: Signal | None, chunks: list[bytes]) -> otlp.Rejected:
        take = partial(receiver.take_whole, chunks, _compression_of(chunks[0]))
        return await otlp.take_export(receiver, take, signal, binary=True)

    def _forget(self, storing: asyncio.Task[otlp.Rejected]) -> None:
        self._under_way.discard(storing)
        if not storing.cancelled():
            storing.exception()  # or asyncio would log a refusal whose sender has left


def _peer_address(context: Context) -> str:
    """gRPC writes a peer as `ipv4:127.0.0.1:5000` or `ipv6:%5B::1%5D:5000`."""
    return unquote(context.peer()).partition(":")[2].rpartition(":")[0].strip("[]")


def _compression_of(message: bytes) -> str | None:
    """gRPC does not pass on the encoding. An export begins with the byte 0x0A, and zlib's first byte ends in 8."""
    return evident_compression(message) or ("deflate" if message and message[0] & 0x0F == 8 else None)


async def _abort(context: Context, refusal: Refusal) -> NoReturn:
    code = otlp.rpc_code(refusal.status)
    status, trailers = Status(code=code, message=str(refusal)), []
    if _CODES[code] is grpc.StatusCode.UNAVAILABLE:
        retry = RetryInfo(retry_delay={"seconds": RETRY_SECONDS})
        status.details.add().Pack(retry)
        trailers.append(("google.rpc.retryinfo-bin", retry.SerializeToString()))  # where Python's exporter looks
    trailers.append(("grpc-status-details-bin", status.SerializeToString()))
    await context.abort(_CODES[code], str(refusal), tuple(trailers))
