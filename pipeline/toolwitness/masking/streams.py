"""A streamed response holds its text in small deltas, so a value is seldom whole in any one of them."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate

from toolwitness.masking.escapes import Edit, Span

# Gemini's chunks have candidates, and all others' a delta.
_DELTAS = [re.compile(rb'%b(\\*+)"\s*+:\s*+' % name) for name in (b"delta", b"candidates")]
_FIELD = re.compile(
    rb'"(partial_json|arguments|input|content|text|thinking|reasoning_content)(\\*+)"\s*+:\s*+\2"(?!\2")'
)
_QUOTE = re.compile(rb'(?<!\\)(\\*+)"')
_FIELD_WITHIN = 300  # bytes of its delta's start


def may_hold_deltas(text: bytes) -> bool:
    return bool(_DELTAS[0].search(text) or _DELTAS[1].search(text))


def edits_across_deltas(text: bytes, edits_in: Callable[[bytes], Iterable[Edit]]) -> list[Edit]:
    """A token goes into the delta where its value began, and the rest of the value leaves the later ones."""
    edits: list[Edit] = []
    for spans in (_deltas(text, _DELTAS[0]) or _deltas(text, _DELTAS[1])).values():
        if found := list(edits_in(b"".join([text[start:end] for start, end in spans]))):
            starts = list(accumulate((end - start for start, end in spans), initial=0))
            edits += (part for edit in found for part in _spread(*edit, spans, starts))
    return sorted(edits)


def _spread(first: int, last: int, token: bytes, spans: Sequence[Span], starts: Sequence[int]) -> Iterator[Edit]:
    n = bisect_right(starts, first) - 1
    while starts[n] < last:
        shift = spans[n][0] - starts[n]
        yield max(first, starts[n]) + shift, min(last, starts[n + 1]) + shift, token
        n, token = n + 1, b""


def _deltas(text: bytes, form: re.Pattern[bytes]) -> dict[tuple[bytes, bytes], list[Span]]:
    """Where each delta's string stands, by its field and by the backslashes that its quotes have."""
    found, at = defaultdict(list), 0
    while delta := form.search(text, at):
        at, depth = delta.end(), delta[1]
        if text.startswith(depth + b'"', at):
            name, start = b"delta", at + len(depth) + 1
        elif (field := _FIELD.search(text, at, at + _FIELD_WITHIN)) and field[2] == depth:
            name, start = field[1], field.end()
        else:
            continue
        quote = _QUOTE.search(text, start)
        while quote and len(quote[1]) % (2 * len(depth) + 2) != len(depth):
            quote = _QUOTE.search(text, quote.end())
        if not quote:
            break
        at = quote.end()
        found[name, depth].append((start, at - len(depth) - 1))
    return found
