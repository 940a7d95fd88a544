"""Handing out an original."""

from toolwitness.errors import NotFound
from toolwitness.services.caller import Caller
from toolwitness.store.engine.database import insert_rows
from toolwitness.store.reads.originals import StoredOriginal
from toolwitness.store.reads.timeline import StoredTimeline


def download(caller: Caller, conversation: str, digest: str) -> StoredOriginal:
    """Who took it is on record before they have it."""
    with caller.database.exclusive():  # or an erasure could miss that record
        if (stored := StoredTimeline(caller.database, conversation).original(digest)) is None:
            raise NotFound("That conversation has no event with that digest.")
        row = {"conversation": conversation, "event": stored.id, "digest": digest}
        insert_rows(caller.database, "stored_downloads", [row | {"time_us": caller.now, "downloaded_by": caller.name}])
    return stored
