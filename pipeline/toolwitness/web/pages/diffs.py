"""Comparing texts word by word, in a time that has a bound whatever they hold."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from heapq import nlargest
from itertools import accumulate, pairwise
from typing import NamedTuple

# A word or a sign, with the space after it. Chinese and Japanese have no spaces, so each character is a word.
_WORD = re.compile(r"(?:[^\W\u3040-\u30ff\u3400-\u9fff]+|\S)\s*|\s+")
_HEAD_CHARS, _TAIL_CHARS = 300_000, 100_000  # what lies between them in a longer text counts as one word
_STEPS = 1_500_000  # words looked at, after which what is left counts as changed
_EXACT_PAIRS = 40_000
_RUN = 4
_SOUGHT_WORDS = 2000
_SECTION_CHARS, _SECTIONS = 50_000, 4
_MARGIN = 12


class Stretch(NamedTuple):
    """Text that both sides have, or text that one has in place of the other's. Either side of a change may be empty."""

    same: bool
    old: str
    new: str


def compare(old: str, new: str, *, shortest: int = 0) -> list[Stretch]:
    """Space is ignored. Between two changes, a match of fewer than `shortest` characters is taken for chance."""
    old_words, new_words = _words(old), _words(new)
    old_at, new_at = ([0, *accumulate(map(len, words))] for words in (old_words, new_words))
    stretches, i, j = [], 0, 0
    for start, new_start, length in _joined(_matches(_bare(old_words), _bare(new_words))):
        end, new_end = start + length, new_start + length
        is_edge = start == new_start == 0 or (end, new_end) == (len(old_words), len(new_words))
        kept = old[old_at[start] : old_at[end]]
        if is_edge or len("".join(kept[: 50 * shortest].split())) >= shortest:
            stretches.append(Stretch(False, old[old_at[i] : old_at[start]], new[new_at[j] : new_at[new_start]]))
            stretches.append(Stretch(True, kept, new[new_at[new_start] : new_at[new_end]]))
            i, j = end, new_end
    stretches.append(Stretch(False, old[old_at[i] :], new[new_at[j] :]))
    return [each for each in stretches if each.old or each.new]


def best_match(text: str, quote: str) -> tuple[int, int] | None:
    """The part of the text that takes the fewest changes of words to become the quote. None if no part is like it."""
    wanted = _bare(_words(quote))
    sought = wanted[:_SOUGHT_WORDS]
    found = []
    for offset in _likely_sections(text, quote) if sought else ():
        words = _WORD.findall(text, offset, offset + _SECTION_CHARS + 2 * min(len(quote), _SECTION_CHARS))
        distance, end = _closest_end(bare := _bare(words), sought)
        start = end - _closest_end(bare[max(0, end - 2 * len(sought)) : end][::-1], sought[::-1])[1]
        # Where an end of the quote differs, its words may stand a little further on, beyond words that it left out.
        before = _MARGIN * (bare[start : start + 2] != sought[:2])
        after = _MARGIN * (bare[max(0, end - 2) : end] != sought[-2:])
        first, last = (offset + sum(map(len, words[:n])) for n in (max(0, start - before), end + after))
        found.append((distance, first, last + (len(quote) * 2 if len(wanted) > len(sought) else 0)))
    if not found or min(found)[0] > 0.75 * len(sought):
        return None
    return min(found)[1:]


