"""The repairs that stand beside originals."""

from collections.abc import Sequence

import orjson

from toolwitness.audit.store import StoredRepair
from toolwitness.events.values import as_text
from toolwitness.store.database import Database

_COLUMNS = ("conversation", "event", "digest", "time_us", "dialect", "edits", "patch", "unmended", "warnings")


def write_repairs(database: Database, repairs: Sequence[StoredRepair]) -> None:
    rows = [(*repair[:5], *map(as_text, repair[5:8]), repair.warnings) for repair in repairs]
    database.insert("stored_repairs", _COLUMNS, orjson.dumps(rows)[1:-1], "JSONCompactEachRow")


def repair_of(database: Database, conversation: str, event_id: str) -> StoredRepair | None:
    """None if the event's history holds no block. Of two originals with one id, that of the one that is judged."""
    sql = """
        SELECT conversation, event, digest, toUnixTimestamp64Micro(time), dialect, edits, patch, unmended, warnings
        FROM repairs
        WHERE conversation = %(conversation)s AND event = %(event)s AND digest <= (
            SELECT ifNull(minOrNull(digest), repeat('f', 64)) FROM events
            WHERE conversation = %(conversation)s AND id = %(event)s)
        ORDER BY digest LIMIT 1"""
    rows = list(database.rows(sql, {"conversation": conversation, "event": event_id}))
    return next((StoredRepair._make([*row[:5], *map(orjson.loads, row[5:8]), list(row[8])]) for row in rows), None)
