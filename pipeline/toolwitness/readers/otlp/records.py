"""From spans and log records to records."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from hashlib import sha256
from typing import Any, NamedTuple

from msgspec.structs import replace
from pydantic import ValidationError

from toolwitness.dialects.fields import Json, mapping, word
from toolwitness.events.bounds import interned, shorten_names, shortened
from toolwitness.events.dimensions import dimensions_of
from toolwitness.events.models import EVENT_MODELS
from toolwitness.events.record import LINK, MAX_EVENT_BYTES, ReadError, Record, SpanPlace, SpanRole
from toolwitness.events.times import LATEST, Micros, to_datetime
from toolwitness.events.values import canonical, digest_of
from toolwitness.readers.otlp.attributes import Attributes, plain_pairs
from toolwitness.readers.otlp.conventions import ANY
from toolwitness.readers.otlp.exports import SPANS, ExportTooLargeError, Item
from toolwitness.readers.otlp.histories import SpanMessages
from toolwitness.readers.otlp.labels import labels_of
from toolwitness.readers.otlp.messages import CHOICE, EVENT_ROLES, event_message
from toolwitness.readers.otlp.model_calls import credentials_in_prompt, model_call, output_tools, preamble_length
from toolwitness.readers.otlp.observations import DETAILS, Kind, Observation
from toolwitness.readers.otlp.outlines import linking, noted_user, outline
from toolwitness.readers.otlp.tool_calls import tool_call
from toolwitness.readers.validation import as_name

MAX_ITEMS = 200_000
MAX_SPLIT_BYTES = 128 * 2**20  # each original repeats its resource, so a small export can make many large ones

OUTLINE = "span.outline"  # the type of the record of an agent's or a step's span

# A span's start comes first: that is when a request was sent, and tools can begin before its stream has ended.
_TIMES = ("startTimeUnixNano", "timeUnixNano", "observedTimeUnixNano", "endTimeUnixNano")
_IDS = re.compile(r"(?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16}")
_NO_SERVICE = "unknown_service"
_EVALUATION = "gen_ai.evaluation.result"
_VERDICTS = dict.fromkeys(("pass", "passed", "correct"), "passed") | dict.fromkeys(
    ("fail", "failed", "incorrect"), "blocked"
)
_ONE_BY_ONE = (
    "Each message came as a log record of its own, so no history can be shown to be whole. In the agent's "
    "environment, set OTEL_SEMCONV_STABILITY_OPT_IN=gen_ai_latest_experimental and "
    "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY."
)


class ItemSource(NamedTuple):
    """Where a span or a log record came from, and what was made of it."""

    service: str
    scope: str
    kind: str  # that of its role, or else skipped or unreadable


class ExportReader:
    """The records of one export, with a count of what did not become one."""

    def __init__(self) -> None:
        self.arrivals = Counter[ItemSource]()
        self.oversize = 0

    @property
    def skipped(self) -> int:
        """How many were no part of an agent's run."""
        return sum(count for arrival, count in self.arrivals.items() if arrival.kind == "skipped")

    def records(self, items: Iterable[Item], source: str, now: Micros) -> Iterator[Record]:
        size = 0
        for number, item in enumerate(items):
            if number == MAX_ITEMS:
                raise ExportTooLargeError(f"it holds more than {MAX_ITEMS:,} spans or log records")
            record = self._read(item, source, now)
            if record and (size := size + len(record.original)) > MAX_SPLIT_BYTES:
                raise ExportTooLargeError(f"its spans, each with its resource, exceed {MAX_SPLIT_BYTES // 2**20} MiB")
            self.arrivals[self._arrival(item, record)] += 1
            if record is None:
                continue
            if len(record.original) > MAX_EVENT_BYTES:
                self.oversize += 1
            else:
                yield record

    def _arrival(self, item: Item, record: Record | None) -> ItemSource:
        if record and record.role and not record.error:
            return ItemSource(record.role.service, "", record.role.kind)
        names = (
            _resource_of(item).name("service.name") or _NO_SERVICE,
            word(mapping(item.by_scope.get("scope")).get("name")),
        )
        service, scope = map(self._shown, names)
        return ItemSource(service, scope, "unreadable" if record and record.error else "skipped")

    def _shown(self, name: str) -> str:
        return shortened(name)

    def _read(self, item: Item, source: str, now: Micros) -> Record | None:
        return read_item(item, source, now)


