"""Excerpts of an agent's text, with the relevant part highlighted."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any, Literal, NamedTuple, TypeAlias

import msgspec
import orjson

from toolwitness.dialects.fields import decoded, mapping
from toolwitness.dialects.results import is_content_block, result_text
from toolwitness.events.bounds import is_deeper_than
from toolwitness.events.quotes import normalised
from toolwitness.events.values import as_text, unescaped
from toolwitness.web.pages.diffs import Stretch, best_match, by_letters, compare, is_compared_whole
from toolwitness.web.pages.media import media_in

SHOWN_CHARS = 3000
MEDIA_SHOWN = 20

_CONTEXT = 300
_ENDING = 600
_FORMATTED_CHARS, _FORMATTED_DEPTH = 8 * 2**20, 24  # beyond these, indentation could multiply a text's size
_FIRST_STRETCHES, _LAST_STRETCHES = 60, 20
_CHUNK = 4096
_SPACING = "it differs only in its spaces"

Tag: TypeAlias = Literal["mark", "del", "ins"]


class Span(NamedTuple):
    text: str
    tag: Tag | None = None
    skips_to: int | None = None  # it stands for text that is left out, which starts here in the whole


class Passage(NamedTuple):
    label: str
    spans: list[Span]
    note: str = ""
    whole: str = ""  # the text, if the spans show only some of it


def readable(value: Any) -> str:
    """Content blocks as their text, JSON with indentation, and letters in place of their escapes."""
    parsed = decoded(value)
    if blocks := content_blocks(parsed):
        return unescaped("\n".join(filter(None, (_indented(result_text([block]) or "") for block in blocks))))
    return unescaped(_indented(as_text(value)))


def content_blocks(value: Any) -> list[Any]:
    """The blocks of text and media that a value consists of, if it does. MCP wraps them in an object."""
    if isinstance(value, dict) and "content" in value and value.keys() <= {"content", "isError"}:
        value = mapping(value)["content"]
    if isinstance(value, list):
        return value if all(map(is_content_block, value)) else []
    return [value] if is_content_block(value) and "type" in value else []


def _indented(text: str) -> str:
    """Only space is added: numbers, escapes and repeated keys stay as they were written."""
    if len(text) <= _FORMATTED_CHARS and isinstance(parsed := decoded(text), dict | list):
        with suppress(ValueError, RecursionError):
            return text if is_deeper_than(parsed, _FORMATTED_DEPTH) else msgspec.json.format(text)
    return text


def _with_media(value: Any) -> str:
    media = islice(media_in(content_blocks(decoded(value))), MEDIA_SHOWN)
    return "\n".join(filter(None, [readable(value), *(f"[{each.description}]" for each in media)]))


def passage(label: str, value: Any, note: str = "") -> Passage:
    if value is None:
        return Passage(label, [], "not recorded")
    return verbatim(label, _with_media(value), note)


def verbatim(label: str, text: str, note: str = "") -> Passage:
    if not text:
        return Passage(label, [], "empty")
    return _passage(label, _abridged(text, 0, None, SHOWN_CHARS - _ENDING, _ENDING), note, text)


def changed(before: Any, after: Any) -> list[Passage]:
    """Return the before and after passages, with the part in which they differ marked."""
    if before is None or after is None:
        return [passage("Before", before), passage("After", after)]
    old, new = as_text(before), as_text(after)
    if not (isinstance(before, str) or isinstance(after, str)):  # beside raw text, indentation would look like a change
        old, new = _indented(old), _indented(new)
    if unescaped(old) != unescaped(new):  # or the escapes are the change
        old, new = unescaped(old), unescaped(new)
    start = _common(old, new)
    end = _common(old[start:][::-1], new[start:][::-1])
    return [
        _passage("Before", _around(old, start, len(old) - end, "del"), "", old),
        _passage("After", _around(new, start, len(new) - end, "ins"), "", new),
    ]


def reduced(original: Any, content: Any) -> list[Passage]:
    """The original with what was cut, and what the model got with what was added."""
    if original is None or content is None:
        return [passage("Original", original), passage("What the model got", content)]
    old, new = _with_media(original), _with_media(content)
    stretches = compare(old, new, shortest=12)
    kept = sum(len(each.old) for each in stretches if each.same)
    added = sum(len(each.new) for each in stretches if not each.same)
    ours, theirs = _sides(stretches, 0, context=70)
    notes = (
        f"{kept:,} characters kept, {len(old) - kept:,} cut",
        f"{added:,} characters added" if added else "nothing added",
    )
    if added and not is_compared_whole(old, new):
        notes = "too long to compare in full", "what is marked as added may stand in the original's middle"
    return [_passage("Original", ours, notes[0], old), _passage("What the model got", theirs, notes[1], new)]


def ending(label: str, value: Any) -> Passage:
    text = _with_media(value)
    return _passage(label, _abridged(text, 0, None, 0, _ENDING), "", text)


def arguments(value: Any) -> Passage:
    """Return a call's arguments as a passage, marking the position where they stop being valid JSON, if any."""
    label = "Arguments, as the model wrote them"
    if isinstance(value, str) and value.strip():
        try:
            orjson.loads(value)
        except orjson.JSONDecodeError as error:
            text, at = unescaped(value[: error.pos]) + unescaped(value[error.pos :]), len(unescaped(value[: error.pos]))
            spans = _around(text, at, at + 1, "mark")
            if error.pos >= len(value):
                spans.append(Span(" ◂ ends here", "mark"))
            return _passage(label, spans, f"not JSON at character {error.pos:,}", text)
    return passage(label, None) if value is None else verbatim(label, unescaped(_indented(as_text(value))))


