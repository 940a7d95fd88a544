"""From one original to its record."""

from contextlib import suppress
from hashlib import sha256
from typing import Any

from toolwitness.events.bounds import config_excess, shorten_names
from toolwitness.events.models import MAX_NAME_CHARS, Event
from toolwitness.events.record import MAX_EVENT_BYTES, SMALLEST_SPLIT, ReadError, Record
from toolwitness.events.times import Micros, to_datetime, to_micros
from toolwitness.events.values import canonical, digest_of
from toolwitness.history.reading.raw_messages import SMALLEST_CUT, cut, fingerprint_of
from toolwitness.readers.forms import (
    ENVELOPE,
    EVENT,
    FORMS,
    LOG,
    MESSAGE_LINES,
    SPAN,
    UNKNOWN,
    Form,
    recognise,
    resembles_event,
)
from toolwitness.readers.logs.lines import LOG_FORMS, revive_line
from toolwitness.readers.otlp.exports import ExportError, items_of
from toolwitness.readers.otlp.records import read_item
from toolwitness.readers.parsing import Unparsed, parse
from toolwitness.readers.validation import as_name, as_time, respell_keys, validate, validate_exact

_TEXT_FIELDS = {"tool.call": "arguments", "tool.result": "content"}
_TOO_LARGE = Unparsed(f"larger than the limit of {MAX_EVENT_BYTES // 2**20} MiB", None)


def read_record(original: bytes, source: str, now: Micros) -> Record:
    """Read one line or message. What cannot be judged comes back with an error; nothing is raised."""
    if record := _read_cut(original, source):
        return record
    value = parse(original) if len(original) <= MAX_EVENT_BYTES else _TOO_LARGE
    if record := _read_exact(original, value, source):
        return record
    if type(value) is Unparsed:
        form = EVENT if resembles_event(value.salvage) else UNKNOWN
    else:
        form = recognise(value) or UNKNOWN
    return _read_as(form, original, [value] if form is MESSAGE_LINES else value, source, now)


def read_event(original: bytes, source: str) -> Record | None:
    """Only an event that is spelled exactly as the format has it."""
    return _read_cut(original, source) or _read_exact(original, parse(original), source)


def read_form(original: bytes, form: str, source: str, now: Micros) -> Record:
    """Read an original whose form is already known."""
    known = FORMS.get(form, UNKNOWN)
    if known is EVENT and len(original) <= MAX_EVENT_BYTES and (record := read_event(original, source)):
        return record
    value = known.parse(original) if len(original) <= MAX_EVENT_BYTES else _TOO_LARGE
    return _read_as(known, original, value, source, now)


def revive(
    original: bytes, *, form: str, conversation: str, id: str, time: Micros, source: str, digest: bytes | None = None
) -> Record:
    """The record as it was first read, from what the store kept of it. It stays filed where it was.

    A `digest` that is given is trusted, which spares a long history another hashing.
    """
    if form in LOG_FORMS:
        record = revive_line(original, form, conversation, id, time, source)
    else:
        known = _read_cut(original, source, digest) if digest and form == EVENT.name else None
        record = known or read_form(original, form, source, time)
    record.digest = digest or record.digest
    # A name may derive from credentials that have been masked since, and format 7 rounded ids of over 64 bits.
    for event in record.events:
        event.id = id if event.id == record.id else event.id
    record.file_under(conversation)
    record.form, record.id, record.time = form, id, time
    return record


def _read_exact(original: bytes, value: Any, source: str) -> Record | None:
    if not (exact := validate_exact(value)):
        return None
    record = _judgeable(original, value, EVENT, exact, source)
    if len(original) < SMALLEST_SPLIT and (field := _TEXT_FIELDS.get(record.type)):
        # U+FFFD may stand for half a surrogate pair, which ClickHouse cannot parse.
        record.is_plain = type(text := value.get(field)) is str and "\ufffd" not in text
    return record


def _read_cut(original: bytes, source: str, digest: bytes | None = None) -> Record | None:
    """An exactly spelled event with a long history, of which only the messages not seen before are parsed."""
    if not SMALLEST_CUT <= len(original) <= MAX_EVENT_BYTES or (text := cut(original)) is None:
        return None
    value = parse(text.rest)
    if not (exact := validate_exact(value)):
        return None
    event, key = exact[0], text.path[-1]
    in_request = event.type == "model.call" and len(text.path) == 2
    in_snapshot = event.type == "history.snapshot" and text.path == ("messages",)
    if not (in_request or in_snapshot) or not (messages := text.complete(value)):
        return None
    if event.type == "model.call":
        event.request[key] = messages  # the same object as in `value`
    else:
        event.__dict__[key] = value[key] = messages
    record = _judgeable(original, value, EVENT, exact, source, digest)
    record.layout = text.layout
    return record


def _read_as(form: Form, original: bytes, value: Any, source: str, now: Micros) -> Record:
    if type(value) is Unparsed:
        error = ReadError("unreadable_event", value.cause)
        return _unreadable(original, value.salvage, form, error, source, now, fingerprint=hash(original))
    if form is SPAN or form is LOG:
        with suppress(ExportError):
            if (item := next(items_of(value), None)) and (record := read_item(item, source, now, original)):
                return record
    fields = form.fields(value)
    if form.prefix and not isinstance(fields, ReadError):
        name = f"{form.prefix}-{digest_of(value)}"
        fields = {"id": name, "conversation": name, "time": to_datetime(now)} | fields
    outcome = fields if isinstance(fields, ReadError) else validate(fields)
    if isinstance(outcome, ReadError):
        return _unreadable(original, value, form, outcome, source, now, fingerprint=hash(canonical(value)))
    return _judgeable(original, value, form, outcome, source)


def _judgeable(
    original: bytes, value: Any, form: Form, timed: tuple[Event, Micros], source: str, digest: bytes | None = None
) -> Record:
    event, time = timed
    if event.type == "routing.config" and (limit := config_excess(event)):
        error = ReadError("unreadable_event", f"over the limit of {limit}; split the config into several")
        return _unreadable(original, value, form, error, source, time, fingerprint=hash(canonical(value)))
    if len(original) > MAX_NAME_CHARS:
        shorten_names(event)
    return Record(
        original=original,
        digest=digest or sha256(original).digest(),
        form=form.name,
        conversation=event.conversation,
        id=event.id,
        type=event.type,
        time=time,
        source=source,
        events=(event,),
        fingerprint=hash(canonical(value)) if event.type in _TEXT_FIELDS else fingerprint_of(value),
    )


def _unreadable(
    original: bytes, value: Any, form: Form, error: ReadError, source: str, now: Micros, *, fingerprint: int
) -> Record:
    digest = sha256(original).digest()
    fallback = f"unreadable-{digest.hex()[:16]}"
    own = respell_keys(value, ENVELOPE) if isinstance(value, dict) else {}
    time = now
    if "time" in own:
        with suppress(ValueError):
            time = to_micros(as_time(own["time"]))
    return Record(
        original=original,
        digest=digest,
        form=form.name,
        conversation=as_name(own.get("conversation")) or fallback,
        id=as_name(own.get("id")) or fallback,
        type=(error.reason == "unknown_event_type" and as_name(own.get("type"))) or "unreadable",
        time=time,
        source=source,
        error=error,
        fingerprint=fingerprint,
    )
