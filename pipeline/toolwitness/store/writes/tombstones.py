"""Removing for good what moved spans left in their former conversations. Until then, tombstones only hide it."""

from collections.abc import Collection
from hashlib import sha256

from toolwitness.store.engine.database import Database, Parameters
from toolwitness.store.engine.mutations import delete_where

_CHECKPOINT = "conversation, policy, epoch, events, judged, settled_until, deadline"
_UNUSED_PIECES = """
    SELECT hex(SHA256(concat(conversation, key))) FROM stored_events FINAL ARRAY JOIN pieces AS key
    WHERE conversation IN %(names)s GROUP BY conversation, key HAVING min(moved)"""
_HIDDEN = {  # for each table, what tells its rows apart within a conversation
    "stored_repairs": "digest",
    "stored_messages": "key",
    "stored_events": "digest",  # the last, since its tombstones say that there is work to do
}
_OUTDATED_FINDINGS = """
    SELECT id, id NOT IN (SELECT id FROM current_findings WHERE conversation IN %(names)s), groupArray(version)
    FROM stored_findings
    WHERE conversation IN %(names)s AND arrayExists(event -> (conversation, event) IN (
        SELECT conversation, id FROM stored_moves WHERE conversation IN %(names)s AND (conversation, id) NOT IN (
            SELECT conversation, id FROM current_events WHERE conversation IN %(names)s)), events)
    GROUP BY id"""


def delete(
    database: Database, table: str, names: Collection[str], condition: str = "1", values: Parameters | None = None
) -> None:
    """Delete these conversations' rows. They are named by digest, since ClickHouse keeps the text of the statement."""
    delete_where(
        database,
        table,
        f"lower(hex(SHA256(conversation))) IN %(digests)s AND ({condition})",
        {"digests": [sha256(name.encode()).hexdigest() for name in names], **(values or {})},
    )


def sweep(database: Database, names: Collection[str]) -> None:
    """Delete the tombstones, and all that they hide. Safe to repeat."""
    chosen = {"names": list(names)}
    if not list(database.rows("SELECT 1 FROM stored_events WHERE conversation IN %(names)s AND moved LIMIT 1", chosen)):
        return
    if unused := [mark for (mark,) in database.rows(_UNUSED_PIECES, chosen)]:
        _delete_marked(database, "stored_pieces", names, "key", unused)
        # A changed row has the conversation's owner reload it, and so forget that it has stored those pieces.
        database.command(
            f"INSERT INTO stored_conversations ({_CHECKPOINT}, revision) SELECT {_CHECKPOINT}, revision + 1 "
            "FROM stored_conversations FINAL WHERE conversation IN %(names)s",
            chosen,
        )
    for table, key in _HIDDEN.items():
        query = f"SELECT {_mark(key)} FROM {table} FINAL WHERE conversation IN %(names)s AND moved"
        if hidden := [mark for (mark,) in database.rows(query, chosen)]:
            _delete_marked(database, table, names, key, hidden)


def sweep_findings(database: Database, names: Collection[str]) -> None:
    """Delete the revisions that rest on events which have left, and the reviews of findings that went with them."""
    if not (found := list(database.rows(_OUTDATED_FINDINGS, {"names": list(names)}))):
        return
    values = {
        "withdrawn": [name for name, is_withdrawn, _ in found if is_withdrawn],
        "replaced": [f"{name}:{version}" for name, _, versions in found for version in versions],
    }
    delete(database, "stored_reviews", names, "has(%(withdrawn)s, finding)", values)
    outdated = "has(%(withdrawn)s, id) OR concat(id, ':', toString(version)) IN %(replaced)s"
    delete(database, "stored_findings", names, outdated, values)


def _delete_marked(database: Database, table: str, names: Collection[str], key: str, marks: list[str]) -> None:
    delete(database, table, names, f"{_mark(key)} IN %(marks)s", {"marks": marks})


def _mark(key: str) -> str:
    return f"hex(SHA256(concat(conversation, {key})))"