def quote_in(source: str, quote: str) -> list[Passage]:
    """The quote beside its place in the source, or beside the passage that is most like it."""
    forms: list[tuple[Callable[[str], str], str]] = [(str, ""), (normalised, "")]
    forms.append((_without_escapes, ", but only once escapes are decoded"))
    quoted = verbatim("The draft quotes", unescaped(quote))
    for form, proviso in forms:
        text, wanted = form(source), form(quote)
        if (at := text.find(wanted)) >= 0:
            spans = _around(text, at, at + len(wanted), "mark")
            return [quoted, _passage("The source says", spans, f"the quote is there{proviso}", text)]
    if match := by_letters(text, wanted, exactly=True):
        return [quoted, _passage("Nearest passage", _around(text, *match, "mark"), _SPACING, text)]
    if (match := best_match(text, wanted)) is None:
        if match := by_letters(text, wanted, exactly=False):
            return [
                quoted,
                _passage("Nearest passage", _around(text, *match, "mark"), "most of its letters match", text),
            ]
        return [quoted, verbatim("The source says", unescaped(source), "the quote is not there, nor anything like it")]
    start, end = match
    stretches = compare(text[start:end], wanted)
    # What the source has before and after the quote is no difference, except for as many words as stand in its place.
    if not (first := stretches[0]).same:
        kept = " ".join(first.old.split(" ")[-len(first.new.split(" ")) :]) if first.new else ""
        stretches[0], start = first._replace(old=kept), start + len(first.old) - len(kept)
    if not (last := stretches[-1]).same:
        stretches[-1] = last._replace(old=" ".join(last.old.split(" ")[: len(last.new.split())]))
    end = start + sum(len(each.old) for each in stretches)
    theirs, ours = _sides(stretches, start, context=100)
    theirs = _abridged(text[:start], 0, None, 0, 80) + theirs + _abridged(text[end:], end, None, 80, 0)
    differs = any(span.tag for span in ours + theirs)
    return [
        _passage("The draft quotes", ours, "words that the source lacks are marked", wanted),
        _passage("Nearest passage", theirs, "words that the quote lacks are marked" if differs else _SPACING, text),
    ]


def _without_escapes(text: str) -> str:
    return normalised(re.sub(r'\\+(?:([nrt])|(?=["/]))', lambda found: " " * bool(found[1]), unescaped(text)))


def _passage(label: str, spans: list[Span], note: str, text: str) -> Passage:
    return Passage(label, spans, note, text if any(span.skips_to is not None for span in spans) else "")


def _sides(stretches: Sequence[Stretch], start: int, *, context: int) -> tuple[list[Span], list[Span]]:
    """Both sides, each stretch cut down to its ends. Of very many stretches, the first and the last are shown."""

    def side(texts: list[str], tag: Tag, at: int) -> list[Span]:
        spans = []
        hidden = range(_FIRST_STRETCHES, len(texts) - _LAST_STRETCHES)
        for n, (stretch, text) in enumerate(zip(stretches, texts, strict=True)):
            if n not in hidden:
                reach = context if stretch.same else 2 * context
                spans += _abridged(text, at, None if stretch.same else tag, reach, reach)
            elif n == hidden[0]:
                spans.append(Span(f"{sum(not stretches[k].same for k in hidden):,} more changes", None, at))
            at += len(text)
        return spans

    return side([each.old for each in stretches], "del", start), side([each.new for each in stretches], "ins", 0)


def _around(text: str, start: int, end: int, tag: Tag) -> list[Span]:
    return [
        *_abridged(text[:start], 0, None, 0, _CONTEXT),
        *_abridged(text[start:end], start, tag, SHOWN_CHARS - _ENDING, _ENDING),
        *_abridged(text[end:], end, None, _CONTEXT, 0),
    ]


def _abridged(text: str, at: int, tag: Tag | None, head: int, tail: int) -> list[Span]:
    """The text's start and its end. `at` is where it stands in the whole."""
    if (left_out := len(text) - head - tail) < 40:
        return [Span(text, tag)] if text else []
    skip = Span(f"{left_out:,} characters", tag, at + head)
    return [span for span in (Span(text[:head], tag), skip, Span(text[head + left_out :], tag)) if span.text]


def _common(one: str, other: str) -> int:
    """The length of their common start."""
    at, limit = 0, min(len(one), len(other))
    for step in (_CHUNK, 1):
        while at + step <= limit and one[at : at + step] == other[at : at + step]:
            at += step
    return at
