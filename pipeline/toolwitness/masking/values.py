"""From what the patterns found to the values that are replaced, in such a way that JSON stays JSON."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from toolwitness.events.masks import is_number_token, token_spans
from toolwitness.masking.escapes import Span, is_in_base64
from toolwitness.masking.patterns import Pattern

_INSIDE_A_STRING = re.compile(rb'[^"\\\s](?:[^"\\]*[^"\\\s])?')
_BETWEEN_STRINGS = re.compile(rb"\s*+[:,\[\]{}](?:[\s:,\[\]{}\d.eE+-]++|true|false|null|NaN|Infinity)*+")
_DIGITS = re.compile(rb"\d+")
# One span id in about 100,000 reads as a card number.
_TELEMETRY_FIELD = re.compile(rb'(?i)(?:(?:span|trace)_?id|unix_?nano)"\s*:\s*"[0-9a-f]*\Z')
_INTEGER_FIELD = re.compile(rb'"int_?[vV]alue"\s*:\s*"-?\Z')


class FoundValue(NamedTuple):
    start: int
    end: int
    label: bytes | None  # None for a JSON number


def values_in(text: bytes, patterns: Sequence[Pattern]) -> Iterator[FoundValue]:
    """In order, and never overlapping. `text` is unescaped."""
    matches = [FoundValue(*span, each.label) for each in patterns for span in each.find(text) if span[0] < span[1]]
    if not matches:
        return
    syntax, tokens, done = _Syntax(text), list(token_spans(text)), 0
    for start, end, label in _merged(text, matches, tokens):
        for part in _INSIDE_A_STRING.finditer(text, start, end):
            first, last = part.span()
            if syntax.covers(first, last) or (part[0].isdigit() and _follows(_INTEGER_FIELD, text, first)):
                # A number is replaced whole, or its token could not be told from a value.
                while first > done and text[first - 1 : first + 1].isdigit():
                    first -= 1
                while (found := _DIGITS.search(text, max(first, done), last)) and (
                    number := _DIGITS.match(text, found.start())
                ):
                    done = number.end()
                    if not is_number_token(number[0]):
                        yield FoundValue(*number.span(), None)
            elif (first := max(first, done)) < last and not _is_within(tokens, first, last):
                done = last
                yield FoundValue(first, last, label)


def _merged(text: bytes, matches: list[FoundValue], tokens: list[Span]) -> list[FoundValue]:
    """Matches that overlap become one, so that no part of either is left."""
    merged: list[FoundValue] = []
    for value in sorted(matches, key=lambda each: (each.start, -each.end)):
        is_masked = _is_within(tokens, value.start, value.end) or _is_masked_number(text, value)
        if is_masked or is_in_base64(text, value.start, value.end) or _follows(_TELEMETRY_FIELD, text, value.start):
            continue
        if merged and value.start < merged[-1].end:
            merged[-1] = merged[-1]._replace(end=max(value.end, merged[-1].end))
        else:
            merged.append(value)
    return merged


def _is_within(spans: list[Span], start: int, end: int) -> bool:
    before = bisect_right(spans, start, key=lambda span: span[0])
    return before > 0 and end <= spans[before - 1][1]


def _is_masked_number(text: bytes, value: FoundValue) -> bool:
    digits = text[value.start : value.end]
    return len(digits) > 8 and digits.isdigit() and is_number_token(digits)


def _follows(field: re.Pattern[bytes], text: bytes, at: int) -> bool:
    return field.search(text, max(at - 56, 0), at) is not None


class _Syntax:
    """Tells what stands between two JSON strings, at any depth, by what follows the last quote. Ask in order."""

    def __init__(self, text: bytes) -> None:
        self._text = text
        self._searched = 0
        self._end = self._end_from(0)

    def covers(self, start: int, end: int) -> bool:
        if (quote := self._text.rfind(b'"', self._searched, start)) >= 0:
            self._end = self._end_from(quote + 1)
        self._searched = start
        return end <= self._end

    def _end_from(self, start: int) -> int:
        return found.end() if (found := _BETWEEN_STRINGS.match(self._text, start)) else 0
