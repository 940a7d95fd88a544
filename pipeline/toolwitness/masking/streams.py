"""A streamed response holds its text in small deltas, so a value is seldom whole in any one of them."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate

Edit = tuple[int, int, bytes]  # the start and end of what is replaced, and its replacement

_DELTA = re.compile(rb'delta(\\*+)"\s*+:\s*+')
_FIELD = re.compile(
    rb'"(partial_json|arguments|input|content|text|thinking|reasoning_content)(\\*+)"\s*+:\s*+\2"(?!\2")'
)
_QUOTE = re.compile(rb'(?<!\\)(\\*+)"')
_FIELD_WITHIN = 300  # bytes of its delta's start


def edits_across_deltas(text: bytes, edits_in: Callable[[bytes], Iterable[Edit]]) -> list[Edit]:
    """A token goes into the delta where its value began, and the rest of the value leaves the later ones."""
    edits: list[Edit] = []
    for spans in _deltas(text).values():
        starts = list(accumulate((end - start for start, end in spans), initial=0))
        for first, last, token in edits_in(b"".join(text[start:end] for start, end in spans)):
            edits += _spread(first, last, token, spans, starts)
    return sorted(edits)


def _spread(
    first: int, last: int, token: bytes, spans: Sequence[tuple[int, int]], starts: Sequence[int]
) -> Iterator[Edit]:
    n = bisect_right(starts, first) - 1
    while starts[n] < last:
        shift = spans[n][0] - starts[n]
        yield max(first, starts[n]) + shift, min(last, starts[n + 1]) + shift, token
        n, token = n + 1, b""


def _deltas(text: bytes) -> dict[tuple[bytes, bytes], list[tuple[int, int]]]:
    """Where each delta's string stands, by its field and by the backslashes that its quotes have."""
    found, at = defaultdict(list), 0
    while (at := text.find(b"delta", at)) >= 0:
        if not (delta := _DELTA.match(text, at)):
            at += 1
            continue
        at, depth = delta.end(), delta[1]
        if text.startswith(depth + b'"', at):
            name, start = b"delta", at + len(depth) + 1
        elif (field := _FIELD.search(text, at, at + _FIELD_WITHIN)) and field[2] == depth:
            name, start = field[1], field.end()
        else:
            continue
        closing = (each for each in _QUOTE.finditer(text, start) if len(each[1]) % (2 * len(depth) + 2) == len(depth))
        if not (quote := next(closing, None)):
            break
        at = quote.end()
        found[name, depth].append((start, at - len(depth) - 1))
    return found
