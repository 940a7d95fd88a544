"""OTLP exports, however they arrive, and their HTTP routes: `POST /v1/traces`, `/v1/logs` and `/v1/metrics`."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from functools import partial
from http import HTTPStatus
from typing import Any, BinaryIO, NamedTuple

from aiohttp import web

from toolwitness.audit.auditor import wall_clock
from toolwitness.events.record import MAX_EVENT_BYTES, Record
from toolwitness.readers.masked import MaskedExportReader
from toolwitness.readers.otlp import exports
from toolwitness.readers.otlp.exports import SPANS, ExportError, ExportTooLargeError, Signal
from toolwitness.readers.parsing import Unparsed, parse
from toolwitness.stream.intake import Oversize
from toolwitness.stream.telemetry import Telemetry
from toolwitness.web.intake.bodies import MIB, BodyReceiver, Reader
from toolwitness.web.intake.receivers import RECEIVER
from toolwitness.web.refusals import Refusal, too_large, try_later

_PROTOBUF, _JSON = "application/x-protobuf", "application/json"
# google.rpc.Code
_INVALID_ARGUMENT = 3
_RPC_CODES = {401: 16, 403: 7, 413: 8, 500: 13, 503: 14}


class Rejected(NamedTuple):
    """What makes a success partial. A message alone is a warning."""

    number: int = 0
    message: str = ""

    def as_protobuf(self, signal: Signal | None) -> bytes:
        return _protobuf().partial_success(signal, self.number, self.message) if self.message else b""

    def as_json(self, signal: Signal | None) -> dict[str, Any]:
        key = "rejectedSpans" if signal is SPANS else "rejectedLogRecords"
        return {"partialSuccess": {key: str(self.number), "errorMessage": self.message}} if self.message else {}


async def take_export(
    receiver: BodyReceiver, take: Callable[[Reader], Awaitable[list[Record]]], signal: Signal | None, *, binary: bool
) -> Rejected:
    """No signal means metrics, which are taken only so that an SDK with one endpoint has no failure to report."""
    telemetry = receiver.telemetry
    if signal is None:
        await take(partial(_drop_metrics, binary, telemetry))
        return Rejected()
    reading = MaskedExportReader(receiver.masker)

    def read(body: BinaryIO) -> Iterator[Record]:
        with _decoding():
            items = _protobuf().items_of(body.read(), signal) if binary else exports.items_of(_json(body))
            yield from reading.records(items, "otlp", wall_clock())

    try:
        records = await take(read)
    except Oversize as error:
        return Rejected(error.count + reading.oversize, str(error))
    telemetry.skipped(signal.form, reading.skipped)
    telemetry.senders.add(reading.arrivals)
    errors = [record.error.detail for record in records if record.error]
    said = [f"{len(errors):,} cannot be judged, and are kept as unreadable: {errors[0]}."] if errors else []
    if reading.oversize:
        said.append(f"{reading.oversize:,} are larger than {MAX_EVENT_BYTES // MIB} MiB each, and were not kept.")
    return Rejected(reading.oversize, " ".join(said))


async def post_export(signal: Signal | None, request: web.Request) -> web.Response:
    receiver, binary = request[RECEIVER], _is_protobuf(request)
    rejected = await take_export(receiver, partial(receiver.take, request), signal, binary=binary)
    if binary:
        return web.Response(body=rejected.as_protobuf(signal), content_type=_PROTOBUF)
    return web.json_response(rejected.as_json(signal))


async def refuse(request: web.Request, refusal: Refusal) -> web.Response:
    """As a google.rpc.Status, in the request's own encoding."""
    if refusal.status == HTTPStatus.REQUEST_TIMEOUT:  # after a 408, an exporter may drop the batch
        refusal = try_later(str(refusal))
    status, headers, code = refusal.status, refusal.headers, rpc_code(refusal.status)
    if request.content_type != _PROTOBUF:
        return web.json_response({"code": code, "message": str(refusal)}, status=status, headers=headers)
    from google.rpc.status_pb2 import Status  # type: ignore[import-untyped]

    body = Status(code=code, message=str(refusal)).SerializeToString()
    return web.Response(body=body, status=status, headers=headers, content_type=_PROTOBUF)


def rpc_code(status: HTTPStatus) -> int:
    return _RPC_CODES.get(status, _INVALID_ARGUMENT)


def _drop_metrics(binary: bool, telemetry: Telemetry, body: BinaryIO) -> list[Record]:
    with _decoding():
        count = _protobuf().count_metrics(body.read()) if binary else exports.count_metrics(_json(body))
    telemetry.skipped("metric", count)
    return []


def _is_protobuf(request: web.Request) -> bool:
    if request.content_type not in (_PROTOBUF, _JSON):
        raise Refusal(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, f"Send OTLP with the Content-Type {_PROTOBUF} or {_JSON}.")
    return request.content_type == _PROTOBUF


def _protobuf() -> Any:
    # A server that gets no protobuf never loads it.
    from toolwitness.readers.otlp import protobuf

    return protobuf


def _json(body: BinaryIO) -> Any:
    value = parse(body.read().removeprefix(b"\xef\xbb\xbf").strip() or b"{}")
    if type(value) is Unparsed:
        raise (ExportTooLargeError if value.too_many else ExportError)(f"it is {value.cause}")
    return value


@contextmanager
def _decoding() -> Iterator[None]:
    try:
        yield
    except ExportTooLargeError as error:
        raise too_large(f"The export is too large: {error}. Lower the exporter's batch size.") from None
    except ExportError as error:
        message = f"The body is not an OTLP export: {error}. Check the exporter's protocol and the Content-Type."
        raise Refusal(HTTPStatus.BAD_REQUEST, message) from None
