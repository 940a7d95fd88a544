"""The forms that an original can take: how each is recognised, and which event it stands for."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from toolwitness.dialects import looks_like_messages
from toolwitness.events.models import BaseEvent, ModelCall
from toolwitness.events.record import ReadError
from toolwitness.events.values import excerpt
from toolwitness.readers.atif import is_trajectory, trajectory_fields
from toolwitness.readers.logs.litellm_payloads import is_payload, payload_fields
from toolwitness.readers.otlp.exports import LOGS, SPANS, is_export
from toolwitness.readers.own_outputs import own_object
from toolwitness.readers.parsing import Unparsed, parse
from toolwitness.readers.scanner import Scanner
from toolwitness.readers.validation import Fields, event_type, respell_keys

ENVELOPE = ("id", "type", "time", "conversation")

_REQUEST_MARKS = ("model", "modelId", "contents", "input", "toolConfig")
_REQUEST_HISTORIES = ("messages", "contents", "input")
# What a model is given in place of a history, or the name under which its provider holds one.
_REQUEST_INPUTS = (
    *("input", "inputs", "inputText", "prompt", "texts", "documents", "content", "instances", "requests"),
    *("previous_response_id", "previous_interaction_id", "cachedContent", "cached_content"),
    *("instructions", "system", "tools", "toolConfig", "contents"),
)
_OWN_FIELDS = tuple(name for name in BaseEvent.model_fields if name not in ("id", "v"))
_EXCHANGE_FIELDS = tuple(name for name in ModelCall.model_fields if name not in ("id", "v", "type", "partial"))
_NESTING_SEARCHED = 4


class Form(NamedTuple):
    name: str  # stored with each record, so it never changes
    fields: Callable[[Any], Fields | ReadError]
    prefix: str | None = None  # of the id and conversation that derive from its content; an event has its own
    parse: Callable[[bytes], Any] = parse


def recognise(value: Any) -> Form | None:
    """The surest signs come first, since a request can have a `conversation` and a message a `model`."""
    if isinstance(value, list):
        return MESSAGES if looks_like_messages(value) else None
    if not isinstance(value, dict) or own_object(value):
        return None
    own = respell_keys(value, (*ENVELOPE, "request", "status", "response"))
    if event_type(own.get("type")) or all(name in own for name in ENVELOPE):
        return EVENT
    if is_export(value):
        return OTLP_EXPORT
    if is_trajectory(value):
        return ATIF
    if is_payload(value):
        return LITELLM_PAYLOAD
    if "request" in own and ("status" in own or "response" in own or _has_any(own["request"], _REQUEST_HISTORIES)):
        return EXCHANGE
    return _by_its_messages(value)


def resembles_event(value: Any) -> bool:
    """For what is damaged or incomplete: it has an event's type, or all but one of the fields that every event has."""
    own = respell_keys(value, ENVELOPE) if isinstance(value, dict) else {}
    return bool(event_type(own.get("type"))) or len(own) >= len(ENVELOPE) - 1


def _has_any(value: Any, keys: Iterable[str]) -> bool:
    return isinstance(value, dict) and any(value.get(key) is not None for key in keys)


def _by_its_messages(value: Fields) -> Form | None:
    if _has_any(value, _REQUEST_MARKS) and _has_any(value, ("messages", "contents")):
        return REQUEST
    if looks_like_messages([value]):
        return MESSAGE_LINES
    # A data set's record may name its model beside a history of its own naming.
    if _has_any(value, _REQUEST_MARKS) and _gives_input(value) and _message_lists(value).keys() <= {"input"}:
        return REQUEST
    if _message_lists(value):
        return MESSAGES
    return EVENT if resembles_event(value) else None


def _gives_input(body: Fields) -> bool:
    """A request gives its model something to read. Reports and usage logs name a model too, and count its `input`."""
    return any(isinstance(body.get(key), str | list | dict) for key in _REQUEST_INPUTS)


