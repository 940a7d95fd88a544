"""Finds conversations by the words of their messages, or by an id, and lists them."""

import re
from typing import Any, NamedTuple

from toolwitness.events.times import Micros, to_rfc3339
from toolwitness.events.values import unescaped
from toolwitness.masking.masker import credential_masker
from toolwitness.store.engine.database import Database
from toolwitness.store.reads.filters import FindingFilter, rarely
from toolwitness.store.reads.words import Words, is_plain, marked_parts, pattern_of

_AFTER = 200  # characters of a passage after its word
_AROUND = 600, 2000  # bytes before and after it, with room for escapes
_TRACE_ID = re.compile("[0-9a-f]{32}")
_SPARE = 20  # candidates beyond a page
_IS_SHORT = "(text_in = 'original' OR type = 'draft.decision')"  # a long draft's original is empty
_FIELDS = "JSONExtract(original, 'Tuple(arguments String, content String)')"
# As the `messages` view reads a short tool event.
_SHORT_TEXT = f"""multiIf(type != 'tool.call', ({_FIELDS} AS fields).content,
    isValidJSON(fields.arguments), JSONExtractRaw(fields.arguments), fields.arguments)"""


class Hit(NamedTuple):
    """A conversation that was found or listed."""

    conversation: str
    matched: str | None  # message, or the kind of id; None in a plain list
    passage: str
    marks: list[tuple[int, int]]  # where the words stand in the passage
    time: Micros  # of the match; in a plain list, of the latest finding that was chosen
    agents: list[str]
    users: list[str]
    blocked: int
    unobservable: int

    def to_json(self) -> dict[str, Any]:
        return self._asdict() | {"time": to_rfc3339(self.time)}

    def parts(self) -> list[tuple[str, bool]]:
        return marked_parts(self.passage, self.marks)


def list_conversations(database: Database, wanted: FindingFilter, limit: int, offset: int = 0) -> list[Hit]:
    """Those that have a wanted finding, the latest first."""
    condition, parameters = wanted.to_sql()
    sql = f"""SELECT conversation, NULL, '', toUnixTimestamp64Micro(max(time)) AS latest
        FROM current_findings WHERE {condition}
        GROUP BY conversation ORDER BY latest DESC, conversation LIMIT {limit:d} OFFSET {offset:d}"""
    return _hits(database, list(database.rows(sql, parameters)), None)


def search(database: Database, text: str, wanted: FindingFilter, limit: int, offset: int = 0) -> list[Hit]:
    """Matches of an id first, and then the latest. All words must stand in one message. Raises UserError."""
    text = text.encode(errors="replace").decode().strip()
    words, (condition, parameters) = Words(text), wanted.to_sql()
    parameters |= {"text": text, "longest": f"(?i){pattern_of(words.longest)}"}
    for n, word in enumerate(words.each):
        parameters[f"word{n}"] = word if is_plain(word) else f"(?i){pattern_of(word)}"
    # The pass over everything is kept cheap: it cuts no passage and does without FINAL. So it can name a conversation
    # that a span has since left, which the second query drops.
    chosen = (
        "1" if condition == "1" else f"conversation IN (SELECT conversation FROM current_findings WHERE {condition})"
    )
    sql = f"""SELECT conversation FROM ({_matches(text, words, exact=False)}) WHERE {chosen} GROUP BY conversation
        ORDER BY min((kind = 'message', -toUnixTimestamp64Micro(time))), conversation
        LIMIT {limit + _SPARE:d} OFFSET {offset:d}"""
    if not (names := [name for (name,) in database.rows(sql, parameters)]):
        return []
    sql = f"""SELECT conversation, argMin((kind, shown, toUnixTimestamp64Micro(time)),
            (kind = 'message', -toUnixTimestamp64Micro(time), kind, shown))
        FROM ({_matches(text, words, exact=True)}) GROUP BY conversation"""
    best = dict(database.rows(sql, parameters | {"names": names}))
    found = [(name, *best[name]) for name in names if name in best][:limit]
    rows = [(name, kind, _passage(shown, words) if kind == "message" else text, at) for name, kind, shown, at in found]
    return _hits(database, rows, words)


