"""From spans and log records to records."""

import re
from collections.abc import Iterable, Iterator
from hashlib import sha256
from typing import Any

from pydantic import ValidationError

from toolwitness.dialects.fields import Json, mapping, word
from toolwitness.events.bounds import shorten_names
from toolwitness.events.models import EVENT_MODELS
from toolwitness.events.record import MAX_EVENT_BYTES, ReadError, Record, SpanPlace
from toolwitness.events.times import LATEST, Micros, to_datetime
from toolwitness.events.values import canonical, digest_of
from toolwitness.readers.otlp.attributes import Attributes, plain_pairs
from toolwitness.readers.otlp.exports import SPANS, ExportTooLargeError, Item
from toolwitness.readers.otlp.histories import SpanMessages
from toolwitness.readers.otlp.messages import CHOICE, EVENT_ROLES, event_message
from toolwitness.readers.otlp.model_calls import is_model_call, model_call
from toolwitness.readers.otlp.observations import DETAILS, Observation
from toolwitness.readers.otlp.tool_calls import is_tool_call, tool_call
from toolwitness.readers.validation import as_name

MAX_ITEMS = 200_000
MAX_SPLIT_BYTES = 128 * 2**20  # each original repeats its resource, so a small export can make many large ones

_CONVERSATIONS = (
    "gen_ai.conversation.id",
    "session.id",
    *(f"traceloop.association.properties.{name}_id" for name in ("conversation", "thread", "session")),
)
_AGENTS = ("gen_ai.agent.name", "agent.name")
_TIMES = ("startTimeUnixNano", "timeUnixNano", "observedTimeUnixNano", "endTimeUnixNano")
_IDS = re.compile(r"(?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16}")
_EVALUATION = "gen_ai.evaluation.result"
_VERDICTS = dict.fromkeys(("pass", "passed", "correct"), "passed") | dict.fromkeys(
    ("fail", "failed", "incorrect"), "blocked"
)
_ONE_BY_ONE = (
    "Each message came as a log record of its own, so no history can be shown to be whole. In the agent's "
    "environment, set OTEL_SEMCONV_STABILITY_OPT_IN=gen_ai_latest_experimental and "
    "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY."
)


class ExportReader:
    """The records of one export, with a count of what did not become one."""

    def __init__(self) -> None:
        self.skipped = 0  # neither a model call nor a tool call
        self.oversize = 0

    def records(self, items: Iterable[Item], source: str, now: Micros) -> Iterator[Record]:
        size = 0
        for number, item in enumerate(items):
            if number == MAX_ITEMS:
                raise ExportTooLargeError(f"it holds more than {MAX_ITEMS:,} spans or log records")
            record = read_item(item, source, now)
            if record and (size := size + len(record.original)) > MAX_SPLIT_BYTES:
                raise ExportTooLargeError(f"its spans, each with its resource, exceed {MAX_SPLIT_BYTES // 2**20} MiB")
            if record is None:
                self.skipped += 1
            elif len(record.original) > MAX_EVENT_BYTES:
                self.oversize += 1
            else:
                yield record


