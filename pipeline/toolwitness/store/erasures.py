"""Erasing whole conversations: first the record of it, then the rows, then the files that held them."""

from collections.abc import Collection, Iterator
from hashlib import sha256
from itertools import chain
from typing import Literal, NamedTuple

from toolwitness.audit.erasure import Erasure
from toolwitness.events.times import HOUR, Micros
from toolwitness.store.database import Database

# The conversation's own row goes last: while it is there, the erasure is known to be unfinished.
TABLES = (
    "stored_events",
    "stored_pieces",
    "stored_messages",
    "stored_repairs",
    "stored_findings",
    "stored_reviews",
    "stored_conversations",
)

_PAGE = 5000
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
        %(until)s, groupUniqArrayIf(reinterpretAsUInt64(digest), held)
    FROM (
        SELECT conversation, id, digest, true AS held, 0 AS epoch FROM stored_events WHERE conversation IN %(names)s
        UNION ALL
        SELECT conversation, '', toFixedString('', 32), false, epoch FROM stored_conversations
        WHERE conversation IN %(names)s)
    GROUP BY conversation"""
_EXPIRED = """
    SELECT conversation FROM stored_events WHERE {chosen} GROUP BY conversation
    HAVING toUnixTimestamp64Micro(max(received_at)) <= %(until)s ORDER BY conversation LIMIT {limit}
    SETTINGS optimize_aggregation_in_order = 1"""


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
    return erased


def purge(database: Database, names: Collection[str]) -> None:
    """Remove the rows of conversations whose erasure is recorded."""
    for table in TABLES:
        # Asked anew for each table: on a server, a worker may have finished this and begun the conversation afresh.
        afresh = {name for name, begun in _begun_afresh(database, names).items() if begun}
        if doomed := _held_in(database, table, names) - afresh:
            # By digest, since ClickHouse keeps the text of the statement.
            database.command(
                f"ALTER TABLE {table} DELETE WHERE lower(hex(SHA256(conversation))) IN %(digests)s "
                "SETTINGS mutations_sync = 2",
                {"digests": [sha256(name.encode()).hexdigest() for name in doomed]},
            )
        remove_replaced_parts(database, table)


def _erase(
    database: Database,
    names: Collection[str],
    cause: Literal["request", "retention"],
    by: str,
    now: Micros,
    until: Micros,
) -> Erased:
    recorded = {name for name, begun in _begun_afresh(database, names).items() if not begun}
    values = {"names": list(set(names) - recorded), "now": now, "cause": cause, "by": by, "until": until}
    if values["names"]:
        database.command(_RECORD, values)
    present = held(database, names)
    query = "SELECT uniqExact(conversation, id, digest) FROM stored_events WHERE conversation IN %(names)s"
    [(events,)] = database.rows(query, {"names": list(names)})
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
