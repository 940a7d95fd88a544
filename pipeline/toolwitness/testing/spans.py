"""Copies the spans that end during a test to a file, in OTLP's JSON. OpenTelemetry's own encoder needs protobuf."""

import base64
import json
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pytest
from opentelemetry.sdk.trace import ReadableSpan, Span, SpanLimits, TracerProvider
from opentelemetry.sdk.trace.sampling import ALWAYS_ON
from opentelemetry.trace import NoOpTracer, ProxyTracer, Tracer

from toolwitness.dialects.fields import Json
from toolwitness.readers.otlp.exports import json_double


@contextmanager
def capturing_spans(path: Path) -> Iterator[None]:
    """It patches the SDK, and sets no global provider.

    A process can set that only once, so setting it here would shut out the agent's own and outlast the test. Adding a
    processor to it would miss the providers that are not global, and a processor cannot be removed.
    """
    end, own_tracer, lock = Span.end, vars(ProxyTracer)["_tracer"].fget, threading.Lock()
    # A long history takes more attributes than the 128 that a provider keeps by default.
    limits = SpanLimits(max_span_attributes=SpanLimits.UNSET, max_events=SpanLimits.UNSET)
    fallback = TracerProvider(ALWAYS_ON, span_limits=limits, shutdown_on_exit=False)

    def end_and_copy(span: Span, *args: Any, **kwargs: Any) -> None:
        was_open = span.end_time is None
        end(span, *args, **kwargs)
        if was_open:
            with lock, path.open("a", encoding="utf-8") as file:
                file.write(json.dumps(_export(span)) + "\n")

    def tracer_or_fallback(proxy: ProxyTracer) -> Tracer:
        """A proxy is the tracer that code gets while there is no global provider."""
        tracer: Tracer = own_tracer(proxy)
        if isinstance(tracer, NoOpTracer):
            return fallback.get_tracer(proxy._instrumenting_module_name, proxy._instrumenting_library_version)
        return tracer

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Span, "end", end_and_copy)
        patch.setattr(ProxyTracer, "_tracer", property(tracer_or_fallback))
        yield


def _export(span: ReadableSpan) -> Json:
    events = [
        {"name": event.name, "timeUnixNano": str(event.timestamp), "attributes": _pairs(event.attributes)}
        for event in span.events
    ]
    body = {
        "traceId": span.context and f"{span.context.trace_id:032x}",
        "spanId": span.context and f"{span.context.span_id:016x}",
        "parentSpanId": span.parent and f"{span.parent.span_id:016x}",
        "name": span.name,
        "kind": f"SPAN_KIND_{span.kind.name}",
        "startTimeUnixNano": str(span.start_time),
        "endTimeUnixNano": str(span.end_time),
        "attributes": _pairs(span.attributes),
        "droppedAttributesCount": span.dropped_attributes,
        "events": events,
        "droppedEventsCount": span.dropped_events,
        "status": {"code": span.status.status_code.value, "message": span.status.description},
    }
    scope = span.instrumentation_scope
    by_scope = {"scope": scope and {"name": scope.name, "version": scope.version}, "spans": [body]}
    return {"resourceSpans": [{"resource": {"attributes": _pairs(span.resource.attributes)}, "scopeSpans": [by_scope]}]}


def _pairs(attributes: Mapping[str, Any] | None) -> list[Json]:
    return [{"key": key, "value": _any_value(value)} for key, value in (attributes or {}).items()]


def _any_value(value: Any) -> Json:
    match value:
        case str():
            return {"stringValue": value}
        case bool():
            return {"boolValue": value}
        case int():
            return {"intValue": str(int(value))}
        case float():
            return {"doubleValue": json_double(value)}
        case bytes():
            return {"bytesValue": base64.b64encode(value).decode()}
        case Mapping():
            return {"kvlistValue": {"values": _pairs(value)}}
        case Sequence():
            return {"arrayValue": {"values": [_any_value(each) for each in value]}}
    return {}