def read_item(item: Item, source: str, now: Micros, original: bytes | None = None) -> Record | None:
    """None if it says nothing of what an agent did. What cannot be judged comes back with an error."""
    given, seen, body, is_span = item, Observation(item), item.body, item.signal is SPANS
    trace_id, span_id = word(body.get("traceId")), word(body.get("spanId"))
    span = f"{trace_id}-{span_id}"
    kind, attributes = seen.kind if is_span else "model", seen.attributes
    described = _span_events(seen, kind, span) if is_span else _log_events(seen, span_id)
    traced = _IDS.fullmatch(span) is not None
    if not (described or (traced and is_span)):
        return None
    resource = _resource_of(item)
    if kind is None:
        return _link(item, seen, resource, source, now)
    service = resource.name("service.name") or _NO_SERVICE
    labels = labels_of(seen, resource, has_prefixed=bool(seen.convention.labels))
    role = _role(seen, kind, service, described, span, labels)
    if not described:
        item, role = outline(item, seen, role)
        if role.error is None:  # of the release and the environment, an outline keeps what its resource says
            kept = dimensions_of(labels_of(Observation(item), resource, has_prefixed=False))
            role = replace(role, dimensions=kept._replace(user=role.dimensions.user))
    original = original or canonical(item.alone())
    named = as_name(attributes.name(*ANY.conversation) or resource.name(*ANY.conversation))
    conversation, name = _names(given, span, trace_id, named)
    # What an outline says, it says of its end.
    time = _time(body, _TIMES if described else _TIMES[::-1]) or now
    record = Record(
        original, sha256(original).digest(), item.signal.form, conversation, name, "unreadable", time, source
    )
    record.fingerprint = _fingerprint(seen, role, is_outline=not described)
    if traced:
        parent, user = word(body.get("parentSpanId")), role.dimensions.user or ""
        record.place = SpanPlace(trace_id, span_id, parent, named is not None, user)
    elif is_span:
        record.error = ReadError("unreadable_event", "a span needs a `traceId` of 32 hex digits and a `spanId` of 16")
        return record
    record.role, record.span = role, span if traced else name
    if not described:
        record.type = OUTLINE
    elif _add_events(record, described, role, labels, trace_id, span_id):
        record.type, record.remedy = record.events[0].type, attributes.remedy
    return record


def _resource_of(item: Item) -> Attributes:
    return Attributes(plain_pairs(mapping(item.by_resource.get("resource")).get("attributes")))


def _link(item: Item, seen: Observation, resource: Attributes, source: str, now: Micros) -> Record | None:
    """For a span that is no part of an agent's run, but names a conversation or a user, as a web request's may."""
    named = as_name(seen.attributes.name(*ANY.conversation))
    user = noted_user(seen) or dimensions_of(labels_of(seen, resource, has_prefixed=False)).user
    if not (named or user):
        return None
    body, original = item.body, canonical(linking(item, user).alone())
    place = SpanPlace(body["traceId"], body["spanId"], word(body.get("parentSpanId")), named is not None, user or "")
    conversation, name, time = named or place.trace, f"{place.trace}-{place.span}", _time(body, _TIMES) or now
    return Record(original, sha256(original).digest(), SPANS.form, conversation, name, LINK, time, source, place=place)


def _span_events(seen: Observation, kind: Kind | None, span: str) -> list[Json]:
    return tool_call(seen, span) if kind == "tool" else [model_call(seen)] if kind == "model" else []


def _role(seen: Observation, kind: Kind, service: str, described: list[Json], span: str, labels: Json) -> SpanRole:
    first = described[0] if described else {}
    is_model = kind == "model"
    return SpanRole(
        kind=kind,
        service=interned(service),
        scope=interned(seen.scope),
        agent=shortened(seen.agent),
        dimensions=dimensions_of(labels),
        tool=shortened(first.get("tool")),
        has_call_id=first.get("call_id", span) != span,
        result_words=seen.result_words,
        preamble=preamble_length(seen.attributes) if is_model else 0,
        output_tools=output_tools(seen.attributes) if is_model else (),
        credentials=credentials_in_prompt(seen.attributes) if is_model else (),
    )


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
    other = attributes.name("gen_ai.operation.name") and seen.kind != "model"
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


def _time(body: Json, keys: tuple[str, ...]) -> Micros | None:
    for key in keys:
        digits = word(body.get(key))
        if digits.isdecimal() and len(digits) < 20 and (time := int(digits) // 1000) < LATEST:
            return time
    return None


def _hashable(attribute: tuple[str, Any]) -> tuple[str, int]:
    key, value = attribute
    return key, hash(value if isinstance(value, str) else canonical(value))


def _add_events(
    record: Record, described: list[Json], role: SpanRole, labels: Mapping[str, str], trace_id: str, span_id: str
) -> bool:
    """Returns whether they are valid."""
    name, time, conversation, service = record.id, record.time, record.conversation, role.service
    # Often only an enclosing span names the agent. The auditor finds that, and gives each agent its thread.
    common = {
        "id": name,
        "time": to_datetime(time),
        "conversation": conversation,
        "agent": role.agent or service,
        "thread": service,
        "labels": labels or None,
        "trace_id": trace_id or None,
        "span_id": span_id or None,
    }
    try:
        record.events = tuple(
            EVENT_MODELS[fields["type"]].__pydantic_validator__.validate_python(common | fields | {"seq": seq})
            for seq, fields in enumerate(described)
        )
    except ValidationError as error:
        record.error = ReadError("unreadable_event", f"its `{error.errors()[0]['loc'][0]}` is missing or malformed")
    else:
        for event in record.events:
            shorten_names(event)
    return not record.error


def _fingerprint(seen: Observation, role: SpanRole, *, is_outline: bool) -> int:
    """A Collector or Tempo may add to the resource, reorder attributes or round a time: it is still the same span."""
    return hash(
        (role.agent if is_outline else tuple(sorted(map(_hashable, seen.attributes.values.items()))), seen.name)
    )


def _names(item: Item, span: str, trace_id: str, named: str | None) -> tuple[str, str]:
    """Its conversation and its id. Without valid ids of its own, it goes by its content."""
    if not _IDS.fullmatch(span):
        name = f"{item.signal.form}-{digest_of(item.body)}"
        return named or name, name
    return named or trace_id, span if item.signal is SPANS else f"{span}-{digest_of(item.body)}"
