"""Records and findings as ClickHouse rows, and back."""

from collections.abc import Sequence
from operator import attrgetter
from typing import Any

import orjson

from toolwitness.audit.store import Revision
from toolwitness.events.order import record_order
from toolwitness.events.record import Record
from toolwitness.findings.finding import Finding
from toolwitness.readers.records import revive
from toolwitness.store.native import MICROS, WORD, Column


def _attributes(prefix: str = "", **types: str) -> dict[str, Column]:
    """Columns that hold the attributes of the same names."""
    return {name: Column(kind, attrgetter(prefix + name)) for name, kind in types.items()}


RECORD_COLUMNS = {
    **_attributes(conversation="String", id="String", digest="FixedString(32)", type=WORD, form=WORD),
    **_attributes(source="String", time=MICROS, original="String"),
    "agent": Column(WORD, lambda record: record.events[0].agent if record.events else None),
    "seq": Column("Int64", lambda record: record_order(record)[0][1] if record.events and record.events[0].seq else 0),
    "received_at": Column(MICROS, attrgetter("received")),
}
SELECT_RECORD = """conversation, id, form, source, toUnixTimestamp64Micro(time), toUnixTimestamp64Micro(received_at),
    original"""

_FINDING_COLUMNS = {
    **_attributes("finding.", id="String", conversation="String", check=WORD, subject="String", verdict=WORD),
    **_attributes("finding.", reason=WORD, enforced="Nullable(Bool)", resolved="Bool", time=MICROS, agent=WORD),
    **_attributes("finding.", tool=WORD, provider=WORD, model=WORD, message="String", action=WORD),
    **_attributes("finding.", events="Array(String)", caused_by="Nullable(String)"),
    "evidence": Column("String", lambda revision: orjson.dumps(revision.finding.evidence).decode()),
}
_REVISION_COLUMNS = _attributes(version="UInt64", policy=WORD, judged_at=MICROS, live="Bool", withdrawn="Bool")
REVISION_COLUMNS = _FINDING_COLUMNS | _REVISION_COLUMNS


def _select(columns: dict[str, Column]) -> str:
    return ", ".join(
        f"toUnixTimestamp64Micro({name})" if column.type == MICROS else f"`{name}`" for name, column in columns.items()
    )


SELECT_FINDING = _select(_FINDING_COLUMNS)
SELECT_REVISION = _select(REVISION_COLUMNS)


def decode_record(row: Sequence[Any]) -> Record:
    """A row of SELECT_RECORD, read with its strings as bytes."""
    conversation, name, form, source, time, received, original = row
    record = revive(
        original, form=form.decode(), conversation=conversation.decode(), id=name.decode(), time=time,
        source=source.decode(),
    )  # fmt: skip
    record.received = received
    return record


def decode_finding(row: Sequence[Any]) -> Finding:
    """A row that starts with SELECT_FINDING."""
    values = dict(zip(_FINDING_COLUMNS, row, strict=False))
    values |= {name: values[name] or None for name in ("agent", "tool", "provider", "model")}
    values["events"], values["evidence"] = tuple(values["events"]), orjson.loads(values["evidence"])
    return Finding(**values)


def decode_revision(row: Sequence[Any]) -> Revision:
    """A row of SELECT_REVISION."""
    return Revision(decode_finding(row), **dict(zip(_REVISION_COLUMNS, row[len(_FINDING_COLUMNS) :], strict=True)))
