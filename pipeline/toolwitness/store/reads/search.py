"""Finds conversations by the words of their messages, or by an id, and lists them."""

import json
import re
from contextlib import suppress
from typing import Any, NamedTuple

from toolwitness.errors import UserError
from toolwitness.events.times import Micros, to_rfc3339
from toolwitness.masking.masker import credential_masker
from toolwitness.store.engine.database import Database
from toolwitness.store.reads.filters import FindingFilter

MAX_CHARS = 500
MAX_WORDS = 10

_BEFORE, _AFTER = 80, 200  # characters of a passage, around its first word
_ESCAPE_LENGTH = 6
_WORD = re.compile(r'"([^"]+)"|(\S+)')
_ESCAPES = re.compile(r"(?:\\+u[0-9a-fA-F]{4})+")
_TRACE_ID = re.compile("[0-9a-f]{32}")
_SPARE = 20  # candidates beyond a page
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

    @property
    def first_match(self) -> str | None:
        return self.passage[slice(*self.marks[0])] if self.marks else None

    def parts(self) -> list[tuple[str, bool]]:
        """The passage, cut into what is marked and what is not."""
        edges = [0, *(edge for mark in self.marks for edge in mark), len(self.passage)]
        return [(self.passage[edges[n] : edges[n + 1]], n % 2 == 1) for n in range(len(edges) - 1)]


def list_conversations(database: Database, wanted: FindingFilter, limit: int, offset: int = 0) -> list[Hit]:
    """Those that have a wanted finding, the latest first."""
    condition, parameters = wanted.to_sql()
    sql = f"""SELECT conversation, NULL, '', toUnixTimestamp64Micro(max(time)) AS latest
        FROM current_findings WHERE {condition}
        GROUP BY conversation ORDER BY latest DESC, conversation LIMIT {limit:d} OFFSET {offset:d}"""
    return _hits(database, list(database.rows(sql, parameters)), [])


def search(database: Database, text: str, wanted: FindingFilter, limit: int, offset: int = 0) -> list[Hit]:
    """Matches of an id first, and then the latest. All words must stand in one message. Raises UserError."""
    text = text.encode(errors="replace").decode().strip()
    words = [phrase or word for phrase, word in _WORD.findall(text)]
    if not words or len(text) > MAX_CHARS or len(words) > MAX_WORDS:
        raise UserError(f"Search for 1 to {MAX_WORDS} words, of at most {MAX_CHARS} characters in all.")
    condition, parameters = wanted.to_sql()
    parameters["text"] = text
    for n, word in enumerate(words):
        parameters |= {f"word{n}_{m}": form for m, form in enumerate(_spellings(word))}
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


def _matches(text: str, words: list[str], *, exact: bool) -> str:
    """A query for each match's conversation, time and kind. If `exact`, only in `names`, and with a passage."""
    among = "conversation IN %(names)s" if exact else "1"
    rows = f"{'FINAL' * exact} WHERE {among} AND NOT moved"
    places = [
        " OR ".join(f"{_place('text', form, f'word{n}_{m}')} > 0" for m, form in enumerate(_spellings(word)))
        for n, word in enumerate(words)
    ]
    has_words = " AND ".join(f"({each})" for each in places)
    in_original = [
        f"{_place('original', word, f'word{n}_0')} > 0"
        for n, word in enumerate(words)
        if word.isprintable() and not set(word) & set('"\\/')  # JSON writes it as it is, or with \u
    ]
    may_hold = rf"text_in = 'original' AND ({' AND '.join(in_original) or '1'} OR position(original, '\\u') > 0)"
    # With room for escapes. `_passage` cuts it to size.
    start = f"greatest(1, greatest({', '.join(_first(words[0]))}) - {_BEFORE * _ESCAPE_LENGTH})"
    around = f"substringUTF8(text, {start}, {(_BEFORE + _AFTER + len(words[0])) * _ESCAPE_LENGTH})" if exact else "''"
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
                if(text_in = 'original', {_SHORT_TEXT}, '') AS text
            FROM stored_events {rows} AND (conversation = %(text)s OR id = %(text)s
                OR in_trace OR {may_name} OR ({may_hold})))
        WHERE kind != ''
        UNION ALL
        SELECT conversation, time, 'user', '' FROM current_findings WHERE {among} AND user = %(text)s"""


def unsearched_notice(database: Database) -> str | None:
    """Events of format 7 have no rows of messages."""
    unread = "NOT moved AND text_in = ''"
    [(count,)] = database.rows(f"""SELECT uniqExact(conversation) FROM stored_events FINAL
        WHERE {unread} AND conversation IN (SELECT conversation FROM stored_events WHERE {unread})""")
    advice = "An earlier version stored them; `toolwitness replay --apply` makes their words searchable."
    return f"Conversations whose messages were not all searched: {count:,}. {advice}" if count else None


def _spellings(word: str) -> list[str]:
    """A tool's result is often JSON itself, whose escapes are part of the message's text."""
    escaped = (json.dumps(each)[1:-1] for each in (word, word.lower(), word.upper(), word.capitalize()))
    return [word] if word.isascii() else [word, *dict.fromkeys(each.lower() for each in escaped)]


def _place(column: str, word: str, parameter: str) -> str:
    """Ignoring case in all of Unicode is the slowest, so it is kept for the words that need it."""
    function = "position" if word.lower() == word.upper() else "positionCaseInsensitive" + "UTF8" * (not word.isascii())
    return f"{function}({column}, %({parameter})s)"


def _first(word: str) -> list[str]:
    """Where each spelling of the first word stands, in characters."""
    return [f"toInt64(positionCaseInsensitiveUTF8(text, %(word0_{n})s))" for n in range(len(_spellings(word)))]


def _passage(text: str, words: list[str]) -> str:
    text = credential_masker().mask_name(_ESCAPES.sub(_unescaped, text))  # the store may keep credentials
    found = re.search(re.escape(words[0]), text, re.IGNORECASE)
    start, end = (max(found.start() - _BEFORE, 0), found.end() + _AFTER) if found else (0, _AFTER)
    return "…" * (start > 0) + " ".join(text[start:end].split()) + "…" * (end < len(text))


def _unescaped(escapes: re.Match[str]) -> str:
    with suppress(UnicodeDecodeError):  # half of a surrogate pair stays as it was written
        return bytes.fromhex(re.sub(r"\\+u", "", escapes[0])).decode("utf-16-be")
    return escapes[0]


def _hits(database: Database, rows: list[tuple[Any, ...]], words: list[str]) -> list[Hit]:
    sql = """SELECT conversation, arraySort(groupUniqArrayIf(5)(toString(agent), agent != '')),
            arraySort(groupUniqArrayIf(5)(user, user != '')), countIf(verdict = 'blocked'),
            countIf(verdict = 'unobservable')
        FROM current_findings WHERE conversation IN %(names)s GROUP BY conversation"""
    about = {name: rest for name, *rest in database.rows(sql, {"names": [row[0] for row in rows]})} if rows else {}
    pattern = re.compile("|".join(map(re.escape, sorted(words, key=len, reverse=True))), re.IGNORECASE)
    hits = []
    for name, kind, passage, time in rows:
        marks = [found.span() for found in pattern.finditer(passage) if found[0]]
        hits.append(Hit(name, kind, passage, marks, time, *about.get(name, ([], [], 0, 0))))
    return hits
