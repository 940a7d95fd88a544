"""The OTLP/HTTP receiver: `POST /v1/traces`, `/v1/logs` and `/v1/metrics`."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from http import HTTPStatus
from typing import Any, BinaryIO

from aiohttp import hdrs, web

from toolwitness.audit.auditor import wall_clock
from toolwitness.events.record import MAX_EVENT_BYTES, Record
from toolwitness.readers.otlp import exports
from toolwitness.readers.otlp.exports import SPANS, ExportError, ExportTooLargeError, Signal
from toolwitness.readers.otlp.records import ExportReader
from toolwitness.readers.parsing import Unparsed, parse
from toolwitness.stream.telemetry import Telemetry
from toolwitness.web.bodies import MIB, BodyReceiver
from toolwitness.web.refusals import Refusal, too_large

TELEMETRY = web.AppKey("telemetry", Telemetry)

_PROTOBUF, _JSON = "application/x-protobuf", "application/json"
# google.rpc.Code
_INVALID_ARGUMENT = 3
_RPC_CODES = {401: 16, 403: 7, 413: 8, 500: 13, 503: 14}


async def post_export(receiver: BodyReceiver, signal: Signal, request: web.Request) -> web.Response:
    binary, reading = _is_protobuf(request), ExportReader()

    def read(body: BinaryIO) -> Iterator[Record]:
        with _decoding():
            items = _protobuf().items_of(body.read(), signal) if binary else exports.items_of(_json(body))
            yield from reading.records(items, "otlp", wall_clock())

    records = await receiver.take(request, read)
    request.app[TELEMETRY].skipped(signal.form, reading.skipped)
    problems = [record.problem.detail for record in records if record.problem]
    said = [f"{len(problems):,} cannot be judged, and are kept as unreadable: {problems[0]}."] if problems else []
    if reading.oversize:
        said.append(f"{reading.oversize:,} are larger than {MAX_EVENT_BYTES // MIB} MiB each, and were not kept.")
    return _accepted(binary, signal, len(problems) + reading.oversize, " ".join(said))


async def post_metrics(receiver: BodyReceiver, request: web.Request) -> web.Response:
    """Taken only so that an SDK with one endpoint for all signals has no failure to report."""
    binary = _is_protobuf(request)

    def read(body: BinaryIO) -> list[Record]:
        with _decoding():
            count = _protobuf().count_metrics(body.read()) if binary else exports.count_metrics(_json(body))
        request.app[TELEMETRY].skipped("metric", count)
        return []

    await receiver.take(request, read)
    return _accepted(binary, SPANS, 0, "")


async def refuse(request: web.Request, refusal: Refusal) -> web.Response:
    """As a google.rpc.Status, in the request's own encoding."""
    status: int = refusal.status
    headers: Mapping[str, str] | None = refusal.headers
    if status == HTTPStatus.REQUEST_TIMEOUT:  # after a 408, an exporter may drop the batch
        status, headers = HTTPStatus.SERVICE_UNAVAILABLE, {hdrs.RETRY_AFTER: "1"}
    code = _RPC_CODES.get(status, _INVALID_ARGUMENT)
    if request.content_type != _PROTOBUF:
        return web.json_response({"code": code, "message": str(refusal)}, status=status, headers=headers)
    from google.rpc.status_pb2 import Status  # type: ignore[import-untyped]

    body = Status(code=code, message=str(refusal)).SerializeToString()
    return web.Response(body=body, status=status, headers=headers, content_type=_PROTOBUF)


def _accepted(binary: bool, signal: Signal, rejected: int, message: str) -> web.Response:
    if not binary:
        key = "rejectedSpans" if signal is SPANS else "rejectedLogRecords"
        return web.json_response({"partialSuccess": {key: str(rejected), "errorMessage": message}} if rejected else {})
    body = _protobuf().partial_success(signal, rejected, message) if rejected else b""
    return web.Response(body=body, content_type=_PROTOBUF)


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
