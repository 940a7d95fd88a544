"""What spans and log records have in common."""

import re
from typing import Any, Literal

from toolwitness.dialects.fields import Json, decoded, identifier, mapping, objects, word
from toolwitness.readers.otlp.attributes import Attributes, plain, plain_pairs
from toolwitness.readers.otlp.conventions import ANY, GEN_AI, OPENAI_AGENTS, convention_of
from toolwitness.readers.otlp.exports import Item

DETAILS = "gen_ai.client.inference.operation.details"

Kind = Literal["model", "tool", "agent", "step"]

_ERROR = 2  # a span's status code
_KINDS: dict[str, Kind] = {
    **dict.fromkeys(ANY.step_kinds, "step"),
    **dict.fromkeys(ANY.agent_kinds, "agent"),
    **dict.fromkeys(ANY.tool_kinds, "tool"),
    **dict.fromkeys(ANY.model_kinds, "model"),
}
_MERGED = "(merged"  # Google's ADK sums up a round's tool spans in one more
_LANGCHAIN_AGENT = re.compile(r'"lc_agent_name": ?"(?:[^"\\]|\\.){1,200}"')
_OPT_IN = " Also set OTEL_SEMCONV_STABILITY_OPT_IN=gen_ai_latest_experimental."
_UPLOADED = (
    "The messages were uploaded elsewhere, and the telemetry only refers to them. Set "
    "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY in the agent's environment."
)


class Observation:
    def __init__(self, item: Item) -> None:
        self.body = body = item.body
        scope = mapping(item.by_scope.get("scope"))
        self.scope, self.scope_version = word(scope.get("name")), word(scope.get("version"))
        self.result_words = 0  # in what is left of a tool's result, if the exporter cut it
        self.convention = convention_of(self.scope)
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
        self.attributes = Attributes(values, [content for _, content in self.events])
        self.dropped = bool(body.get("droppedAttributesCount")) or (
            bool(body.get("droppedEventsCount")) and any(name.startswith("gen_ai.") for name, _ in self.events)
        )

    @property
    def kind(self) -> Kind | None:
        """None if it is no part of an agent's run."""
        attributes = self.attributes
        if (said := attributes.name(*ANY.kind)) is None:
            # The count limit can take the very attribute that says what kind of span it is.
            flattened = self.dropped and any(key.startswith(ANY.history) for key in attributes.values)
            shown = attributes.first("gen_ai.input.messages", "gen_ai.prompt.0.role", "gen_ai.request.model")
            return "model" if flattened or shown is not None else None
        kind = _KINDS.get(said.lower())
        if (
            kind is None
            and "embed" not in said.lower()
            and attributes.first(*GEN_AI.history)
            and attributes.name(*ANY.model)
        ):
            return "model"  # by a name of its own, such as LiteLLM's `acompletion`
        if kind == "tool" and (attributes.name(*GEN_AI.tool) or "").startswith(_MERGED):
            return None
        return "step" if kind == "tool" and self.is_handoff else kind

    @property
    def is_handoff(self) -> bool:
        return self.convention is OPENAI_AGENTS and self.name.partition(" ")[0] == "handoff"

    @property
    def agent(self) -> str | None:
        if name := self.attributes.name(*ANY.agent):
            return name
        if self.kind == "agent" and (name := self.attributes.name("graph.node.id")):
            return name
        if self.kind == "agent" and self.name.endswith(".run"):
            return self.name.removesuffix(".run")
        found = _LANGCHAIN_AGENT.search(word(self.attributes.first("metadata")))
        return identifier(mapping(decoded(f"{{{found[0]}}}")).get("lc_agent_name")) if found else None

    @property
    def is_truncated(self) -> bool:
        """The instrumentation says that it left content out. This notes how to stop that."""
        if truncated := self.attributes.first(self.convention.truncated) is True:
            self.attributes.lacks(f"The instrumentation left content out. {self.convention.raise_limit}")
        return truncated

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
    def exception(self) -> str:
        """The error, or else the type of an exception that passed through the span without failing it."""
        return self.error or self.attributes.name("exception.type") or ""

    @property
    def capture_remedy(self) -> str:
        values = self.attributes.values
        if "gen_ai.input.messages_ref" in values:
            return _UPLOADED
        # Only the latest conventions have `gen_ai.provider.name`.
        is_older = self.convention is GEN_AI and "gen_ai.system" in values and "gen_ai.provider.name" not in values
        return f"The telemetry has no content. To record it, {self.convention.capture}.{_OPT_IN * is_older}"
