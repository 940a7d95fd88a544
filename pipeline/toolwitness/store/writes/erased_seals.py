"""Erasure's share of sealing: an entry and its salt go, and what shows whose leaf it was stays.

See docs/reference/seals.md.
"""

from collections.abc import Collection
from hashlib import sha256

from toolwitness.store.engine.database import Database, Parameters
from toolwitness.store.engine.mutations import delete_where

SEALS = "stored_seals"

# The link must equal `link_of` in sealing/entries.py.
_KEEP_LINKS = """
    INSERT INTO stored_erased_seals (name_digest, position, draft, followed, scope, link)
    SELECT SHA256(subject), position, draft, %(followed)s, scope, unhex(hex(SHA256(concat('link', salt))))
    FROM stored_seals WHERE {chosen}"""
_KINDS = "kind IN ('event', 'review', 'judgement')"
_OF_CONVERSATIONS = f"{_KINDS} AND subject IN %(names)s"
# A movable entry holds one row. A span's label begins with its digest, and a review's with its finding.
_FOLLOWED = f"""{_OF_CONVERSATIONS} AND scope = 'movable' AND if(kind = 'event',
    substring(JSONExtractString(labels, 1), 1, 64) IN (
        SELECT lower(hex(digest)) FROM stored_moves WHERE moved_to IN %(erased)s)
    AND (subject, substring(JSONExtractString(labels, 1), 1, 64)) NOT IN (
        SELECT conversation, lower(hex(digest)) FROM current_events WHERE conversation IN %(names)s),
    (subject, splitByChar(' ', JSONExtractString(labels, 1))[1]) NOT IN (
        SELECT conversation, finding FROM stored_reviews WHERE conversation IN %(names)s))"""


def erase_seals(database: Database, names: Collection[str]) -> None:
    """Of whole conversations. Safe to repeat."""
    values = {"names": list(names), "followed": False}
    if list(database.rows(f"SELECT 1 FROM stored_seals WHERE {_OF_CONVERSATIONS} LIMIT 1", values)):
        database.command(_KEEP_LINKS.format(chosen=_OF_CONVERSATIONS), values)
        # By digest, since ClickHouse keeps the text of the statement.
        digests = [sha256(name.encode()).hexdigest() for name in names]
        _delete(database, f"{_KINDS} AND lower(hex(SHA256(subject))) IN %(chosen)s", digests)


def erase_seals_left_in(database: Database, homes: Collection[str], erased: Collection[str]) -> None:
    """Of the spans that moved from these homes to erased conversations, and of the reviews that went with them."""
    values: Parameters = {"names": list(homes), "erased": list(erased), "followed": True}
    if homes and (leaves := list(database.rows(f"SELECT position, draft FROM stored_seals WHERE {_FOLLOWED}", values))):
        database.command(_KEEP_LINKS.format(chosen="(position, draft) IN %(leaves)s"), {**values, "leaves": leaves})
        _delete(database, "(position, draft) IN %(chosen)s", leaves)


def delete_drafts(database: Database, drafts: Collection[int]) -> None:
    _delete(database, "draft IN %(chosen)s", drafts)


def _delete(database: Database, condition: str, chosen: Collection[object]) -> None:
    delete_where(database, SEALS, condition, {"chosen": list(chosen)})
