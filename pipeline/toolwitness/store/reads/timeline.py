"""A window on a conversation's events, read at a cost that their number and size do not decide."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from toolwitness.events.order import ORDER_IN_SQL
from toolwitness.events.record import MAX_EVENT_BYTES, Record
from toolwitness.events.times import Micros
from toolwitness.findings.finding import Finding
from toolwitness.masking.masker import credential_masker
from toolwitness.store.engine.database import Database
from toolwitness.store.reads.originals import StoredOriginal, select_originals
from toolwitness.store.schema.rows import SELECT_FINDING, decode_finding

_WINDOW_BYTES = 16 * 2**20
_NEIGHBOUR_BYTES = 4 * 2**20
_RECENT_EVENTS, _RECENT_HISTORIES = 30, 12

_COLUMNS = "number, id, digest, type, micros, size"
_NUMBERED = f"""(
    SELECT row_number() OVER (ORDER BY {ORDER_IN_SQL}, e.digest) AS number, id, lower(hex(e.digest)) AS digest, type,
        toUnixTimestamp64Micro(time) AS micros, size, agent
    FROM current_events AS e WHERE conversation = %(conversation)s)"""
_FINDINGS = "FROM current_findings WHERE conversation = %(conversation)s"


class EventRow(NamedTuple):
    """A stored event without its original."""

    number: int  # its place in the conversation, from 1
    id: str
    digest: str
    type: str
    time: Micros
    size: int


class StoredTimeline:
    """One conversation's events, by their numbers."""

    def __init__(self, database: Database, conversation: str) -> None:
        self.conversation, self._database = conversation, database

    def total(self) -> int:
        sql = "SELECT count() FROM current_events WHERE conversation = %(conversation)s"
        return int(self._select(sql)[0][0])

    def with_id(self, event: str) -> EventRow | None:
        return next(iter(self._rows("WHERE id = %(event)s ORDER BY number LIMIT 1", event=event)), None)

    def at(self, time: Micros) -> EventRow | None:
        """The first event that is not before this time."""
        return next(iter(self._rows("WHERE micros >= %(time)s ORDER BY number LIMIT 1", time=time)), None)

    def starting(self, number: int, length: int, *, lead: int = 0) -> list[EventRow]:
        """This event and those that follow, after up to `lead` earlier ones. Large events make the window shorter."""
        rows = self._rows(f"WHERE number >= {number - lead:d} ORDER BY number LIMIT {length:d}")
        earlier = _within((row for row in reversed(rows) if row.number < number), _NEIGHBOUR_BYTES)
        later = [row for row in rows if row.number >= number]
        return sorted(earlier) + (_within(later, _WINDOW_BYTES) or later[:1]) if later else []

    def ending(self, number: int, length: int) -> list[EventRow]:
        rows = self._rows(f"WHERE number <= {number:d} ORDER BY number DESC LIMIT {length:d}")
        return sorted(_within(rows, _WINDOW_BYTES) or rows[:1])

    def around(self, named: Sequence[str], *, before: int, after: int) -> list[EventRow]:
        """The named events, and the neighbours of the first of them."""
        if not named:
            return []
        rows = self._rows(f"WHERE id IN %(named)s ORDER BY id != %(first)s, number LIMIT {2 * len(named):d}",
                          named=list(named), first=named[0])  # fmt: skip
        if not rows:
            return []
        centre = rows[0].number
        near = self._rows(f"WHERE number BETWEEN {centre - before:d} AND {centre + after:d}")
        near = sorted(set(near) - set(rows), key=lambda row: (abs(row.number - centre), row.number))
        return sorted((_within(rows, 2 * MAX_EVENT_BYTES) or rows[:1]) + _within(near, _NEIGHBOUR_BYTES))

    def repeated_at(self, number: int) -> list[EventRow]:
        """The earlier events whose messages a history from this one on is likely to repeat.

        Those are the latest events and histories, each agent's latest history, and the largest, which is usually the
        main thread's while a sub-agent works.
        """
        sql = f"""
            SELECT {_COLUMNS} FROM (
                SELECT *, type IN ('model.call', 'history.snapshot') AS is_history,
                    row_number() OVER (PARTITION BY is_history ORDER BY number DESC) AS age,
                    row_number() OVER (PARTITION BY is_history, agent ORDER BY number DESC) AS age_in_agent,
                    row_number() OVER (PARTITION BY is_history ORDER BY size DESC, number DESC) AS bulk
                FROM {_NUMBERED} WHERE number < {number:d})
            WHERE number >= {number - _RECENT_EVENTS:d} AND NOT is_history
                OR is_history AND (age <= {_RECENT_HISTORIES:d} OR age_in_agent = 1 OR bulk = 1)
            ORDER BY NOT (is_history AND (age_in_agent = 1 OR bulk = 1)), number DESC LIMIT {2 * _RECENT_EVENTS:d}"""
        rows = [EventRow(*row) for row in self._select(sql)] if number > 1 else []
        return sorted(rows[:1] + _within(rows[1:], _WINDOW_BYTES // 2))

    def next_blocked(self, number: int) -> EventRow | None:
        """The first event after this one that is the first to show a block."""
        blocked = f"SELECT events[1] {_FINDINGS} AND verdict = 'blocked'"
        return next(iter(self._rows(f"WHERE number > {number:d} AND id IN ({blocked}) ORDER BY number LIMIT 1")), None)

    def records(self, rows: Sequence[EventRow]) -> Iterator[tuple[EventRow, Record]]:
        """Each is parsed only when its turn comes. One that was erased or moved meanwhile is left out."""
        if not rows:
            return
        condition = "conversation = %(conversation)s AND id IN %(ids)s AND lower(hex(digest)) IN %(digests)s"
        keys = {"ids": [row.id for row in rows], "digests": [row.digest for row in rows]}
        found = select_originals(self._database, condition, {"conversation": self.conversation, **keys})
        originals = {(each.id, each.digest.hex()): each for each in found}
        for row in rows:
            if original := originals.pop((row.id, row.digest), None):
                yield row, _without_credentials(original).record()

    def in_order(self, events: Collection[str] | None = None) -> Iterator[Record]:
        """All the records, or those with these ids or digests. A window of them is in memory at a time."""
        chosen = "" if events is None else "WHERE id IN %(events)s OR digest IN %(events)s"
        rows = self._rows(f"{chosen} ORDER BY number", events=[*(events or ()), ""])
        while rows:
            window = _within(rows, _WINDOW_BYTES) or rows[:1]
            yield from (record for _, record in self.records(window))
            del rows[: len(window)]

    def original(self, digest: str) -> StoredOriginal | None:
        condition = "conversation = %(conversation)s AND lower(hex(digest)) = %(digest)s"
        found = select_originals(self._database, condition, {"conversation": self.conversation, "digest": digest})
        return next(map(_without_credentials, list(found)), None)

    def faults(self, events: Collection[str], *, limit: int) -> list[Finding]:
        """The blocks, and then the unobservable findings, that these events are the first to show."""
        return self._findings("verdict != 'passed'", events, limit)

    def blocks(self) -> list[Finding]:
        return list(map(decode_finding, self._select(f"SELECT {SELECT_FINDING} {_FINDINGS} AND verdict = 'blocked'")))

    def passes(self, events: Collection[str], calls: Collection[str], checks: Collection[str]) -> list[Finding]:
        """Those that these events are the first to show. Of the `checks`, which judge calls, only those of `calls`."""
        condition = """verdict = 'passed' AND (
            `check` NOT IN %(checks)s OR replaceRegexpOne(subject, '#[0-9]+$', '') IN %(calls)s)"""
        return self._findings(condition, events, 8 * (len(events) + len(calls)), calls=[*calls, ""], checks=[*checks])

    def speakers(self, events: Collection[str]) -> dict[str, tuple[str, str]]:
        """The agent and the thread that each event's findings name, or empty text. A span often names neither."""
        sql = f"""
            SELECT events[1], ifNull(max(agent), ''), ifNull(max(thread_name), '')
            {_FINDINGS} AND events[1] IN %(events)s GROUP BY events[1]"""
        return {event: (agent, thread) for event, agent, thread in self._select(sql, events=[*events, ""])}

    def first_agent(self) -> str:
        return str(self._select(f"SELECT argMin(agent, (time, id)) {_FINDINGS} AND agent != ''")[0][0] or "")

    def _findings(self, condition: str, events: Collection[str], limit: int, **values: object) -> list[Finding]:
        sql = f"""
            SELECT {SELECT_FINDING} {_FINDINGS} AND events[1] IN %(events)s AND {condition}
            ORDER BY verdict != 'blocked', time, `check`, id LIMIT {limit:d}"""
        return list(map(decode_finding, self._select(sql, events=[*events, ""], **values)))

    def _rows(self, clauses: str, **values: object) -> list[EventRow]:
        return [EventRow(*row) for row in self._select(f"SELECT {_COLUMNS} FROM {_NUMBERED} {clauses}", **values)]

    def _select(self, sql: str, **values: object) -> list[tuple[Any, ...]]:
        return list(self._database.rows(sql, {"conversation": self.conversation, **values}))


def _without_credentials(stored: StoredOriginal) -> StoredOriginal:
    """No page shows one, even if the store keeps it."""
    return stored._replace(original=credential_masker().mask_credentials(stored.original).text)


def _within(rows: Iterable[EventRow], budget: int) -> list[EventRow]:
    """The first of them whose sizes add up to no more than the budget."""
    chosen = []
    for row in rows:
        if (budget := budget - row.size) < 0:
            break
        chosen.append(row)
    return chosen
