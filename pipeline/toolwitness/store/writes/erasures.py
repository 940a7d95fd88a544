"""Erasing whole conversations: first the record of it, then the rows, then the files that held them."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from hashlib import sha256
from itertools import chain
from typing import Literal, NamedTuple

from toolwitness.audit.erasure import Erasure
from toolwitness.audit.traces import ERASED
from toolwitness.events.times import HOUR, SECOND, Micros
from toolwitness.store.engine.database import Database
from toolwitness.store.engine.mutations import delete_where, require_room
from toolwitness.store.errors import StatementInterrupted, StoreUnavailable
from toolwitness.store.writes.erased_seals import SEALS, erase_seals, erase_seals_left_in
from toolwitness.store.writes.tombstones import delete, sweep, sweep_findings
from toolwitness.store.writes.totals import ADDING_UP, discard_outdated

# The conversation's own row goes last: while it is there, the erasure is known to be unfinished.
TABLES = (
    "stored_events",
    "stored_pieces",
    "stored_messages",
    "stored_repairs",
    "stored_findings",
    "stored_reviews",
    "stored_downloads",
    "stored_moves",
    "stored_traces",
    "stored_conversations",
)

_PAGE = 5000
_PASSES = 2 * len(TABLES)  # another eraser can interrupt the deletion from each table once
_EPOCH_STEP = 16  # more than one, so that a replay cannot make what an interrupted erasure left look new
_OLD_PARTS_SECONDS = 10  # as the migrations set it

_CHOSEN = "name_digest IN arrayMap(name -> SHA256(name), %(names)s)"
_EPOCHS = """
    SELECT conversation, c.epoch >= e.epoch AS afresh
    FROM (SELECT conversation, epoch FROM stored_conversations FINAL WHERE {conversations}) AS c
    JOIN (SELECT name_digest, max(epoch) AS epoch FROM stored_erasures WHERE {erasures} GROUP BY name_digest) AS e
    ON SHA256(c.conversation) = e.name_digest"""
_RECORD = f"""
    INSERT INTO stored_erasures (name_digest, epoch, erased_at, cause, erased_by, events, until, marks)
    SELECT SHA256(conversation), max(epoch) + {_EPOCH_STEP}, %(now)s, %(cause)s, %(by)s, uniqExactIf(id, digest, held),
        %(until)s, arrayConcat(
            groupUniqArrayIf(reinterpretAsUInt64(digest), held),
            groupUniqArrayIf(reinterpretAsUInt64(SHA256(concat(toString(at), ' ', id))), held AND at > %(until)s))
    FROM (
        SELECT conversation, id, digest, NOT moved AS held, 0 AS epoch, toUnixTimestamp64Micro(time) AS at
        FROM stored_events FINAL WHERE conversation IN %(names)s
        UNION ALL
        SELECT DISTINCT conversation, '', toFixedString('', 32), false, 0, 0 FROM stored_traces
        WHERE conversation IN %(names)s
        UNION ALL
        SELECT conversation, '', toFixedString('', 32), false, epoch, 0 FROM stored_conversations
        WHERE conversation IN %(names)s)
    GROUP BY conversation"""
_EXPIRED = """
    SELECT conversation FROM stored_events FINAL WHERE {chosen} GROUP BY conversation
    HAVING NOT min(moved) AND toUnixTimestamp64Micro(max(received_at)) <= %(until)s ORDER BY conversation LIMIT {limit}
    SETTINGS optimize_aggregation_in_order = 1"""
# Its spans' places stay, without its name, so that the spans that name no conversation are kept out too.
_KEEP_PLACES = """
    INSERT INTO stored_traces (trace, span, parent, time, conversation, named, state)
    SELECT trace, span, parent, time, '', named, if(named, 'filed', 'gone') FROM stored_traces AS entry
    WHERE entry.conversation IN %(names)s AND trace != entry.conversation"""
_FORMER_HOMES = """
    SELECT conversation, events = 0 FROM stored_conversations FINAL WHERE conversation IN (
        SELECT conversation FROM stored_moves
        WHERE digest IN (SELECT digest FROM stored_moves WHERE moved_to IN %(names)s))"""
_MOVED_TO = "lower(hex(SHA256(moved_to))) IN %(digests)s"
_UNUSED_LINKS = f"""
    SELECT conversation FROM stored_traces
    WHERE conversation != ''
        AND sipHash64(conversation) NOT IN (SELECT sipHash64(conversation) FROM stored_conversations)
    GROUP BY conversation HAVING toUnixTimestamp(max(written_at)) <= %(seconds)s LIMIT {20 * _PAGE}"""

_UNUSED_USERS = f"""
    SELECT DISTINCT trace FROM stored_traces
    WHERE conversation = '' AND user != '' AND toUnixTimestamp(written_at) <= %(seconds)s
        AND sipHash64(trace) NOT IN (SELECT sipHash64(trace) FROM stored_traces WHERE conversation != '')
    LIMIT {20 * _PAGE}"""


class Erased(NamedTuple):
    conversations: int = 0
    events: int = 0

    def plus(self, other: "Erased") -> "Erased":
        return Erased(self.conversations + other.conversations, self.events + other.events)


def erasures_of(database: Database, names: Collection[str]) -> dict[str, Erasure]:
    """For each name that was ever erased, all its erasures as one."""
    by_digest = {sha256(name.encode()).hexdigest(): name for name in names}
    query = f"""
        SELECT lower(hex(name_digest)), max(epoch), max(until), groupArrayArray(marks) FROM stored_erasures
        WHERE {_CHOSEN} GROUP BY name_digest"""
    found = database.rows(query, {"names": list(names)})
    return {by_digest[digest]: Erasure(epoch, until, frozenset(marks)) for digest, epoch, until, marks in found}


def held(database: Database, names: Collection[str]) -> set[str]:
    """The names of which any table has a row."""
    return set(chain.from_iterable(_held_in(database, table, names) for table in TABLES))


def unfinished_erasures(database: Database, names: Collection[str]) -> set[str]:
    """The names whose erasure is recorded, and whose rows are yet to go."""
    return {name for name, begun in _begun_afresh(database, names).items() if not begun}


def still_erased(database: Database, names: Collection[str]) -> set[str]:
    """The names that were erased and have not begun afresh. Any rows of theirs are left over, and are yet to go."""
    digests = {each for (each,) in database.rows("SELECT DISTINCT lower(hex(name_digest)) FROM stored_erasures")}
    erased = {name for name in names if sha256(name.encode()).hexdigest() in digests}
    return erased - _afresh(database, erased) if erased else erased


def erase(database: Database, names: Collection[str], *, by: str, now: Micros) -> Erased:
    """Safe to repeat, and repeating it finishes one that was interrupted."""
    with database.exclusive():
        return _erase(database, names, "request", by, now, until=now)


def expire(database: Database, days: float | None, now: Micros) -> Erased:
    """Finish interrupted erasures, and erase what has received no event for `days`. None keeps everything."""
    erased = Erased()
    left = _EPOCHS.format(conversations="SHA256(conversation) IN (SELECT name_digest FROM stored_erasures)", erasures=1)
    if list(database.rows("SELECT 1 FROM stored_erasures LIMIT 1")):
        with database.exclusive():
            if names := [name for (name,) in database.rows(f"SELECT conversation FROM ({left}) WHERE NOT afresh")]:
                purge(database, names)
    if days is None:
        return erased
    # Later events stay welcome: one may be on its way to a conversation that has just woken up.
    until = now - int(days * 24 * HOUR)
    again = _EXPIRED.format(chosen="conversation IN %(names)s", limit=_PAGE)
    for page in _expired(database, until):
        with database.exclusive():
            if names := [name for (name,) in database.rows(again, {"names": page, "until": until})]:
                erased = erased.plus(_erase(database, names, "retention", "", now, until))
    # Spans such as those of HTTP requests can name a conversation that never gets an event.
    with database.exclusive():
        if names := [name for (name,) in database.rows(_UNUSED_LINKS, {"seconds": until // SECOND})]:
            delete(database, "stored_traces", names)
    # They can name a user too, in a trace that has no conversation, or none any more.
    while traces := [trace for (trace,) in database.rows(_UNUSED_USERS, {"seconds": until // SECOND})]:
        with database.exclusive():
            marks = "trace IN %(traces)s AND conversation = '' AND user != ''"
            delete_where(database, "stored_traces", marks, {"traces": traces})
    return erased


def purge(database: Database, names: Collection[str]) -> None:
    """Remove the rows of conversations whose erasure is recorded, and what their spans left in others.

    A server has no writer's lock. A worker may be finishing the same erasure, which interrupts this one's deletions, or
    ending a batch that it began before, in tables already passed. So this goes on until nothing is left.
    """
    for _ in range(_PASSES):
        with suppress(StatementInterrupted):
            _purge_each_table(database, names)
            if not held(database, names) - _afresh(database, names):
                return
    raise StoreUnavailable(f"Other writers to the store {database.name} keep the erasure from finishing. Try again.")


def _purge_each_table(database: Database, names: Collection[str]) -> None:
    afresh = _afresh(database, names)
    if chosen := [name for name in names if name not in afresh]:
        database.command(_KEEP_PLACES, {"names": chosen})
        erase_seals(database, chosen)  # before the rows, or `verify` would find them removed with no erasure
        _clear_former_homes(database, chosen)
        remove_replaced_parts(database, SEALS)
    for table in TABLES:
        if table == TABLES[-1]:
            _purge_totals(database)
        # Asked anew for each table: on a server, a worker may have finished this and begun the conversation afresh.
        if doomed := _held_in(database, table, names) - _afresh(database, names):
            delete(database, table, doomed)
        remove_replaced_parts(database, table)


def _purge_totals(database: Database) -> None:
    discard_outdated(database)
    for table in ADDING_UP:
        remove_replaced_parts(database, table)


def purge_dropped(database: Database) -> None:
    """Remove the spans that left their conversation for one that had been erased."""
    _clear_former_homes(database, [ERASED])
    for table in (*TABLES, SEALS):
        remove_replaced_parts(database, table)
    _purge_totals(database)


def _clear_former_homes(database: Database, names: list[str]) -> None:
    homes = dict(database.rows(_FORMER_HOMES, {"names": names}))
    if living := [name for name, is_emptied in homes.items() if not is_emptied]:
        sweep_findings(database, living)
        sweep(database, living)
    if emptied := [name for name, is_emptied in homes.items() if is_emptied]:
        for table in TABLES:
            if table != "stored_moves":  # by which they are found again, if this is interrupted
                delete(database, table, emptied, "NOT named" if table == "stored_traces" else "1")
    erase_seals_left_in(database, homes.keys() - set(names), names)
    if list(database.rows("SELECT 1 FROM stored_moves WHERE moved_to IN %(names)s LIMIT 1", {"names": names})):
        digests = [sha256(name.encode()).hexdigest() for name in names]
        delete_where(database, "stored_moves", _MOVED_TO, {"digests": digests})


def _erase(
    database: Database,
    names: Collection[str],
    cause: Literal["request", "retention"],
    by: str,
    now: Micros,
    until: Micros,
) -> Erased:
    # Counted first, since a worker may remove the rows as soon as the erasure is recorded.
    present = held(database, names)
    query = "SELECT count() FROM current_events WHERE conversation IN %(names)s"
    [(events,)] = database.rows(query, {"names": list(names)})
    recorded = unfinished_erasures(database, names)
    values = {"names": list(set(names) - recorded), "now": now, "cause": cause, "by": by, "until": until}
    if values["names"]:
        # Once it is recorded, their next events wait for it to be finished.
        require_room(database, (*TABLES, *ADDING_UP, SEALS))
        database.command(_RECORD, values)
    purge(database, names)
    return Erased(len(present), events)


def _expired(database: Database, until: Micros) -> Iterator[list[str]]:
    query, after = _EXPIRED.format(chosen="conversation > %(after)s", limit=_PAGE), ""
    while page := [name for (name,) in database.rows(query, {"after": after, "until": until})]:
        yield page
        after = page[-1]


def _begun_afresh(database: Database, names: Collection[str]) -> dict[str, bool]:
    """Of the names that were erased and have a row: True if it is a new one, False if it is left over."""
    query = _EPOCHS.format(conversations="conversation IN %(names)s", erasures=_CHOSEN)
    return {name: bool(afresh) for name, afresh in database.rows(query, {"names": list(names)})}


def _afresh(database: Database, names: Collection[str]) -> set[str]:
    return {name for name, begun in _begun_afresh(database, names).items() if begun}


def _held_in(database: Database, table: str, names: Collection[str]) -> set[str]:
    query = f"SELECT DISTINCT conversation FROM {table} WHERE conversation IN %(names)s"
    return {name for (name,) in database.rows(query, {"names": list(names)})}


def remove_replaced_parts(database: Database, table: str) -> None:
    """Left alone, ClickHouse removes them minutes later, by when a command's embedded engine has stopped."""
    database.command(f"ALTER TABLE {table} MODIFY SETTING old_parts_lifetime = 0")
    try:
        # No table has this partition. The statement ends by removing replaced parts, which no other does on request.
        database.command(f"ALTER TABLE {table} DROP PARTITION ID '0'")
    finally:
        database.command(f"ALTER TABLE {table} MODIFY SETTING old_parts_lifetime = {_OLD_PARTS_SECONDS}")
