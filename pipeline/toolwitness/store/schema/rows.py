"""Records, pieces, messages and findings as ClickHouse rows, and findings back from rows."""

from collections.abc import Sequence
from operator import attrgetter, itemgetter
from typing import Any

import orjson

from toolwitness.audit.store import Revision
from toolwitness.events.order import record_order
from toolwitness.findings.finding import Finding
from toolwitness.findings.policy import Policy
from toolwitness.store.engine.native import KEY, KEYS, MICROS, WORD, Column


def _attributes(prefix: str = "", **types: str) -> dict[str, Column]:
    """Columns that hold the attributes of the same names."""
    return {name: Column(kind, attrgetter(prefix + name)) for name, kind in types.items()}


def _as_json(attribute: str) -> Column:
    value_of = attrgetter(attribute)
    return Column("String", lambda row: orjson.dumps(value_of(row)))


RECORD_COLUMNS = {
    **_attributes(conversation="String", id="String", digest="FixedString(32)", type=WORD, form=WORD),
    **_attributes(source="String", time=MICROS, pieces=KEYS, masked="Bool"),
    "original": Column("String", lambda record: b"" if record.pieces else record.original),
    "size": Column("UInt32", lambda record: len(record.original)),
    "text_in": Column(WORD, lambda record: "original" if record.is_plain else "stored_messages"),
    "agent": Column(WORD, lambda record: record.events[0].agent if record.events else None),
    "seq": Column("Int64", lambda record: record_order(record)[0][1] if record.events and record.events[0].seq else 0),
    "received_at": Column(MICROS, attrgetter("received")),
}
PIECE_COLUMNS = _attributes(conversation="String", key=KEY, text="String")
MESSAGE_COLUMNS = PIECE_COLUMNS | _attributes(
    thread=WORD, role=WORD, kind=WORD, tool=WORD, call_id="String", time=MICROS
)
TRACE_COLUMNS = _attributes(
    trace="String", span="String", parent="String", time="Int64", conversation="String", named="Bool", state=WORD
) | _attributes(user="String")
MOVE_COLUMNS = {
    **_attributes("record.", conversation="String", id="String", digest="FixedString(32)"),
    "moved_to": Column("String", attrgetter("to")),
}
# A tombstone has its row's key, and wins over it: of events and messages the earliest counts, of repairs the last.
_MOVED = {"moved": Column("Bool", lambda row: True)}
EVENT_TOMBSTONE_COLUMNS = {
    **{name: RECORD_COLUMNS[name] for name in ("conversation", "id", "digest", "agent", "time", "pieces")},
    "received_at": Column(MICROS, lambda record: record.received - 1),
    **_MOVED,
}
REPAIR_TOMBSTONE_COLUMNS = {
    "conversation": RECORD_COLUMNS["conversation"],
    "event": RECORD_COLUMNS["id"],
    "digest": Column("String", lambda record: record.digest.hex()),
    **_MOVED,
}
MESSAGE_TOMBSTONE_COLUMNS = {
    "conversation": Column("String", itemgetter(0)),
    "key": Column(KEY, itemgetter(1)),
    "time": Column(MICROS, lambda row: 0),
    **_MOVED,
}
POLICY_COLUMNS = {"id": Column("String", attrgetter("id")), "settings": Column("String", Policy.to_json)}
REPAIR_COLUMNS = {
    **_attributes(conversation="String", event="String", digest="String", time=MICROS, dialect=WORD),
    **_attributes(warnings="Array(String)"),
    **{name: _as_json(name) for name in ("edits", "patch", "unmended")},
}

_FINDING_COLUMNS = {
    **_attributes("finding.", id="String", conversation="String", check=WORD, subject="String", verdict=WORD),
    **_attributes("finding.", reason=WORD, enforced="Nullable(Bool)", resolved="Bool", time=MICROS, agent=WORD),
    **_attributes("finding.", tool=WORD, provider=WORD, model=WORD, message="String", action=WORD),
    **_attributes("finding.", events="Array(String)", caused_by="Nullable(String)"),
    **_attributes("finding.", release=WORD, environment=WORD, problem=WORD),
    "user": Column(WORD, attrgetter("finding.user")),
    "evidence": _as_json("finding.evidence"),
    # Never empty, which is how the alert for new problems tells the findings that were there before an upgrade.
    "labels_json": Column(WORD, lambda row: orjson.dumps(row.finding.labels).decode()),
}
_OPTIONAL = ("agent", "tool", "provider", "model", "release", "environment", "user", "problem")
_REVISION_COLUMNS = _attributes(version="UInt64", policy=WORD, judged_at=MICROS, live="Bool", withdrawn="Bool")
REVISION_COLUMNS = _FINDING_COLUMNS | _REVISION_COLUMNS


def _select(columns: dict[str, Column]) -> str:
    return ", ".join(
        f"toUnixTimestamp64Micro({name})" if column.type == MICROS else f"`{name}`" for name, column in columns.items()
    )


SELECT_FINDING = _select(_FINDING_COLUMNS)
SELECT_REVISION = _select(REVISION_COLUMNS)


def decode_finding(row: Sequence[Any]) -> Finding:
    """A row that starts with SELECT_FINDING."""
    values = dict(zip(_FINDING_COLUMNS, row, strict=False))
    values |= {name: values[name] or None for name in _OPTIONAL}
    values["labels"] = orjson.loads(values.pop("labels_json") or "{}")
    values["events"], values["evidence"] = tuple(values["events"]), orjson.loads(values["evidence"])
    return Finding(**values)


def decode_revision(row: Sequence[Any]) -> Revision:
    """A row of SELECT_REVISION."""
    return Revision(decode_finding(row), **dict(zip(_REVISION_COLUMNS, row[len(_FINDING_COLUMNS) :], strict=True)))
