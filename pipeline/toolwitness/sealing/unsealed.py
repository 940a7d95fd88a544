"""Finding the rows that are not sealed yet, without a clock and without reading the whole store.

ClickHouse never changes a data part, and a new row always comes in a new one. So only the subjects that have a row in
a part which the last seal did not read are looked at. A merged part is new too, and is looked at once.
"""

import secrets
from binascii import a2b_hex
from collections.abc import Iterator, Mapping
from itertools import islice

from toolwitness.sealing.entries import CONVERSATION, MOVABLE, SALT_BYTES, STORE, SealEntry
from toolwitness.sealing.log import IN_LOG, UnsealedEntry
from toolwitness.sealing.sources import EVENT_LABEL, EVENTS, MOVABLE_SPAN_LABEL, SOURCES, SealSource, hash_of
from toolwitness.store.engine.database import Database
from toolwitness.store.writes.erasures import still_erased

_SUBJECTS_PER_QUERY = 5000
_PARTS = " UNION ALL ".join(
    f"SELECT '{each.table}', _part FROM {each.table} WHERE _part_offset = 0" for each in SOURCES
)
# Hashes travel as hex, since ClickHouse drops the trailing zeros of a FixedString that it makes text of.
_NEW_ROWS = """
    WITH %(names)s AS names
    SELECT row_subject, alone != '', arrayStringConcat(groupArray(hex(row_key))),
        arrayStringConcat(groupArray(hex(row_hash))), toJSONString(groupArray(row_label))
    FROM (
        SELECT {subject} AS row_subject, sipHash128({key}) AS row_key, {hash} AS row_hash,
            if({movable}, hex(row_key), '') AS alone, if(alone != '', {movable_label}, {label}) AS row_label
        FROM {table} FINAL
        WHERE {subject} IN names AND {standing} AND row_key NOT IN (
            SELECT arrayJoin(keys) FROM stored_seals WHERE kind = %(kind)s AND subject IN names AND {in_log}))
    GROUP BY row_subject, alone"""
_HAS_UNNAMED_SPANS = """
    conversation IN (SELECT conversation FROM stored_traces WHERE conversation IN names AND NOT named)"""


def list_parts(database: Database) -> dict[str, dict[str, str]]:
    """For each table, its parts' names by an id that a mutation keeps, and that a restored store does not share."""
    query = "SELECT name, toString(uuid) FROM system.tables WHERE database = currentDatabase()"
    tables = dict(list(database.rows(query)))
    parts: dict[str, dict[str, str]] = {source.table: {} for source in SOURCES}
    for table, name in database.rows(_PARTS):
        partition, first_block, last_block, *_ = name.split("_")
        parts[table][f"{tables[table]}/{partition}/{first_block}/{last_block}"] = name
    return parts


def unsealed_entries(
    database: Database, source: SealSource, parts: Mapping[str, str], done: frozenset[str]
) -> Iterator[list[UnsealedEntry]]:
    """In pages. `parts` are the table's, and `done` has the ids of those that need not be read."""
    if parts.keys() <= done:
        return
    query = f"SELECT DISTINCT {source.subject} AS name FROM {source.table} WHERE _part NOT IN %(read)s ORDER BY name"
    read = ["", *(name for part, name in parts.items() if part in done)]
    subjects = iter([name for (name,) in database.rows(query, {"read": read})])
    while names := list(islice(subjects, _SUBJECTS_PER_QUERY)):
        if source.movable and parts_of_erasures(database):
            names = list(set(names) - still_erased(database, names))
        if names:
            yield _entries_of(database, source, names)


def parts_of_erasures(database: Database) -> set[str]:
    """They change with each erasure that is recorded."""
    return {name for (name,) in database.rows("SELECT _part FROM stored_erasures WHERE _part_offset = 0")}


def _entries_of(database: Database, source: SealSource, names: list[str]) -> list[UnsealedEntry]:
    query = _NEW_ROWS.format_map(
        source._asdict()
        | {
            "hash": hash_of(source.columns.values()),
            "movable": f"{source.movable} AND {_HAS_UNNAMED_SPANS}" if source.movable else "0",
            "label": EVENT_LABEL if source is EVENTS else source.label,
            "movable_label": MOVABLE_SPAN_LABEL if source is EVENTS else source.label,
            "in_log": IN_LOG,
        }
    )
    found = database.rows(query, {"names": names, "kind": source.kind}, binary=True)
    entries, scope = [], CONVERSATION if source.movable else STORE
    for subject, is_movable, keys, hashes, labels in found:
        salt = secrets.token_bytes(SALT_BYTES)
        entry = SealEntry(source.kind, subject, MOVABLE if is_movable else scope, salt, a2b_hex(hashes), labels)
        entries.append(UnsealedEntry(entry, a2b_hex(keys)))
    return entries
