"""Finding all that is stored of a user or a conversation, in order to erase it."""

import re
from collections.abc import Collection, Iterator
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from toolwitness.audit.traces import ERASED, TraceEntry, user_digest, users_by_conversation
from toolwitness.dialects.fields import identifier, mapping
from toolwitness.events.bounds import shortened
from toolwitness.events.dimensions import dimensions_of
from toolwitness.events.models import EVENT_MODELS
from toolwitness.events.record import Record
from toolwitness.readers.otlp.records import OUTLINE
from toolwitness.readers.unreadable import CONVERSATION, PERHAPS_USER, USER, Name, names_in
from toolwitness.store.engine.database import Database
from toolwitness.store.engine.mutations import delete_where
from toolwitness.store.reads.originals import select_originals

_BATCH = 200
_MENTIONING = """
    SELECT DISTINCT conversation FROM (
        SELECT conversation FROM current_events WHERE position(original, %(word)s) > 0
        UNION ALL
        SELECT conversation FROM stored_pieces WHERE position(text, %(word)s) > 0)"""
_TRACES = f"""
    SELECT {", ".join(TraceEntry._fields)} FROM stored_traces FINAL
    WHERE trace IN (SELECT trace FROM stored_traces WHERE user = %(digest)s) ORDER BY trace"""
_READABLE = [*EVENT_MODELS, OUTLINE, "log.line"]


class Belongings(NamedTuple):
    conversations: set[str]
    doubtful: dict[str, str]  # conversations that may be the user's too, each with the cause of the doubt


def belongings_of(database: Database, user: str) -> Belongings:
    found = Belongings(_naming(database, user), {})
    _add_by_trace(database, user, found)
    _add_unreadable(database, shortened(user), found)
    return found


def unreadable_of(database: Database, conversations: Collection[str]) -> set[str]:
    """Where the events of these conversations are filed that were too broken to be filed with them."""
    names = {Name(name, is_whole=True) for name in conversations}
    strays = select_originals(database, "startsWith(conversation, 'unreadable-')", {})
    return {each.conversation for each in strays if not names.isdisjoint(names_in(each.original, CONVERSATION))}


def forget_user(database: Database, user: str) -> None:
    """Remove the marks that the user's spans left outside any conversation."""
    values = {"digest": user_digest(user), "none": ERASED}
    condition = "user = %(digest)s AND conversation = %(none)s"
    if list(database.rows(f"SELECT 1 FROM stored_traces WHERE {condition} LIMIT 1", values)):
        delete_where(database, "stored_traces", condition, values)


def _naming(database: Database, user: str) -> set[str]:
    """Originals are read too: an event may have no finding yet, and a finding of an earlier format has no user."""
    stored = shortened(user)
    query = "SELECT DISTINCT conversation FROM current_findings WHERE user = %(user)s"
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


def _users_of(record: Record) -> Iterator[str | None]:
    if record.role:
        yield record.role.dimensions.user
    for event in record.events:
        yield dimensions_of(event.labels).user
        if event.type == "model.call":  # the providers' own fields for the person behind a request
            request = mapping(event.request)
            given = (
                request.get("user"),
                request.get("safety_identifier"),
                mapping(request.get("metadata")).get("user_id"),
            )
            yield from (shortened(identifier(each)) for each in given)


def _add_by_trace(database: Database, user: str, found: Belongings) -> None:
    digest = user_digest(user)
    entries = map(TraceEntry._make, database.rows(_TRACES, {"digest": digest}))
    for trace, own in groupby(entries, attrgetter("trace")):
        for conversation, users in users_by_conversation(list(own)).items():
            if digest in users:
                found.conversations.add(conversation)
            elif not users:
                found.doubtful[conversation] = f"its trace {trace} names this user and others"


def _add_unreadable(database: Database, user: str, found: Belongings) -> None:
    for each in select_originals(database, "type NOT IN %(readable)s", {"readable": _READABLE}):
        if Name(user, is_whole=True) in names_in(each.original, USER):
            found.conversations.add(each.conversation)
        elif any(name.may_be(user) for name in names_in(each.original, PERHAPS_USER)):
            found.doubtful[each.conversation] = f"its unreadable event from {each.source} may name this user"