def _matches(text: str, words: Words, *, exact: bool) -> str:
    """A query for each match's conversation, time and kind. If `exact`, only in `names`, and with a passage."""
    among = "conversation IN %(names)s" if exact else "1"
    rows = f"{'FINAL' * exact} WHERE {among} AND NOT moved"
    has_words = _holds("text", words)
    may_hold = rf"{_IS_SHORT} AND ({_holds('original', words)} OR position(original, '\\u00') > 0)"
    start = f"greatest(1, toInt64(position(text, extract(text, %(longest)s))) - {_AROUND[0]})"
    cut = f"toValidUTF8(substring(text, {start}, {sum(_AROUND)} + length(%(longest)s)))"
    around = cut if exact else "''"
    in_pieces = "0"
    if _TRACE_ID.fullmatch(text):
        in_pieces = f"""notEmpty(pieces) AND conversation IN (
            SELECT conversation FROM stored_pieces WHERE {among} AND position(text, %(text)s) > 0)"""
    is_span = "form = 'span' AND startsWith(id, concat(lower(%(text)s), '-'))"
    may_name = "position(original, concat('\"', %(text)s, '\"')) > 0"
    return f"""
        SELECT conversation, time, if(call_id = %(text)s, 'call', 'message') AS kind, {around} AS shown
        FROM stored_messages {rows} AND (call_id = %(text)s OR {has_words})
        UNION ALL
        SELECT conversation, time, multiIf(
            conversation = %(text)s, 'conversation', id = %(text)s, 'event', in_trace, 'trace',
            JSONExtractString(original, 'call_id') = %(text)s, 'call',
            JSONExtractString(original, 'trace_id') = %(text)s, 'trace',
            {has_words}, 'message', '') AS kind, {around}
        FROM (
            SELECT conversation, time, id, original, ({is_span}) OR ({in_pieces}) AS in_trace,
                if({_IS_SHORT}, {_SHORT_TEXT}, '') AS text
            FROM stored_events {rows} AND (conversation = %(text)s OR id = %(text)s
                OR in_trace OR {may_name} OR ({may_hold})))
        WHERE kind != ''
        UNION ALL
        SELECT conversation, time, if(user = %(text)s, 'user', 'message'), {around} FROM (
            SELECT conversation, time, user, if(`check` = 'citation',
                concat(subject, ': ', quote_text), '') AS text
            FROM current_findings WHERE {rarely(f"{among} AND (user = %(text)s OR `check` = 'citation')")})
        WHERE user = %(text)s OR {has_words}"""


def unsearched_notice(database: Database) -> str | None:
    """Events of format 7 have no rows of messages."""
    unread = "NOT moved AND text_in = ''"
    [(count,)] = database.rows(f"""SELECT uniqExact(conversation) FROM stored_events FINAL
        WHERE {unread} AND conversation IN (SELECT conversation FROM stored_events WHERE {unread})""")
    advice = "An earlier version stored them; `toolwitness replay --apply` makes their words searchable."
    return f"Conversations whose messages were not all searched: {count:,}. {advice}" if count else None


def _holds(column: str, words: Words) -> str:
    """A pattern is the slowest, so it is kept for the words that need one."""
    return " AND ".join(
        f"{'positionCaseInsensitive' if is_plain(word) else 'match'}({column}, %(word{n})s) > 0"
        for n, word in enumerate(words.each)
    )


def _passage(text: str, words: Words) -> str:
    return words.passage(credential_masker().mask_name(unescaped(text)), _AFTER)  # the store may keep credentials


def _hits(database: Database, rows: list[tuple[Any, ...]], words: Words | None) -> list[Hit]:
    sql = """SELECT conversation, arraySort(groupUniqArrayIf(5)(toString(agent), agent != '')),
            arraySort(groupUniqArrayIf(5)(user, user != '')), countIf(verdict = 'blocked'),
            countIf(verdict = 'unobservable')
        FROM current_findings WHERE conversation IN %(names)s GROUP BY conversation"""
    about = {name: rest for name, *rest in database.rows(sql, {"names": [row[0] for row in rows]})} if rows else {}
    return [
        Hit(name, kind, passage, words.marks(passage) if words else [], time, *about.get(name, ([], [], 0, 0)))
        for name, kind, passage, time in rows
    ]


def count_conversations(database: Database, wanted: FindingFilter) -> int:
    condition, parameters = wanted.to_sql()
    sql = f"SELECT uniqExact(sipHash64(conversation)) FROM current_findings WHERE {condition}"
    [(count,)] = database.rows(sql, parameters)
    return int(count)
