"""Records and findings as ClickHouse rows, and back."""

from collections.abc import Iterable, Sequence
from struct import Struct
from typing import Any

import orjson

from toolwitness.audit.log import Revision
from toolwitness.events.record import Record
from toolwitness.findings.finding import Finding
from toolwitness.readers.records import revive

RECORD_COLUMNS = ("conversation", "type", "form", "agent", "id", "source", "digest", "time", "received_at", "original")
SELECT_RECORD = """conversation, id, form, source, toUnixTimestamp64Micro(time), toUnixTimestamp64Micro(received_at),
    original"""

REVISION_COLUMNS = (
    *("id", "conversation", "check", "subject", "verdict", "reason", "enforced", "resolved", "time_us"),
    *("agent", "tool", "provider", "model", "message", "action", "events", "evidence", "caused_by"),
    *("version", "policy", "judged_us", "live", "withdrawn"),
)
SELECT_FINDING = """id, conversation, `check`, subject, verdict, reason, enforced, resolved,
    toUnixTimestamp64Micro(time), agent, tool, provider, model, message, action, events, evidence, caused_by"""
SELECT_REVISION = f"{SELECT_FINDING}, version, policy, toUnixTimestamp64Micro(judged_at), live"

_DIGEST_AND_TIMES = Struct("<32sqq").pack


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + _varint(number >> 7)


class _Lengths(dict[int, bytes]):
    def __missing__(self, number: int) -> bytes:
        return self.setdefault(number, _varint(number)) if number < 1 << 14 else _varint(number)


_LENGTHS = _Lengths()


def _string(text: str) -> bytes:
    raw = text.encode()
    return _LENGTHS[len(raw)] + raw


def encode_records(records: Iterable[Record]) -> bytes:
    """RowBinary, in which an original's bytes pass untouched."""
    pieces: list[bytes] = []
    shared: dict[tuple[str, ...], bytes] = {}  # what many records of a batch have in common
    for record in records:
        common = (record.conversation, record.type, record.form, (record.events and record.events[0].agent) or "")
        name, source, original = record.id.encode(), record.source.encode(), record.original
        pieces += (
            shared.get(common) or shared.setdefault(common, b"".join(map(_string, common))),
            _LENGTHS[len(name)],
            name,
            _LENGTHS[len(source)],
            source,
            _DIGEST_AND_TIMES(record.digest, record.time, record.received),
            _LENGTHS[len(original)],
            original,
        )
    return b"".join(pieces)


def decode_record(row: Sequence[Any]) -> Record:
    """A row of SELECT_RECORD, read with its strings as bytes."""
    conversation, name, form, source, time, received, original = row
    record = revive(
        original, form=form.decode(), conversation=conversation.decode(), id=name.decode(), time=time,
        source=source.decode(),
    )  # fmt: skip
    record.received = received
    return record


def encode_revisions(revisions: Iterable[Revision]) -> bytes:
    """JSONCompactEachRow."""
    rows = [
        (
            (finding := revision.finding).id,
            finding.conversation,
            finding.check,
            finding.subject,
            finding.verdict,
            finding.reason,
            finding.enforced,
            finding.resolved,
            finding.time,
            finding.agent or "",
            finding.tool or "",
            finding.provider or "",
            finding.model or "",
            finding.message,
            finding.action,
            finding.events,
            orjson.dumps(finding.evidence).decode() if finding.evidence else "{}",
            finding.caused_by,
            revision.version,
            revision.policy,
            revision.judged_at,
            revision.live,
            revision.withdrawn,
        )
        for revision in revisions
    ]
    return orjson.dumps(rows)[1:-1]


def decode_finding(row: Sequence[Any]) -> Finding:
    """A row that starts with SELECT_FINDING."""
    values = list(row[:18])
    values[9:13] = [name or None for name in values[9:13]]
    values[15:17] = tuple(values[15]), orjson.loads(values[16])
    return Finding(*values)


def decode_revision(row: Sequence[Any]) -> Revision:
    return Revision(decode_finding(row), *row[18:])