def _message_lists(record: Fields) -> dict[str, list[Any]]:
    """The message lists nearest to the top of a record, by their paths."""
    messages = record.get("messages")
    if isinstance(messages, list) and (len(record) == 1 or not messages or looks_like_messages(messages)):
        return {"messages": messages}
    level = record
    for _ in range(_NESTING_SEARCHED):
        if found := {path: item for path, item in level.items() if type(item) is list and looks_like_messages(item)}:
            return found
        level = {
            f"{path[-80:]}.{key}": child
            for path, parent in level.items()
            if isinstance(parent, dict)
            for key, child in parent.items()
        }
    return {}


def _own_fields(record: Any, *more: str) -> Fields:
    """What a record says of itself. A list or object under one of these names is the record's own business."""
    own = respell_keys(record, (*_OWN_FIELDS, *more)) if isinstance(record, dict) else {}
    return {
        name: value
        for name, value in own.items()
        if (isinstance(value, dict) if name == "labels" else not isinstance(value, dict | list))
    }


def _partial(record: Any) -> Fields:
    """Any other value under this name, such as a data set's partial score, is the record's own business."""
    return {"partial": True} if isinstance(record, dict) and record.get("partial") is True else {}


def _request(body: Fields) -> Fields:
    own = _own_fields(body, "url", "provider", "dialect", "gateway") | _partial(body)
    return own | {"type": "model.call", "request": body}


def _exchange(record: Fields) -> Fields:
    payloads = respell_keys(record, ("request", "status", "response", "error"))
    return _own_fields(record, *_EXCHANGE_FIELDS) | _partial(record) | payloads | {"type": "model.call"}


def _snapshot(record: Any) -> Fields | ReadError:
    lists = _message_lists(record) if isinstance(record, dict) else {"": record}
    messages = next(iter(lists.values()), None)
    if any(other is not messages and other != messages for other in lists.values()):
        names = excerpt(", ".join(f"`{path}`" for path in lists))
        return ReadError(
            "unreadable_event", f"it holds several lists of messages ({names}); name the history `messages`"
        )
    return _own_fields(record, "dialect") | _partial(record) | {"type": "history.snapshot", "messages": messages}


def _partial_snapshot(messages: list[Any]) -> Fields | ReadError:
    fields = _snapshot(messages)
    return fields if isinstance(fields, ReadError) else fields | {"partial": True}


def _unknown(value: Any) -> ReadError:
    own = own_object(value)
    return ReadError(
        "unreadable_event", f"it is {own}" if own else "not an event, request, exchange or list of messages"
    )


def _parse_each(original: bytes) -> Any:
    values = [parse(text or b"") for _, text in Scanner(original).values()]
    return next((value for value in values if type(value) is Unparsed), values)


EVENT = Form("event", dict)
REQUEST = Form("request", _request, "request")
EXCHANGE = Form("exchange", _exchange, "exchange")
MESSAGES = Form("messages", _snapshot, "history")
MESSAGE_LINES = Form("message-lines", _snapshot, "history", _parse_each)
PARTIAL_LINES = Form("partial-message-lines", _partial_snapshot, "partial-history", _parse_each)
LITELLM_CONFIG = Form("litellm-config", dict, "config")  # the event derived from one; the config itself is never kept
_NOT_SPLIT = ReadError(
    "unreadable_event",
    "an OTLP export that is malformed, too large, or on the events topic; name its own topic with --otlp-topic",
)
OTLP_EXPORT = Form("otlp-export", lambda _: _NOT_SPLIT)  # a sound one becomes spans and logs, and is not kept itself
SPAN = Form(SPANS.form, lambda _: _NOT_SPLIT)
LOG = Form(LOGS.form, lambda _: _NOT_SPLIT)
LITELLM_PAYLOAD = Form("litellm-payload", payload_fields, "litellm")
LABELS = Form(
    "labels", lambda given: given | {"type": "conversation.labels"}, "labels"
)  # as `import --label` makes them
ATIF = Form("atif", trajectory_fields, "trajectory")
UNKNOWN = Form("unknown", _unknown)

FORMS = {
    form.name: form
    for form in (
        EVENT,
        REQUEST,
        EXCHANGE,
        MESSAGES,
        MESSAGE_LINES,
        PARTIAL_LINES,
        LITELLM_CONFIG,
        LITELLM_PAYLOAD,
        ATIF,
        LABELS,
        OTLP_EXPORT,
        SPAN,
        LOG,
        UNKNOWN,
    )
}
