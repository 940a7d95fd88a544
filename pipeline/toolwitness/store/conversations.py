"""Going through all of a store's conversations, a bounded batch at a time."""

from collections.abc import Collection, Iterator

from toolwitness.audit.batches import BATCH_RECORDS
from toolwitness.store.database import Database

_PAGE = 5000


def conversation_batches(database: Database, only: Collection[str] = ()) -> Iterator[list[str]]:
    """Names, in order. It reads by pages, so that the store may be written to in between."""
    chosen = "AND conversation IN %(only)s" if only else ""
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
