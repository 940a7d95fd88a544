"""An export in protobuf, in the spelling of `exports.py`. Only what receives protobuf imports this module."""

import base64
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

from google.protobuf.message import DecodeError  # type: ignore[import-untyped]
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest, ExportLogsServiceResponse
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
    ExportTraceServiceResponse,
)

from toolwitness.dialects.fields import Json
from toolwitness.readers.otlp.exports import LOGS, SPANS, ExportError, ExportTooLargeError, Item, Signal, json_double

MAX_MESSAGES = 1_000_000  # two bytes on the wire can take hundreds once decoded

_FIXED_BYTES = {1: 8, 5: 4}  # by wire type
_LENGTH_DELIMITED = 2


def items_of(body: bytes, signal: Signal) -> Iterator[Item]:
    spans = signal is SPANS
    request = _decode(ExportTraceServiceRequest if spans else ExportLogsServiceRequest, body)
    for resource in request.resource_spans if spans else request.resource_logs:
        by_resource = _fields(resource, signal.scopes[0])
        for scope in resource.scope_spans if spans else resource.scope_logs:
            by_scope = _fields(scope, signal.items)
            for item in scope.spans if spans else scope.log_records:
                yield Item(signal, by_resource, by_scope, _fields(item))


def signal_of(body: bytes) -> Signal:
    """A Kafka message does not say. The two requests nest alike, but only a span begins with its two ids."""
    try:
        request = _decode(ExportTraceServiceRequest, body)
    except ExportTooLargeError:
        raise
    except ExportError:
        return LOGS
    spans = (span for resource in request.resource_spans for scope in resource.scope_spans for span in scope.spans)
    return SPANS if any(span.trace_id or span.span_id for span in spans) else LOGS


def count_metrics(body: bytes) -> int:
    request = _decode(ExportMetricsServiceRequest, body)
    return sum(len(scope.metrics) for resource in request.resource_metrics for scope in resource.scope_metrics)


def partial_success(signal: Signal, rejected: int, message: str) -> bytes:
    response: Any = ExportTraceServiceResponse() if signal is SPANS else ExportLogsServiceResponse()
    setattr(response.partial_success, "rejected_spans" if signal is SPANS else "rejected_log_records", rejected)
    response.partial_success.error_message = message
    return bytes(response.SerializeToString())


def _decode(kind: Any, body: bytes) -> Any:
    try:
        if len(body) > 2 * MAX_MESSAGES:
            _count_messages(kind.DESCRIPTOR, body)
        return kind.FromString(body)
    except (DecodeError, IndexError):
        raise ExportError(f"it is not a protobuf {kind.DESCRIPTOR.name}, or is nested too deeply") from None


def _count_messages(descriptor: Any, body: bytes) -> None:
    """Walks the wire format, since the decoder has no limit on what it allocates."""
    pending, messages, fields = [(descriptor, 0, len(body))], 0, 0
    while pending:
        descriptor, at, end = pending.pop()
        children = _children(descriptor)
        while at < end:
            tag, at = _varint(body, at)
            fields += 1
            if tag & 7 == _LENGTH_DELIMITED:
                size, at = _varint(body, at)
                if at + size > end:
                    raise DecodeError
                if child := children.get(tag >> 3):
                    messages += 1
                    if size:
                        pending.append((child, at, at + size))
                at += size
            elif tag & 7 == 0:
                at = _varint(body, at)[1]
            elif tag & 7 in _FIXED_BYTES:
                at += _FIXED_BYTES[tag & 7]
            else:
                raise DecodeError
            if messages > MAX_MESSAGES or fields > 3 * MAX_MESSAGES:
                raise ExportTooLargeError(
                    f"it holds more than {MAX_MESSAGES:,} protobuf messages or {3 * MAX_MESSAGES:,} fields"
                )


@cache
def _children(descriptor: Any) -> dict[int, Any]:
    return {field.number: field.message_type for field in descriptor.fields if field.message_type}


def _varint(body: bytes, at: int) -> tuple[int, int]:
    if (number := body[at]) < 0x80:
        return number, at + 1
    number = 0
    for place in range(10):
        number |= (body[at + place] & 0x7F) << 7 * place
        if body[at + place] < 0x80:
            return number, at + place + 1
    raise DecodeError


def _fields(message: Any, leave_out: str = "") -> Json:
    """Several times faster than protobuf's MessageToDict, which would also write ids in base64."""
    fields = {}
    for field, value in message.ListFields():
        key, spell = _spelling(field)
        if key != leave_out and ((spelled := spell(value)) or key.endswith("Value")):
            fields[key] = spelled
    return fields


def _attributes(pairs: Any) -> list[Json]:
    return [
        {"key": key, "value": {"stringValue": text}}
        if (text := pair.value.string_value) and (key := pair.key)
        else _fields(pair)
        for pair in pairs
    ]


@cache
def _spelling(field: Any) -> tuple[str, Callable[[Any], Any]]:
    key = field.json_name
    if key == "attributes":
        return key, _attributes
    if field.type == field.TYPE_MESSAGE:
        return key, (lambda messages: [_fields(each) for each in messages]) if field.is_repeated else _fields
    if field.is_repeated:
        return key, list
    if key.endswith("Id"):  # a short one is padded, as in JSON
        digits = 32 if key == "traceId" else 16
        return key, lambda raw: raw.hex().zfill(digits)
    if field.type == field.TYPE_BYTES:
        return key, lambda raw: base64.b64encode(raw).decode()
    if field.type in (field.TYPE_INT64, field.TYPE_FIXED64):
        return key, str
    return key, json_double if field.type == field.TYPE_DOUBLE else lambda value: value
