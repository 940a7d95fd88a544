"""What spans and log records have in common."""

from typing import Any

from toolwitness.dialects.fields import Json, decoded, identifier, mapping, objects, word
from toolwitness.readers.otlp.attributes import Attributes, plain, plain_pairs
from toolwitness.readers.otlp.exports import Item

DETAILS = "gen_ai.client.inference.operation.details"

_ERROR = 2  # a span's status code
_CAPTURE = (
    "The telemetry has no content. In the agent's environment, set "
    "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY and "
    "OTEL_SEMCONV_STABILITY_OPT_IN=gen_ai_latest_experimental; for OpenLLMetry, TRACELOOP_TRACE_CONTENT=true; "
    "for OpenInference, unset OPENINFERENCE_HIDE_*."
)
_UPLOADED = (
    "The messages were uploaded elsewhere, and the telemetry only refers to them. Set "
    "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY in the agent's environment."
)


class Observation:
    def __init__(self, item: Item) -> None:
        self.body = body = item.body
        values = plain_pairs(body.get("attributes"))
        self.events: list[tuple[str, Any]] = []  # a span's own: the name and the content of each
        for _, event in objects(body.get("events")):
            name, own = word(event.get("name")), plain_pairs(event.get("attributes"))
            if name in (DETAILS, "exception", "gen_ai.content.prompt", "gen_ai.content.completion"):
                values = own | values
            else:
                self.events.append((name, own.get("gen_ai.event.content", own)))
        self.name = word(body.get("name") or body.get("eventName") or values.get("event.name"))
        self.content = plain(body.get("body"))
        if self.name == DETAILS:
            values = mapping(decoded(self.content)) | values
        self.attributes = Attributes(values)
        self.dropped = bool(body.get("droppedAttributesCount")) or (
            bool(body.get("droppedEventsCount")) and any(name.startswith("gen_ai.") for name, _ in self.events)
        )

    @property
    def error(self) -> str | None:
        """The error's type and its words, if it failed."""
        status: Json = mapping(self.body.get("status"))
        kind = self.attributes.name("error.type")
        if status.get("code") != _ERROR and not kind and not self.name.endswith("operation.exception"):
            return None
        kind = kind or self.attributes.name("exception.type")
        said = self.attributes.name("exception.message", "error.message") or identifier(status.get("message"))
        return ": ".join(filter(None, (kind, said))) or "The span's status is an error."

    @property
    def capture_remedy(self) -> str:
        return _UPLOADED if "gen_ai.input.messages_ref" in self.attributes.values else _CAPTURE
