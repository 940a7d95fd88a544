"""The repairs that stand beside originals."""

import orjson

from toolwitness.audit.store import StoredRepair
from toolwitness.store.engine.database import Database

_AS_JSON = ("edits", "patch", "unmended")


def repair_of(database: Database, conversation: str, event_id: str) -> StoredRepair | None:
    """None if the event's history holds no block. Of two originals with one id, that of the one that is judged."""
    sql = """
        SELECT conversation, event, digest, toUnixTimestamp64Micro(time), dialect, edits, patch, unmended, warnings
        FROM repairs
        WHERE conversation = %(conversation)s AND event = %(event)s AND digest <= (
            SELECT ifNull(minOrNull(digest), repeat('f', 64)) FROM events
            WHERE conversation = %(conversation)s AND id = %(event)s)
        ORDER BY digest LIMIT 1"""
    for row in list(database.rows(sql, {"conversation": conversation, "event": event_id})):
        values = dict(zip(StoredRepair._fields, row, strict=True))
        return StoredRepair(**values | {name: orjson.loads(values[name]) for name in _AS_JSON})
    return None
