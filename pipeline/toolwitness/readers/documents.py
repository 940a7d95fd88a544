"""From one stream of JSON or JSON Lines to its records."""

import marshal
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from tempfile import SpooledTemporaryFile
from typing import BinaryIO

from toolwitness.events.record import MAX_EVENT_BYTES, Record
from toolwitness.events.times import Micros
from toolwitness.masking.masker import Masker
from toolwitness.readers.agent_logs import LogReader
from toolwitness.readers.errors import InputError, NothingRecognisedError, OversizeError
from toolwitness.readers.forms import (
    EVENT,
    EXCHANGE,
    MESSAGE_LINES,
    MESSAGES,
    OTLP_EXPORT,
    PARTIAL_LINES,
    REQUEST,
    UNKNOWN,
)
from toolwitness.readers.framing import frames
from toolwitness.readers.masked import MaskedExportReader, MaskedFrames, without_credentials
from toolwitness.readers.otlp.exports import ExportError, items_of
from toolwitness.readers.otlp.records import ExportReader
from toolwitness.readers.parsing import Unparsed, parse
from toolwitness.readers.records import read_event, read_form, read_record, revive
from toolwitness.readers.scanner import Frame

MAX_UNRECOGNISED = 20_000  # records before the first that is recognised

_HELD_IN_MEMORY = 2**20
_FOREIGN_LOG_RECORDS = 10
_RECORDS_AHEAD = 500
_BYTES_AHEAD = 8 * 2**20
_BY_RESEMBLANCE = tuple(form.name for form in (REQUEST, EXCHANGE, MESSAGES, MESSAGE_LINES, PARTIAL_LINES))
_FILING = ("form", "conversation", "id", "time", "source")
_LONG_LINE = 2**14


def read_stream(
    stream: BinaryIO,
    name: str,
    *,
    now: Micros,
    refuse: Callable[[InputError], None],
    events_only: bool = False,
    skipped: Callable[[int], None] | None = None,
    masker: Masker | None = None,
) -> Iterator[Record]:
    """Read a decompressed stream. The nth record, if it has no time of its own, takes `now` plus n microseconds.

    A stream in which nothing is recognised is refused and yields nothing, unless `events_only`: its sender has said
    that it holds events, so whatever it holds is kept. Otherwise `skipped` gets, at the end, the number of spans and
    log records that show no model call or tool call.
    """
    telemetry, name = MaskedExportReader(masker), masker.mask_name(name) if masker else name

    def read(refuse: Callable[[InputError], None]) -> Iterator[Record]:
        if masker and masker.rules.needs_key:
            keyed = MaskedFrames(masker)
            records = keyed.marked(_records(keyed.masked(frames(stream)), name, now, refuse, telemetry))
        else:
            records = _records(frames(stream), name, now, refuse, telemetry)
        if not masker:
            return records
        return (each if each.role else without_credentials(each, masker) for each in records)  # spans have had theirs

    return read(refuse) if events_only else _if_any_recognised(read, name, refuse, skipped, telemetry)


def line_of(record: Record) -> int:
    """The line on which a record from `read_stream` starts."""
    return int(record.source.rpartition(":")[2])


def _records(
    texts: Iterable[Frame], name: str, now: Micros, refuse: Callable[[InputError], None], telemetry: ExportReader
) -> Iterator[Record]:
    history = bytearray()  # the lines that are single messages; together they are one snapshot
    history_line, form, lost = 0, MESSAGE_LINES, False
    log, after_event = LogReader(name), False
    for line, original in texts:
        if original is None:
            lost = True
            log.lose_line()
            refuse(OversizeError(name, line))
            continue
        source = f"{name}:{line}"
        # After an event most likely comes another, and a long line is costly to search for the signs of a log.
        if (after_event or (len(original) > _LONG_LINE and not log.has_begun)) and (
            record := read_event(original, source)
        ):
            now += 1
            yield record
            continue
        if (logged := log.read(original, source, now)) is not None:
            after_event = False
            yield from logged
            continue
        record = read_record(original, source, now)
        after_event = record.form == EVENT.name
        if record.form == OTLP_EXPORT.name:
            yield from _split(record, now, telemetry)
        elif record.form != MESSAGE_LINES.name:
            # Before the first message, sound JSON of no known shape is a header, not a damaged message.
            if record.error and not lost:
                lost = (bool(history) and record.form == UNKNOWN.name) or type(parse(original)) is Unparsed
            now += 1
            yield record
        elif len(history) <= MAX_EVENT_BYTES:
            history += b"\n" + original if history else original
            history_line = history_line or line
            # A lost line leaves a hole only if messages follow it; otherwise the history just ends.
            form = PARTIAL_LINES if lost else form
    yield from log.finish(now)
    if len(history) > MAX_EVENT_BYTES:
        refuse(OversizeError(name, history_line))
    elif history:
        yield read_form(bytes(history), form.name, f"{name}:{history_line}", now)


