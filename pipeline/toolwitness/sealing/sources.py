"""The tables that are sealed, and which of their columns. Every expression here is a constant."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from toolwitness.events.times import HOUR


def _micros(column: str) -> str:
    return f"toString(toUnixTimestamp64Micro({column}))"


def _hex(column: str) -> str:
    return f"lower(hex({column}))"


def _texts(*columns: str) -> dict[str, str]:
    return {column: f"toString(`{column}`)" for column in columns}


def hash_of(values: Iterable[str]) -> str:
    """It must equal `row_hash` in entries.py."""
    netstrings = ", ".join(f"toString(length({value})), ':', {value}, ','" for value in values)
    return f"SHA256(concat({netstrings}))"


class SealSource(NamedTuple):
    kind: str
    table: str
    subject: str  # what its rows are grouped by
    key: str  # what tells a row from any other
    label: str  # how a message names a row
    columns: Mapping[str, str]  # what is sealed, by name, each as text
    dated: str = "NULL"  # when a row says that it was added
    standing: str = "1"
    movable: str = ""  # only of rows that belong to a conversation: which can go with a span that moves


# What a span keeps when it moves. Its receipt can differ, if it was also delivered straight to its new conversation.
SPAN_COLUMNS = {"digest": _hex("digest"), "time": _micros("time"), **_texts("id", "type", "agent", "form")}

ERASURES = SealSource(
    kind="erasure",
    table="stored_erasures",
    subject=_hex("name_digest"),
    key="name_digest, epoch, erased_at",
    label="toString(erased_at)",
    columns=_texts("erased_at", "cause", "erased_by", "events", "epoch", "until", "marks"),
)
# What an erasure took from the conversations that its spans had moved from.
FOLLOWED = SealSource(
    kind="followed",
    table="stored_erased_seals",
    subject=_hex("name_digest"),
    key="position, draft",
    label="toString(position)",
    columns=_texts("position"),
    standing="followed",
)
POLICIES = SealSource("policy", "stored_policies", subject="id", key="id", label="id", columns=_texts("settings"))
STATUSES = SealSource(
    kind="status",
    table="stored_problem_statuses",
    subject="problem",
    key="problem, time, toString(changed_by), toString(status)",
    label="concat('by ', toString(changed_by), ' at ', toString(time))",
    columns={
        "time": _micros("time"),
        **_texts("changed_by", "status", "note", "release_hashes"),
        "until": f"ifNull({_micros('until')}, '')",
    },
    dated="toUnixTimestamp64Micro(time)",
)
REVIEWS = SealSource(
    kind="review",
    table="stored_reviews",
    subject="conversation",
    key="conversation, finding, toString(reviewer), time",
    label="concat(finding, ' by ', toString(reviewer), ' at ', toString(time))",
    columns={
        "time": _micros("time"),
        **_texts("finding", "reviewer", "decision", "note", "check", "verdict", "reason", "seen"),
    },
    dated="toUnixTimestamp64Micro(time)",
    movable="1",
)
EVENTS = SealSource(
    kind="event",
    table="stored_events",
    subject="conversation",
    key="conversation, id, digest",
    label="id",
    columns={**SPAN_COLUMNS, "received_at": _micros("received_at"), **_texts("source", "masked")},
    dated="toUnixTimestamp64Micro(received_at)",
    standing="NOT moved",
    movable="form IN ('span', 'log')",
)
# A conversation's row is replaced as it goes on, so all that is sealed of it is in the label.
JUDGEMENTS = SealSource(
    kind="judgement",
    table="stored_conversations",
    subject="conversation",
    key="conversation, epoch, toString(policy), rules, settled_until",
    label="concat(toString(policy), ' ', toString(rules), ' ', toString(settled_until))",
    columns=_texts("epoch", "policy", "rules", "settled_until"),
    standing="events > 0",
    movable="0",
)
# An event's label in the log has its receipt, since a worker that lost its partition can still store an earlier one.
EVENT_LABEL = f"concat({_micros('received_at')}, ' ', id)"
MOVABLE_SPAN_LABEL = f"concat({_hex('digest')}, ' ', {_hex(hash_of(SPAN_COLUMNS.values()))}, ' ', {EVENT_LABEL})"
LONGEST_FREEZE = HOUR  # by how much earlier

_ID, _RECEIPT = (list(EVENTS.columns).index(name) for name in ("id", "received_at"))

# Erasures come first, so that one is sealed before anything of a conversation that begins afresh.
SOURCES = (ERASURES, FOLLOWED, POLICIES, STATUSES, REVIEWS, EVENTS, JUDGEMENTS)


class SpanLabel(NamedTuple):
    """The parts of MOVABLE_SPAN_LABEL."""

    digest: str
    hash: str  # of SPAN_COLUMNS
    receipt: str
    id: str

    @classmethod
    def parse(cls, label: str) -> "SpanLabel":
        return cls(*label.split(" ", 3))


class SealedReceipts:
    """When some sealed events of one conversation had been received."""

    def __init__(self) -> None:
        self._by_id: defaultdict[str, list[int]] = defaultdict(list)

    def add(self, label: str, *, is_movable: bool) -> str:
        """Given an event's label in the log. Returns its id."""
        receipt, name = SpanLabel.parse(label)[2:] if is_movable else label.split(" ", 1)
        self._by_id[name].append(int(receipt))
        return name

    def forms_of(self, values: Sequence[bytes]) -> Iterator[list[bytes]]:
        """A stored event's columns as they may have been sealed, before an earlier receipt took their place."""
        for receipt in self._by_id.get(values[_ID].decode(errors="replace"), ()):
            if 0 < receipt - int(values[_RECEIPT]) <= LONGEST_FREEZE:
                yield [*values[:_RECEIPT], b"%d" % receipt, *values[_RECEIPT + 1 :]]
