"""Turns a log line and its context into a record, in the same way on import and when reloaded from the store."""

from hashlib import sha256
from typing import Any

from toolwitness.events.bounds import shorten_names
from toolwitness.events.record import ReadError, Record
from toolwitness.events.times import Micros, to_datetime
from toolwitness.events.values import canonical
from toolwitness.readers.logs import claude_code, codex
from toolwitness.readers.logs.filing import SILENT, Filing
from toolwitness.readers.parsing import parse
from toolwitness.readers.validation import validate

_READERS = {
    claude_code.BLOCKS: (claude_code.AGENT, claude_code.events),
    claude_code.RESPONSE: (claude_code.AGENT, claude_code.events),
    codex.ITEM: (codex.AGENT, codex.events),
}
LOG_FORMS = frozenset({SILENT, *_READERS})


def read_line(original: bytes, line: Any, filing: Filing, conversation: str, time: Micros, source: str) -> Record:
    record = Record(original, sha256(original).digest(), filing.form, conversation, filing.id, "log.line", time, source)
    if filing.form == SILENT or not isinstance(line, dict):
        return record
    agent, read = _READERS[filing.form]
    common = {"id": record.id, "conversation": conversation, "time": to_datetime(time), "agent": agent}
    event_fields = list(read(line, filing))
    for seq, fields in enumerate(event_fields):
        outcome = validate(common | {"thread": filing.thread or None, "seq": seq} | fields)
        if isinstance(outcome, ReadError):
            record.type, record.events, record.error = "unreadable", (), outcome
            return record
        shorten_names(outcome[0])
        record.events += (outcome[0],)
    if event_fields:
        record.type = record.events[0].type
        # A resumed session repeats lines with different metadata, such as the version. Those must not count as
        # conflicts.
        record.fingerprint = hash(canonical([fields | {"response": None} for fields in event_fields]))
    return record


def revive_line(original: bytes, form: str, conversation: str, id: str, time: Micros, source: str) -> Record:
    line = None if form == SILENT else parse(original)
    return read_line(original, line, Filing.stored_as(form, id), conversation, time, source)