def _split(export: Record, now: Micros, telemetry: ExportReader) -> list[Record]:
    try:
        return list(telemetry.records(items_of(parse(export.original)), export.source, now))
    except ExportError:
        return [export]


def _if_any_recognised(
    read: Callable[[Callable[[InputError], None]], Iterator[Record]],
    name: str,
    refuse: Callable[[InputError], None],
    skipped: Callable[[int], None] | None,
    telemetry: ExportReader,
) -> Iterator[Record]:
    cause: str | None = "it is empty"

    def refuse_part(error: InputError) -> None:
        nonlocal cause
        cause = None
        refuse(error)

    records = read(refuse_part)
    held = 0
    with SpooledTemporaryFile(_HELD_IN_MEMORY) as waiting:
        for record in records:
            if not _is_foreign(record):
                break
            if record.error and not held:
                cause = f"line {line_of(record)}: {record.error.detail}"
            if held == MAX_UNRECOGNISED:
                refuse(
                    NothingRecognisedError(name, f"given up after its first {held:,} records; {cause or 'none fits'}")
                )
                return
            filing = {each: getattr(record, each) for each in _FILING}
            marshal.dump((record.original, filing, record.masked, record.clear_digest), waiting)
            held += 1
        else:
            if cause and telemetry.skipped:
                cause = f"none of its {telemetry.skipped:,} spans and log records is a model call or a tool call"
            if cause:
                refuse(NothingRecognisedError(name, cause))
            return
        ahead, known, foreign = _look_ahead(record, records)
        if known is not None and held + foreign >= _FOREIGN_LOG_RECORDS and held + foreign > known:
            cause = f"{held + foreign:,} of its first {held + foreign + known:,} records are of no known form"
            refuse(NothingRecognisedError(name, f"{cause}, so it is taken for a log of an unknown format"))
            return
        waiting.seek(0)
        for _ in range(held):
            original, filing, *masking = marshal.load(waiting)
            record = revive(original, **filing)
            record.masked, record.clear_digest = masking
            yield record
    yield from ahead
    yield from records
    if skipped:
        skipped(telemetry.skipped)


def _is_foreign(record: Record) -> bool:
    """Of no known form. Many logs have an id, a type and a time, so it takes a conversation too to be an event."""
    if record.error and record.form == EVENT.name and record.error.reason == "unknown_event_type":
        return record.conversation.startswith("unreadable-")
    return record.form == UNKNOWN.name


def _look_ahead(first: Record, others: Iterator[Record]) -> tuple[list[Record], int | None, int]:
    """The next records, and how many lines among them are known and foreign.

    A few lines of an unknown log can pass for requests or messages. Nothing passes for an event, a span or a known log,
    so one of those settles the matter, and the number of known lines is then None.
    """
    ahead, known, foreign, size = [], 0, 0, 0
    for record in chain([first], others):
        ahead.append(record)
        if _is_foreign(record):
            foreign += 1
        elif record.form in _BY_RESEMBLANCE:
            known += 1 + record.original.count(b"\n") * (record.form in (MESSAGE_LINES.name, PARTIAL_LINES.name))
        else:
            return ahead, None, foreign
        if len(ahead) >= _RECORDS_AHEAD or (size := size + len(record.original)) > _BYTES_AHEAD:
            break
    return ahead, known, foreign
