"""A window on a conversation's events, read at a cost that their number and size do not decide."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, NamedTuple

from toolwitness.events.order import ORDER_IN_SQL
from toolwitness.events.record import MAX_EVENT_BYTES, Record
from toolwitness.events.times import Micros
from toolwitness.findings.finding import Finding
from toolwitness.readers.records import revive
from toolwitness.store.database import Database
from toolwitness.store.rows import SELECT_FINDING, decode_finding

HEAD_BYTES = 64 * 1024

# What may be read whole, beyond the heads. An object takes about as long to read as this many bytes of plain text.
_BYTES_PER_OBJECT = 1000
_BUDGET_OF_NAMED = MAX_EVENT_BYTES
_BUDGET_OF_OTHERS = 4 * 1024 * 1024
_RESULT_BYTES = 1024 * 1024  # only the start of a result is ever shown

_NUMBERED = f"""
    SELECT id, lower(hex(e.digest)) AS digest, row_number() OVER (ORDER BY {ORDER_IN_SQL}, e.digest) AS number,
        count() OVER () AS total
    FROM stored_events AS e FINAL WHERE conversation = %(conversation)s AND NOT moved"""
_CHOSEN = "FROM events WHERE conversation = %(conversation)s AND id IN %(ids)s AND digest IN %(digests)s"


@dataclass(slots=True)
class EventPreview:
    """An original's start, and its record unless that is too large to read for a page."""

    number: int  # its place in the conversation, from 1
    id: str
    digest: str
    type: str
    form: str
    source: str
    time: Micros
    size: int
    objects: int  # at most
    head: bytes
    record: Record | None = None

    def read(self, conversation: str, original: bytes) -> None:
        self.record = revive(
            original, form=self.form, conversation=conversation, id=self.id, time=self.time, source=self.source
        )


class Window(NamedTuple):
    previews: list[EventPreview]  # in order
    total: int  # events in the conversation


def window_around(database: Database, conversation: str, named: Sequence[str], *, before: int, after: int) -> Window:
    """The named events, and the neighbours of the first of them."""
    sql = f"""
        SELECT id, digest, number, total FROM (
            SELECT *, toInt64(minIf(number, id = %(first)s) OVER ()) AS centre FROM ({_NUMBERED}))
        WHERE number BETWEEN centre - {before:d} AND centre + {after:d} OR id IN %(named)s
        ORDER BY id NOT IN %(named)s, number LIMIT {2 * (before + after + len(named)):d}"""
    names = list(named) or [""]
    places = list(database.rows(sql, {"conversation": conversation, "first": names[0], "named": names}))
    return _read(database, conversation, places, named)


def window_from(database: Database, conversation: str, start: int, *, length: int) -> Window:
    """From the event with this number."""
    sql = f"{_NUMBERED} ORDER BY number LIMIT {length:d} OFFSET {start - 1:d}"
    return _read(database, conversation, list(database.rows(sql, {"conversation": conversation})), ())


def findings_at(database: Database, conversation: str, events: Sequence[str], *, limit: int) -> list[Finding]:
    """Those that these events are the first to show; passes come last."""
    sql = f"""
        SELECT {SELECT_FINDING} FROM findings WHERE conversation = %(conversation)s AND events[1] IN %(events)s
        ORDER BY verdict = 'passed', time, verdict, `check`, id LIMIT {limit:d}"""
    return list(map(decode_finding, database.rows(sql, {"conversation": conversation, "events": list(events)})))


def _read(
    database: Database, conversation: str, places: Sequence[tuple[str, str, int, int]], named: Collection[str]
) -> Window:
    if not places:
        return Window([], 0)
    numbers = {(name, digest): number for name, digest, number, _ in places}
    columns = f"""type, form, source, toUnixTimestamp64Micro(time), length(original), countSubstrings(original, '{{'),
        substring(original, 1, {HEAD_BYTES})"""
    previews = {
        key: EventPreview(numbers[key], *key, kind.decode(), form.decode(), source.decode(), *rest)
        for key, (kind, form, source, *rest) in _select(database, conversation, columns, numbers).items()
    }
    for preview in previews.values():
        if preview.size <= HEAD_BYTES:
            preview.read(conversation, preview.head)
    for key, [original] in _select(database, conversation, "original", _affordable(previews.values(), named)).items():
        previews[key].read(conversation, original)
    return Window(sorted(previews.values(), key=attrgetter("number")), places[0][3])


def _select(
    database: Database, conversation: str, columns: str, keys: Collection[tuple[str, str]]
) -> dict[tuple[str, str], list[Any]]:
    if not keys:
        return {}
    ids, digests = map(list, zip(*keys, strict=True))
    parameters = {"conversation": conversation, "ids": ids, "digests": digests}
    rows = database.rows(f"SELECT id, digest, {columns} {_CHOSEN}", parameters, binary=True)
    return {key: values for name, digest, *values in rows if (key := (name.decode(), digest.decode())) in keys}


def _affordable(previews: Collection[EventPreview], named: Collection[str]) -> list[tuple[str, str]]:
    """The named ones first; then the latest, since a later history repeats the earlier ones.

    Where none is named, one history may be as large as a named one.
    """
    chosen: list[tuple[str, str]] = []
    spent = 0
    rank = {name: place for place, name in enumerate(named)}
    for preview in sorted(previews, key=lambda each: (rank.get(each.id, len(rank)), -each.number)):
        if preview.record or (preview.type == "tool.result" and preview.size > _RESULT_BYTES):
            continue
        cost = preview.size + preview.objects * _BYTES_PER_OBJECT * (preview.type != "tool.result")
        if spent + cost <= (_BUDGET_OF_NAMED if preview.id in rank or not (named or chosen) else _BUDGET_OF_OTHERS):
            spent += cost
            chosen.append((preview.id, preview.digest))
    return chosen
