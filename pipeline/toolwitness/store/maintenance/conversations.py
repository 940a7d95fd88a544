"""Going through all of a store's conversations, a bounded batch at a time."""

import logging
from collections.abc import Collection, Iterator

from toolwitness.audit.batches import BATCH_RECORDS
from toolwitness.audit.conversion import convert
from toolwitness.store.engine.database import Database
from toolwitness.store.errors import StoreError
from toolwitness.store.writes.audit_store import ClickHouseAuditStore
from toolwitness.store.writes.erasures import remove_replaced_parts

logger = logging.getLogger(__name__)

_PAGE = 5000


def conversation_batches(
    database: Database, only: Collection[str] = (), *, with_emptied: bool = False
) -> Iterator[list[str]]:
    """Names, in order. It reads by pages, so that the store may be written to in between."""
    chosen = "AND conversation IN %(only)s" if only else ""
    chosen += "" if with_emptied else " AND (events > 0 OR NOT judged)"  # all their spans have moved to others
    query = f"""
        SELECT conversation, events FROM stored_conversations FINAL
        WHERE conversation > %(after)s {chosen} ORDER BY conversation LIMIT {_PAGE}"""
    after = ""
    while page := list(database.rows(query, {"after": after, "only": list(only)})):
        batch, events = [], 0
        for after, count in page:
            batch.append(after)
            events += count
            if events >= BATCH_RECORDS:
                yield batch
                batch, events = [], 0
        if batch:
            yield batch


def convert_earlier_formats(database: Database, only: Collection[str] = ()) -> None:
    """Store the originals that were written in format 7 in pieces, and give the `messages` view their texts."""
    query = """
        SELECT DISTINCT conversation FROM current_events
        WHERE conversation IN %(names)s AND text_in = ''"""
    store, converted = ClickHouseAuditStore(database), False
    for batch in conversation_batches(database, only):
        with database.exclusive():
            if names := [name for (name,) in database.rows(query, {"names": batch})]:
                convert(store, names)
                converted = True
    if converted:  # the new rows have replaced the old ones, whose space this frees
        try:
            database.command("OPTIMIZE TABLE stored_events FINAL")
        except StoreError as error:  # such as an account with no OPTIMIZE grant, or too little free disk
            logger.warning("The space of the converted originals is freed only as ClickHouse merges them. %s", error)
        else:
            remove_replaced_parts(database, "stored_events")
