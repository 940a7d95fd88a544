"""An agent's telemetry, sent by OpenTelemetry's own SDK and gRPC exporters."""

import json

from opentelemetry.exporter.otlp.proto.grpc.log_exporter import OTLPLogExporter
from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import InMemoryLogRecordExporter, SimpleLogRecordProcessor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from tests.readers.otlp import spans as s

# The call `b` has no result, and the conversation goes on.
HISTORY = [s.ASK, s.calls("a"), s.answer("a"), s.calls("b"), s.ASK]
PAIRINGS = ["missing_result", "paired"]


def model_call(conversation):
    own = {"gen_ai.operation.name": "chat", "gen_ai.conversation.id": conversation}
    return own | {"gen_ai.input.messages": json.dumps(HISTORY)}


def export_span(address, conversation, padding="", **options):
    made, provider = InMemorySpanExporter(), TracerProvider(shutdown_on_exit=False)
    provider.add_span_processor(SimpleSpanProcessor(made))
    provider.get_tracer("test").start_span("chat", attributes=model_call(conversation) | {"padding": padding}).end()
    return send(OTLPSpanExporter, address, made.get_finished_spans(), **options)


def export_log(address, conversation, **options):
    made, provider = InMemoryLogRecordExporter(), LoggerProvider(shutdown_on_exit=False)
    provider.add_log_record_processor(SimpleLogRecordProcessor(made))
    name = "gen_ai.client.inference.operation.details"
    provider.get_logger("test").emit(event_name=name, attributes=model_call(conversation))
    return send(OTLPLogExporter, address, made.get_finished_logs(), **options)


def send(kind, address, telemetry, **options):
    """Whether the exporter reports success."""
    exporter = kind(endpoint=f"http://{address}", timeout=60, **options)
    try:
        return exporter.export(telemetry).name == "SUCCESS"
    finally:
        exporter.shutdown()