def read_item(item: Item, source: str, now: Micros, original: bytes | None = None) -> Record | None:
    """None if it says nothing of what an agent did. What cannot be judged comes back with a problem."""
    seen, body, is_span = Observation(item), item.body, item.signal is SPANS
    trace_id, span_id = word(body.get("traceId")), word(body.get("spanId"))
    span = f"{trace_id}-{span_id}"
    described = _span_events(seen, span) if is_span else _log_events(seen, span_id)
    if not described:
        return None
    original = original or canonical(item.alone())
    digest, attributes = sha256(original).digest(), seen.attributes
    resource = Attributes(plain_pairs(mapping(item.by_resource.get("resource")).get("attributes")))
    traced = _IDS.fullmatch(span) is not None
    name = span if is_span and traced else f"{span if traced else item.signal.form}-{digest_of(body)}"
    named = attributes.name(*_CONVERSATIONS) or resource.name(*_CONVERSATIONS)
    conversation = as_name(named) or (trace_id if traced else name)
    time = _time(body) or now
    record = Record(original, digest, item.signal.form, conversation, name, "unreadable", time, source)
    # A Collector or Tempo may add to the resource, reorder attributes or round a time: it is still the same span.
    record.fingerprint = hash((tuple(sorted(map(_hashable, attributes.values.items()))), seen.name))
    if traced:
        record.place = SpanPlace(trace_id, span_id, word(body.get("parentSpanId")), bool(as_name(named)))
    elif is_span:
        record.problem = ReadError("unreadable_event", "a span needs a `traceId` of 32 hex digits and a `spanId` of 16")
        return record
    # Often only some spans of a run name their agent, so the thread, in which calls meet results, is the service.
    service = resource.name("service.name") or "unknown_service"
    common = {
        "id": name,
        "time": to_datetime(time),
        "conversation": conversation,
        "agent": attributes.name(*_AGENTS) or service,
        "thread": service,
        "trace_id": trace_id or None,
        "span_id": span_id or None,
    }
    try:
        record.events = tuple(
            EVENT_MODELS[fields["type"]].__pydantic_validator__.validate_python(common | fields | {"seq": seq})
            for seq, fields in enumerate(described)
        )
    except ValidationError as error:
        record.problem = ReadError("unreadable_event", f"its `{error.errors()[0]['loc'][0]}` is missing or malformed")
    else:
        for event in record.events:
            shorten_names(event)
        record.type, record.span, record.remedy = record.events[0].type, span if traced else name, attributes.remedy
    return record


def _span_events(seen: Observation, span: str) -> list[Json]:
    if is_tool_call(seen.attributes):
        return tool_call(seen, span)
    # The count limit can take the very attribute that says what kind of span it is.
    flattened = seen.dropped and any(
        key.startswith(("llm.input_m", "gen_ai.prompt.")) for key in seen.attributes.values
    )
    return [model_call(seen)] if flattened or is_model_call(seen.attributes) else []


def _log_events(seen: Observation, span_id: str) -> list[Json]:
    attributes = seen.attributes
    if seen.name in EVENT_ROLES or seen.name == CHOICE:
        attributes.lacks(_ONE_BY_ONE)
        messages = SpanMessages([event_message(seen.name, seen.content)], attributes, lossy=True)
        return [{"type": "history.snapshot", "dialect": "otel", "messages": messages.messages, "partial": True}]
    if seen.name == _EVALUATION:
        return [_evaluation(attributes, span_id)]
    is_call = (
        seen.name in (DETAILS, "gen_ai.client.operation.exception") or "gen_ai.input.messages" in attributes.values
    )
    other = attributes.name("gen_ai.operation.name") and not is_model_call(attributes)
    return [model_call(seen)] if is_call and not other else []


def _evaluation(attributes: Attributes, span_id: str) -> Json:
    """A score alone is no verdict: only its evaluator knows the threshold."""
    label, error = attributes.name("gen_ai.evaluation.score.label"), attributes.name("error.type")
    verdict = None if error else _VERDICTS.get((label or "").lower())
    return {
        "type": "check.result",
        "name": attributes.name("gen_ai.evaluation.name"),
        "subject": attributes.name("gen_ai.response.id") or span_id or "response",
        "verdict": verdict or "unobservable",
        "reason": "evaluation_failed" if error else as_name(label) or "score_only",
        "detail": attributes.indexed("gen_ai.evaluation."),
    }


def _time(body: Json) -> Micros | None:
    """A span's start: that is when a request was sent, and tools can begin before its stream has ended."""
    for key in _TIMES:
        digits = word(body.get(key))
        if digits.isdecimal() and len(digits) < 20 and (time := int(digits) // 1000) < LATEST:
            return time
    return None


def _hashable(attribute: tuple[str, Any]) -> tuple[str, int]:
    key, value = attribute
    return key, hash(value if isinstance(value, str) else canonical(value))
