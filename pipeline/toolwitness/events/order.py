"""The one order of a conversation's events. Judging, the terminal and the pages all follow it."""

from typing import TypeAlias

from toolwitness.events.record import Record
from toolwitness.events.times import Micros

_AFTER_NUMBERS = 1 << 30
_LARGEST_SEQ = 2**63 - 1  # what the store's column holds

# The same order for rows of `stored_events`.
ORDER_IN_SQL = f"time, seq, if(match(id, '^[0-9]+$'), length(id), {_AFTER_NUMBERS}), id"


Order: TypeAlias = tuple[Micros, int, int, str]


def order_of(time: Micros, seq: int | None, id: str) -> Order:
    """By time, then by `seq`, then by id. Ids that are numbers come first and order as numbers, so 9 is before 10."""
    seq = min(max(seq, -_LARGEST_SEQ), _LARGEST_SEQ) if seq else 0
    return time, seq, len(id) if id.isdigit() and id.isascii() else _AFTER_NUMBERS, id


def record_order(record: Record) -> tuple[Order, bytes]:
    """Return the sort key of a record's first event. The digest breaks a tie between two originals with one id."""
    return order_of(record.time, record.events[0].seq if record.events else None, record.id), record.digest
