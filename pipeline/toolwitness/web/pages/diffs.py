"""Comparing texts word by word, in a time that has a bound whatever they hold."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from heapq import nlargest
from itertools import accumulate, groupby, pairwise
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein
from rapidfuzz.fuzz import partial_ratio_alignment

# A word or a sign, with the space after it. Chinese and Japanese have no spaces, so each character is a word.
_WORD = re.compile(r"(?:\\+n|[^\W\u3040-\u30ff\u3400-\u9fff]+|\S)\s*|\s+")
_HEAD_CHARS, _TAIL_CHARS = 300_000, 100_000  # between them, only lines that the other text has too are compared
_SHARED_CHARS, _LONGEST_LINE = 100_000, 10_000
_LINE = re.compile(r"(?<=\n)|(?<=\\n)")  # a log may stand in a string of JSON
_SENTENCE_END = re.compile(r"\n|\\n|[.!?。]\s*$")
_EXACT_PAIRS = 2_000_000  # of words, in all the passages that difflib compares; it reads best, but takes cubic time
_SOUGHT_WORDS = 500
_LEAST_LIKENESS, _LEAST_LETTERS = 25, 70  # per cent, of words and of letters
_SECTION_CHARS, _SECTIONS = 50_000, 4
_MARGIN = 12


class Stretch(NamedTuple):
    """Text that both sides have, or text that one has in place of the other's. Either side of a change may be empty."""

    same: bool
    old: str
    new: str


def compare(old: str, new: str, *, shortest: int = 0) -> list[Stretch]:
    """Space is ignored. Between two changes, a match of fewer than `shortest` characters is taken for chance."""
    old_words, new_words = _words(old, new), _words(new, old)
    old_at, new_at = ([0, *accumulate(map(len, words))] for words in (old_words, new_words))
    stretches, i, j = [], 0, 0
    for start, new_start, length in _joined(_matches(old_words, new_words)):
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
    """The part of the text whose words are most like the quote's. None if no part is like it."""
    wanted = _bare(_words(quote))
    sought = wanted[:_SOUGHT_WORDS]
    found = []
    for offset in _likely_sections(text, quote) if sought else ():
        words = _WORD.findall(text, offset, offset + _SECTION_CHARS + 2 * min(len(quote), _SECTION_CHARS))
        if (best := partial_ratio_alignment(sought, bare := _bare(words), score_cutoff=_LEAST_LIKENESS)) is None:
            continue
        start, end = (best.dest_start, best.dest_end) if len(bare) > len(sought) else (0, len(bare))
        # Where an end of the quote differs, its words may stand a little further on, beyond words that it left out.
        before = _MARGIN * (bare[start : start + 2] != sought[:2])
        after = _MARGIN * (bare[max(0, end - 2) : end] != sought[-2:])
        first, last = (offset + sum(map(len, words[:n])) for n in (max(0, start - before), end + after))
        found.append((-best.score, first, last + (len(quote) * 2 if len(wanted) > len(sought) else 0)))
    return min(found)[1:] if found else None


