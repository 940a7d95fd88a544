"""Finding every conversation of one user, in order to erase them."""

import re

from toolwitness.events.bounds import shortened
from toolwitness.events.dimensions import dimensions_of
from toolwitness.events.record import Record
from toolwitness.store.database import Database
from toolwitness.store.originals import select_originals

_BATCH = 200
_MENTIONING = """
    SELECT DISTINCT conversation FROM (
        SELECT conversation FROM stored_events FINAL WHERE NOT moved AND position(original, %(word)s) > 0
        UNION ALL
        SELECT conversation FROM stored_pieces WHERE position(text, %(word)s) > 0)"""


def conversations_of_user(database: Database, user: str) -> set[str]:
    """Originals are read too: an event may have no finding yet, and a finding of an earlier format has no user."""
    stored = shortened(user)
    query = "SELECT DISTINCT conversation FROM findings WHERE user = %(user)s"
    found = {name for (name,) in database.rows(query, {"user": stored})}
    # JSON writers escape other characters each in their own way, and a piece may end at a brace or a quote.
    word = max(re.findall("[A-Za-z0-9_.-]+", user), key=len, default="")
    others = sorted({name for (name,) in database.rows(_MENTIONING, {"word": word})} - found)
    for start in range(0, len(others), _BATCH):
        for original in select_originals(
            database, "conversation IN %(names)s", {"names": others[start : start + _BATCH]}
        ):
            if original.conversation not in found and stored in _users_of(original.record()):
                found.add(original.conversation)
    return found


def _users_of(record: Record) -> set[str | None]:
    named = {dimensions_of(event.labels).user for event in record.events}
    return named | {record.role.dimensions.user} if record.role else named
