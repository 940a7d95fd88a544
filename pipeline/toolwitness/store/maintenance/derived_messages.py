"""Whether the `messages` view shows what the originals say."""

from collections.abc import Collection, Iterator, Sequence
from hashlib import sha256
from typing import Any

from toolwitness.audit.conversion import restate_texts
from toolwitness.audit.store import StoredRepair
from toolwitness.events.record import Record
from toolwitness.history.transcript.texts import MessageText
from toolwitness.store.engine.database import Database
from toolwitness.store.writes.audit_store import ClickHouseAuditStore

_MESSAGES = """
    SELECT conversation, lower(hex(key)), toUnixTimestamp64Micro(time), thread, role, kind, tool, call_id,
        lower(hex(SHA256(text)))
    FROM current_messages WHERE conversation IN %(names)s"""
_PLACES = """
    SELECT conversation, lower(hex(digest)), id, text_in FROM current_events
    WHERE conversation IN %(names)s"""


def message_differences(database: Database, names: Collection[str], *, sealed: bool) -> Iterator[tuple[str, str, str]]:
    """Each one's conversation, id and description.

    Originals of format 7 have no messages until they are converted, which the first seal does.
    """
    if not names:
        return
    derived = _Derived(database)
    for _ in restate_texts(derived, names):
        pass
    places = list(database.rows(_PLACES, {"names": list(names)}))
    unconverted = {name for name, _, _, text_in in places if not (text_in or sealed)}
    for name, digest, event, text_in in places:
        if text_in != derived.places.get((name, digest), text_in) and name not in unconverted:
            yield name, event, "The `messages` view looks for this event's text in the wrong place."
    for name, key, *stored in database.rows(_MESSAGES, {"names": list(names)}):
        if stored != (expected := derived.messages.pop((name, key), None)) and name not in unconverted:
            yield name, key, f"This message is {'not as the originals have it' if expected else 'in no original'}."
    for (name, key), (_, _, role, kind, *_) in derived.messages.items():
        if name not in unconverted:
            yield name, key, f"The originals have this message ({role}, {kind}), but it is not stored."


class _Derived(ClickHouseAuditStore):
    """Notes what would be written."""

    def __init__(self, database: Database) -> None:
        super().__init__(database)
        self.messages: dict[tuple[str, str], list[Any]] = {}
        self.places: dict[tuple[str, str], str] = {}

    def records(self, conversations: Collection[str]) -> Iterator[Record]:
        for record in super().records(conversations):
            self.places[record.conversation, record.digest.hex()] = "original" if record.is_plain else "stored_messages"
            yield record

    def write_messages(self, messages: Sequence[MessageText]) -> None:
        for each in messages:  # one that comes again has an earlier time, which is the one that counts
            digest = sha256(each.text.encode()).hexdigest()
            fields = [each.thread, each.role, each.kind, each.tool or "", each.call_id or ""]
            self.messages[each.conversation, each.key.hex()] = [each.time, *fields, digest]

    def write_repairs(self, repairs: Sequence[StoredRepair]) -> None:
        """A release may mend otherwise, so these are not compared."""