def _likely_sections(text: str, quote: str) -> list[int]:
    """Where the sections start that hold the most samples of the quote."""
    samples = {quote[at : at + 16] for at in range(0, len(quote), len(quote) // 40 + 1)}
    reach = _SECTION_CHARS + min(len(quote), _SECTION_CHARS)
    starts = range(0, len(text), _SECTION_CHARS)
    return nlargest(_SECTIONS, starts, key=lambda at: sum(text.find(each, at, at + reach) >= 0 for each in samples))


def is_compared_whole(*texts: str) -> bool:
    return all(len(text) <= _HEAD_CHARS + _TAIL_CHARS for text in texts)


def by_letters(text: str, quote: str, *, exactly: bool) -> tuple[int, int] | None:
    """The part of the text that has the quote's letters, or most of them, however they are divided into words."""
    sought = "".join(quote.split())[:_SECTION_CHARS]
    for offset in _likely_sections(text, quote) if sought else ():
        section = text[offset : offset + _SECTION_CHARS + 2 * len(sought)]
        letters, places = (
            "".join(section.split()),
            [at for at, each in enumerate(section, offset) if not each.isspace()],
        )
        if (start := letters.find(sought)) >= 0:
            return places[start], places[start + len(sought) - 1] + 1
        if not exactly and (best := partial_ratio_alignment(sought[:500], letters, score_cutoff=_LEAST_LETTERS)):
            return places[best.dest_start], places[best.dest_end - 1] + 1
    return None


def _words(text: str, other: str = "") -> list[str]:
    """Of a long text's middle, each stretch between the lines that `other` has too counts as one word."""
    if is_compared_whole(text):
        return _WORD.findall(text)
    shared, words, at, left = set(map(str.strip, _LINE.split(other))) - {""}, list[str](), 0, _SHARED_CHARS

    def is_compared(line: str) -> bool:
        nonlocal at, left
        start, at = at, at + len(line)
        if start < _HEAD_CHARS or at > len(text) - _TAIL_CHARS:
            return True
        return line.strip() in shared and (left := left - len(line)) >= 0

    for compared, lines in groupby(_in_lines(text), is_compared):
        stretch = "".join(lines)
        if words:  # space goes with the word before it
            words[-1], stretch = words[-1] + stretch[: len(stretch) - len(stretch.lstrip())], stretch.lstrip()
        words += _WORD.findall(stretch) if compared else filter(None, [stretch])
    return words


def _in_lines(text: str) -> Iterator[str]:
    """A very long line comes in parts."""
    for line in _LINE.split(text):
        yield from (line[at : at + _LONGEST_LINE] for at in range(0, len(line), _LONGEST_LINE))


def _bare(words: Sequence[str]) -> list[str]:
    return list(map(str.rstrip, words))


def _matches(old: list[str], new: list[str]) -> Iterator[tuple[int, int, int]]:
    """Runs of equal words: where each starts on both sides, and its length.

    Whole lines and sentences are matched first, so that common words do not pair by chance.
    """
    (old_at, old_lines), (new_at, new_lines), pairs_left = _sentences(old), _sentences(new), _EXACT_PAIRS
    same = Levenshtein.opcodes(old_lines, new_lines).as_matching_blocks()
    i = j = 0
    for line, new_line, count in same:
        ours, theirs = _bare(old[i : old_at[line]]), _bare(new[j : new_at[new_line]])
        if (cost := len(ours) * len(theirs) * (1 + min(len(ours), len(theirs)) // 20)) <= pairs_left:
            pairs_left -= cost
            yield from (
                (i + x, j + y, n) for x, y, n in SequenceMatcher(None, ours, theirs, False).get_matching_blocks()
            )
        else:
            yield from ((i + x, j + y, n) for x, y, n in Levenshtein.opcodes(ours, theirs).as_matching_blocks())
        yield old_at[line], new_at[new_line], old_at[line + count] - old_at[line]
        i, j = old_at[line + count], new_at[new_line + count]


def _sentences(words: list[str]) -> tuple[list[int], list[tuple[str, ...]]]:
    """Where each begins and the last ends, and the words of each."""
    bounds = [0, *(n for n, word in enumerate(words[:-1], 1) if _SENTENCE_END.search(word)), len(words)]
    return bounds, [tuple(_bare(words[start:end])) for start, end in pairwise(bounds)]


def _joined(matches: Iterator[tuple[int, int, int]]) -> list[tuple[int, int, int]]:
    joined: list[tuple[int, int, int]] = []
    for i, j, length in sorted(match for match in matches if match[2]):
        if joined and i - joined[-1][0] == j - joined[-1][1] == joined[-1][2]:
            joined[-1] = (*joined[-1][:2], joined[-1][2] + length)
        else:
            joined.append((i, j, length))
    return joined
