"""Handing out an original."""

from collections.abc import Sequence

from toolwitness.errors import NotFound
from toolwitness.events.record import Record
from toolwitness.services.caller import Caller
from toolwitness.services.examples import Example, example_of
from toolwitness.store.engine.database import insert_rows
from toolwitness.store.reads.findings import has_conversation
from toolwitness.store.reads.originals import StoredOriginal
from toolwitness.store.reads.timeline import StoredTimeline


def download(caller: Caller, conversation: str, digest: str) -> StoredOriginal:
    """Who took it is on record before they have it."""
    with caller.database.exclusive():  # or an erasure could miss that record
        if (stored := StoredTimeline(caller.database, conversation).original(digest)) is None:
            raise NotFound("That conversation has no event with that digest.")
        _note(caller, conversation, [stored])
    return stored


def download_example(caller: Caller, name: str) -> Example:
    example = example_of(caller, name)
    with caller.database.exclusive():
        if not has_conversation(caller.database, example.finding.conversation):
            raise NotFound("Its conversation has just been erased.")
        _note(caller, example.finding.conversation, example.records)
    return example


def _note(caller: Caller, conversation: str, taken: Sequence[StoredOriginal | Record]) -> None:
    row = {"conversation": conversation, "time_us": caller.now, "downloaded_by": caller.name}
    rows = [row | {"event": each.id, "digest": each.digest.hex()} for each in taken]
    insert_rows(caller.database, "stored_downloads", rows)
