"""Excerpts of an agent's text, with the relevant part highlighted."""

import re
from collections import defaultdict
from difflib import SequenceMatcher
from itertools import islice
from typing import Any, Literal, NamedTuple

import orjson

from toolwitness.checks.citation import normalised
from toolwitness.events.values import as_text

SHOWN_CHARS = 3000

_CONTEXT = 300
_SEARCHED_CHARS = 1_000_000
_COMPARED_CHARS = 1000
_SHINGLE = 4
_CHUNK = 4096


class Span(NamedTuple):
    text: str
    tag: Literal["mark", "del", "ins"] | None = None


class Passage(NamedTuple):
    label: str
    spans: list[Span]
    note: str = ""


def readable(value: Any) -> str:
    """Text exactly as it is; anything else as indented JSON."""
    return value if isinstance(value, str) else orjson.dumps(value, option=orjson.OPT_INDENT_2).decode()


def passage(label: str, value: Any, note: str = "") -> Passage:
    if value is None:
        return Passage(label, [], "not recorded")
    text = readable(value)
    if len(text) > SHOWN_CHARS and not note:
        note = f"start of {len(text):,} characters"
    return Passage(label, [Span(_start(text, SHOWN_CHARS))], note)


def changed(before: Any, after: Any) -> list[Passage]:
    """Return the before and after passages, with the part in which they differ marked."""
    if before is None or after is None:
        return [passage("Before", before), passage("After", after)]
    # Beside raw text, indentation of our own would look like a change.
    old, new = map(as_text if isinstance(before, str) or isinstance(after, str) else readable, (before, after))
    start = _common(old, new)
    end = _common(old[start:][::-1], new[start:][::-1])
    return [
        Passage("Before", _around(old, start, len(old) - end, "del")),
        Passage("After", _around(new, start, len(new) - end, "ins")),
    ]


def arguments(value: Any) -> Passage:
    """Return a call's arguments as a passage, marking the position where they stop being valid JSON, if any."""
    if isinstance(value, str) and value.strip():
        try:
            orjson.loads(value)
        except orjson.JSONDecodeError as error:
            spans = _around(value, error.pos, error.pos + 1, "mark")
            if error.pos >= len(value):
                spans.append(Span(" ◂ ends here", "mark"))
            return Passage("Arguments, as the model wrote them", spans, f"not JSON at character {error.pos:,}")
    return passage("Arguments, as the model wrote them", value)


def quote_in(source: str, quote: str) -> list[Passage]:
    """The quote beside its place in the source, or beside the passage that is most like it."""
    text, wanted = source, quote
    if (at := text.find(wanted)) < 0:
        text, wanted = normalised(source[:_SEARCHED_CHARS]), normalised(quote[:_SEARCHED_CHARS])
        at = text.find(wanted)
    quoted = passage("The draft quotes", quote)
    if at >= 0:
        return [quoted, Passage("The source says", _around(text, at, at + len(wanted), "mark"), "the quote is there")]
    note = "the quote is not there"
    if len(source) > _SEARCHED_CHARS:
        note = f"the quote is not in the first {_SEARCHED_CHARS:,} characters"
    sought = wanted[:_COMPARED_CHARS]
    if (at := _nearest(text, sought)) < 0:
        return [quoted, passage("The source says", text, f"{note}, nor anything like it")]
    start, end = max(0, at - _CONTEXT), at + len(sought) + _CONTEXT
    near = "…" * (start > 0) + text[start:end] + "…" * (end < len(text))
    ours, theirs = _compared(sought.split(" "), near.split(" "))
    ours.append(Span("…" * (sought != wanted)))
    return [
        Passage("The draft quotes", ours, "differences underlined"),
        Passage("Nearest passage", theirs, note),
    ]


def _compared(quoted: list[str], source: list[str]) -> tuple[list[Span], list[Span]]:
    ours, theirs = [], []
    for kind, start, end, source_start, source_end in SequenceMatcher(None, quoted, source, False).get_opcodes():
        same = kind == "equal"
        if end > start:
            ours += [Span(" ".join(quoted[start:end]), None if same else "ins"), Span(" ")]
        if source_end > source_start:
            theirs += [Span(" ".join(source[source_start:source_end]), "mark" if same else None), Span(" ")]
    return ours, theirs


def _nearest(text: str, quote: str) -> int:
    """Return where the text is most like the quote, or -1.

    Each short piece of the quote votes for where the whole would start. A common piece's votes count for less.
    """
    votes: defaultdict[int, float] = defaultdict(float)
    for offset in range(0, len(quote) - _SHINGLE + 1, len(quote) // 60 + 1):
        found = [each.start() for each in islice(re.finditer(re.escape(quote[offset : offset + _SHINGLE]), text), 50)]
        for at in found:
            votes[max(0, at - offset) // 50 * 50] += 1 / len(found)
    return max(votes, key=votes.__getitem__, default=-1)


def _around(text: str, start: int, end: int, tag: Literal["mark", "del", "ins"]) -> list[Span]:
    lead = "…" * (start > _CONTEXT) + text[max(0, start - _CONTEXT) : start]
    spans = [Span(lead), Span(_start(text[start:end], SHOWN_CHARS), tag), Span(_start(text[end:], _CONTEXT))]
    return [span for span in spans if span.text]


def _start(text: str, length: int) -> str:
    return text[:length] + "…" * (len(text) > length)


def _common(one: str, other: str) -> int:
    """The length of their common start."""
    at, limit = 0, min(len(one), len(other))
    for step in (_CHUNK, 1):
        while at + step <= limit and one[at : at + step] == other[at : at + step]:
            at += step
    return at
