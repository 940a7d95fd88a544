"""The words that someone searches for, however they and the text happen to be spelled."""

import json
import re
from collections.abc import Sequence
from unicodedata import normalize

from toolwitness.errors import UserError

MAX_CHARS = 500
_BEFORE = 80  # characters of a passage before its first word
_STOPS = ".,;:!?…。"  # a pasted sentence may end otherwise than the text does
_APOSTROPHES, _QUOTES = "'‘’", '"“”„'
_WORD = re.compile(f"[{_QUOTES}]([^{_QUOTES}]+)[{_QUOTES}]|([^\\s{_QUOTES}]+)")
_BACKSLASH = re.escape("\\")
_PLAIN = re.compile(r"[!#-&(-.0-\[\]-~]+")  # ASCII that JSON does not escape, and that has no curly form


class Words:
    def __init__(self, text: str) -> None:
        """Double quotes keep a phrase together. Raises UserError."""
        found = _WORD.findall(normalize("NFC", text.encode(errors="replace").decode()))
        self.each = list(
            dict.fromkeys(
                filter(None, (" ".join((phrase or word.rstrip(_STOPS) or word).split()) for phrase, word in found))
            )
        )
        if not self.each:
            raise UserError("Give at least one word to search for.")
        if len(text) > MAX_CHARS:
            raise UserError(f"The search has {len(text):,} characters, and the limit is {MAX_CHARS}. Use a part of it.")
        self._patterns = [re.compile(pattern_of(word), re.IGNORECASE) for word in self.each]

    def are_in(self, text: str) -> bool:
        return all(pattern.search(text) for pattern in self._patterns)

    def marks(self, text: str) -> list[tuple[int, int]]:
        marks: list[tuple[int, int]] = []
        for start, end in sorted(found.span() for pattern in self._patterns for found in pattern.finditer(text)):
            if marks and start <= marks[-1][1]:
                start, end = marks[-1][0], max(end, marks.pop()[1])
            marks.append((start, end))
        return marks

    @property
    def longest(self) -> str:
        """It is the likeliest to stand only where the others do."""
        return max(self.each, key=len)

    def passage(self, text: str, after: int) -> str:
        found = self._patterns[self.each.index(self.longest)].search(text)
        start, end = (max(found.start() - _BEFORE, 0), found.end() + after) if found else (0, after)
        return "…" * (start > 0) + " ".join(text[start:end].split()) + "…" * (end < len(text))


def is_plain(word: str) -> bool:
    """It has one spelling, apart from its case."""
    return bool(_PLAIN.fullmatch(word))


def pattern_of(word: str) -> str:
    """For Python and for ClickHouse's RE2, either ignoring case. A tool's result is often JSON, with its escapes."""
    return "".join(map(_spellings, word))


def _spellings(letter: str) -> str:
    if letter == " ":
        return r"(?:\s|\\+[nrt]|" + "\u00a0)+"
    if letter in "/\\":
        return r"\\*" + re.escape(letter)
    forms = {*_APOSTROPHES} if letter in _APOSTROPHES else {letter, letter.lower(), letter.upper()}
    if all(map(str.isascii, forms)):
        return re.escape(letter)
    forms |= {normalize("NFD", form) for form in forms}
    forms |= {json.dumps(form)[1:-1] for form in forms}
    return f"(?:{'|'.join(re.escape(form).replace(_BACKSLASH, _BACKSLASH + '+') for form in sorted(forms))})"


def marked_parts(text: str, marks: Sequence[tuple[int, int]]) -> list[tuple[str, bool]]:
    """The text, cut into what is marked and what is not."""
    edges = [0, *(edge for mark in marks for edge in mark), len(text)]
    return [(text[edges[n] : edges[n + 1]], n % 2 == 1) for n in range(len(edges) - 1)]