def _likely_sections(text: str, quote: str) -> list[int]:
    """Where the sections start that hold the most samples of the quote."""
    samples = {quote[at : at + 16] for at in range(0, len(quote), len(quote) // 40 + 1)}
    reach = _SECTION_CHARS + min(len(quote), _SECTION_CHARS)
    starts = range(0, len(text), _SECTION_CHARS)
    return nlargest(_SECTIONS, starts, key=lambda at: sum(text.find(each, at, at + reach) >= 0 for each in samples))


def _closest_end(words: Sequence[str], sought: Sequence[str]) -> tuple[int, int]:
    """The least edit distance from `sought` to any run of the words, and where that run ends.

    This is Myers' bit-vector algorithm (1999): two integers hold where a column of the table rises and falls.
    """
    places: dict[str, int] = {}
    for n, word in enumerate(sought):
        places[word] = places.get(word, 0) | 1 << n
    every, last = (1 << len(sought)) - 1, 1 << len(sought) - 1
    rises, falls, distance = every, 0, len(sought)
    best, end = distance, 0
    for n, word in enumerate(words, 1):
        equal = places.get(word, 0) | falls
        level = (((equal & rises) + rises) ^ rises) | equal
        grows, shrinks = falls | ~(level | rises), rises & level
        distance += bool(grows & last) - bool(shrinks & last)
        rises, falls = (shrinks << 1 | ~(level | grows << 1)) & every, grows << 1 & level & every
        if distance < best or (distance == best and end == n - 1):
            best, end = distance, n
    return best, end


def _words(text: str) -> list[str]:
    if len(text) <= _HEAD_CHARS + _TAIL_CHARS:
        return _WORD.findall(text)
    middle = text[_HEAD_CHARS:-_TAIL_CHARS]
    return [*_WORD.findall(text[:_HEAD_CHARS]), middle, *_WORD.findall(text[-_TAIL_CHARS:])]


def _bare(words: Sequence[str]) -> list[str]:
    return list(map(str.rstrip, words))


def _matches(old: list[str], new: list[str]) -> Iterator[tuple[int, int, int]]:
    """Runs of equal words, in no order: where each starts on both sides, and its length."""
    steps, pending = _STEPS, [(0, len(old), 0, len(new))]
    while pending:
        i, end, j, new_end = pending.pop()
        first = i
        while i < end and j < new_end and old[i] == new[j]:
            i, j = i + 1, j + 1
        yield first, j - (i - first), i - first
        last = end
        while i < end and j < new_end and old[end - 1] == new[new_end - 1]:
            end, new_end = end - 1, new_end - 1
        yield end, new_end, last - end
        if i == end or j == new_end or steps < 0:
            continue
        ours, theirs = old[i:end], new[j:new_end]
        if (pairs := len(ours) * len(theirs)) <= _EXACT_PAIRS:
            steps -= pairs * min(len(ours), len(theirs)) // 20 + pairs  # its worst case is cubic
            for x, y, length in SequenceMatcher(None, ours, theirs, autojunk=False).get_matching_blocks():
                yield i + x, j + y, length
            continue
        steps -= 2 * (len(ours) + len(theirs))
        if anchors := _unique_anchors(ours, theirs) or _first_shared_run(ours, theirs):
            cuts = [(i, j), *((i + x, j + y) for x, y in anchors), (end, new_end)]
            pending += [(x, x_end, y, y_end) for (x, y), (x_end, y_end) in pairwise(cuts)][::-1]


def _runs(words: list[str]) -> Iterator[tuple[str, ...]]:
    return zip(*(words[n:] for n in range(_RUN)), strict=False)


def _unique_anchors(old: list[str], new: list[str]) -> list[tuple[int, int]]:
    """The most runs that occur once on each side and in the same order, as in a patience diff."""
    theirs = Counter(_runs(new))
    ours = Counter(run for run in _runs(old) if run in theirs)
    places = {run: y for y, run in enumerate(_runs(new)) if theirs[run] == 1 == ours[run]}
    pairs = [(x, places[run]) for x, run in enumerate(_runs(old)) if run in places]
    tails: list[int] = []
    depths = []
    for _, y in pairs:
        depths.append(depth := bisect_left(tails, y))
        tails[depth : depth + 1] = [y]
    chain: list[tuple[int, int]] = []
    for pair, depth in zip(reversed(pairs), reversed(depths), strict=True):
        if depth == len(tails) - len(chain) - 1:
            chain.append(pair)
    return chain[::-1]


def _first_shared_run(old: list[str], new: list[str]) -> list[tuple[int, int]]:
    """For texts that repeat themselves, so that no run is unique."""
    places: dict[tuple[str, ...], int] = {}
    for y, run in enumerate(_runs(new)):
        places.setdefault(run, y)
    shared = ((x, places[run]) for x, run in enumerate(_runs(old)) if run in places)
    return [first] if (first := min(shared, key=sum, default=None)) else []


def _joined(matches: Iterator[tuple[int, int, int]]) -> list[tuple[int, int, int]]:
    joined: list[tuple[int, int, int]] = []
    for i, j, length in sorted(match for match in matches if match[2]):
        if joined and i - joined[-1][0] == j - joined[-1][1] == joined[-1][2]:
            joined[-1] = (*joined[-1][:2], joined[-1][2] + length)
        else:
            joined.append((i, j, length))
    return joined
