"""Records and findings as ClickHouse rows, and back."""

from collections.abc import Sequence
from typing import Any

import orjson

from toolwitness.audit.store import Revision
from toolwitness.events.record import Record
from toolwitness.findings.finding import Finding
from toolwitness.readers.records import revive
from toolwitness.store.native import MICROS, WORD, encode

RECORD_COLUMNS = {
    "conversation": "String",
    "id": "String",
    "digest": "FixedString(32)",
    "type": WORD,
    "form": WORD,
    "agent": WORD,
    "source": "String",
    "time": MICROS,
    "received_at": MICROS,
    "original": "String",
}
SELECT_RECORD = """conversation, id, form, source, toUnixTimestamp64Micro(time), toUnixTimestamp64Micro(received_at),
    original"""

REVISION_COLUMNS = {
    "id": "String",
    "conversation": "String",
    "check": WORD,
    "subject": "String",
    "verdict": WORD,
    "reason": WORD,
    "enforced": "Nullable(Bool)",
    "resolved": "Bool",
    "time": MICROS,
    "agent": WORD,
    "tool": WORD,
    "provider": WORD,
    "model": WORD,
    "message": "String",
    "action": WORD,
    "events": "Array(String)",
    "evidence": "String",
    "caused_by": "Nullable(String)",
    "version": "UInt64",
    "policy": WORD,
    "judged_at": MICROS,
    "live": "Bool",
    "withdrawn": "Bool",
}
SELECT_FINDING = """id, conversation, `check`, subject, verdict, reason, enforced, resolved,
    toUnixTimestamp64Micro(time), agent, tool, provider, model, message, action, events, evidence, caused_by"""
SELECT_REVISION = f"{SELECT_FINDING}, version, policy, toUnixTimestamp64Micro(judged_at), live"


def encode_records(records: Sequence[Record]) -> bytearray:
    rows = (
        (
            record.conversation,
            record.id,
            record.digest,
            record.type,
            record.form,
            record.events[0].agent if record.events else None,
            record.source,
            record.time,
            record.received,
            record.original,
        )
        for record in records
    )
    return encode(RECORD_COLUMNS, rows)


def decode_record(row: Sequence[Any]) -> Record:
    """A row of SELECT_RECORD, read with its strings as bytes."""
    conversation, name, form, source, time, received, original = row
    record = revive(
        original, form=form.decode(), conversation=conversation.decode(), id=name.decode(), time=time,
        source=source.decode(),
    )  # fmt: skip
    record.received = received
    return record


def encode_revisions(revisions: Sequence[Revision]) -> bytearray:
    rows = (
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
            finding.agent,
            finding.tool,
            finding.provider,
            finding.model,
            finding.message,
            finding.action,
            finding.events,
            orjson.dumps(finding.evidence).decode(),
            finding.caused_by,
            revision.version,
            revision.policy,
            revision.judged_at,
            revision.live,
            revision.withdrawn,
        )
        for revision in revisions
    )
    return encode(REVISION_COLUMNS, rows)


def decode_finding(row: Sequence[Any]) -> Finding:
    """A row that starts with SELECT_FINDING."""
    values = list(row[:18])
    values[9:13] = [name or None for name in values[9:13]]
    values[15:17] = tuple(values[15]), orjson.loads(values[16])
    return Finding(*values)


def decode_revision(row: Sequence[Any]) -> Revision:
    return Revision(decode_finding(row), *row[18:])
