"""Masks bytes as they came, without parsing them, so that what cannot be read is masked like everything else."""

import hmac
import re
from collections.abc import Iterable, Iterator
from hashlib import sha256, shake_256
from typing import NamedTuple

from toolwitness.events.masks import SHORTEST, has_token, number_token, word_token
from toolwitness.history.memo import Memo
from toolwitness.masking.escapes import ESCAPE, Unescaped
from toolwitness.masking.patterns import patterns_for
from toolwitness.masking.quotes import with_matching_quote
from toolwitness.masking.rules import MaskingError, MaskRules
from toolwitness.masking.streams import Edit, edits_across_deltas
from toolwitness.masking.values import values_in

# Pieces end between two objects of a list, such as messages or a span's attributes, where no value can be cut in two.
_BETWEEN_OBJECTS = re.compile(rb'\},\s*+(?=\{\s*+\\*+")')
# An event's id and time are new each time, and would make its prompt and its first message look new too.
_AFTER_ENVELOPE = re.compile(rb'"(?:request"\s*+:|messages"\s*+:\s*+\[)\s*+(?=\{\s*+")')
_SHORTEST_PIECE = 1024  # bytes
_PIECES_REMEMBERED = 100_000
_MOST_PASSES = 4
_WHITE_SPACE = re.compile(rb"(?:\s|\\++[nrtf])++|\\++")
_QUOTE_FIELD = re.compile(rb'"(?:quote|Quote|QUOTE)"')


class Masked(NamedTuple):
    text: bytes
    has_tokens: bool  # also if they were there already


class _Scanned(NamedTuple):
    """What is remembered of a piece. It holds nothing of the piece's text."""

    passes: tuple[tuple[Edit, ...], ...]
    has_tokens: bool


_CLEAN = _Scanned((), False)


class Masker:
    """Threads may share one. Raises MaskingError if the rules cannot be used."""

    def __init__(self, rules: MaskRules) -> None:
        if rules.key is None:
            raise MaskingError("Masking needs a key. Set mask_key or TOOLWITNESS_MASK_KEY; try `openssl rand -hex 32`.")
        self._key = rules.key.encode(errors="surrogateescape")
        self._patterns = patterns_for(rules)
        self._known = Memo[_Scanned](_PIECES_REMEMBERED)
        self.scanned_bytes = 0

    def mask(self, text: bytes) -> Masked:
        """Masking the result again changes nothing."""
        masked, has_tokens = self._by_piece(_edited(text, edits_across_deltas(text, self._edits)))
        if masked is not text and _QUOTE_FIELD.search(text):
            masked = with_matching_quote(text, masked, lambda passage: self._by_piece(passage).text)
        return Masked(masked, has_tokens or masked is not text)

    def mask_name(self, name: str) -> str:
        """A conversation, a user or a file, as it stands in a masked event."""
        return self._by_piece(name.encode(errors="surrogatepass")).text.decode(errors="surrogatepass")

    def _by_piece(self, text: bytes) -> Masked:
        pieces = list(_pieces(text))
        digests = [sha256(piece).digest() for piece in pieces]
        is_changed = has_tokens = False
        for n, known in enumerate(self._known.get_all(digests)):
            if known is _CLEAN:
                continue
            scanned = known or self._known.put(digests[n], self._scan(pieces[n]))
            has_tokens |= scanned.has_tokens
            for edits in scanned.passes:
                pieces[n], is_changed = _edited(pieces[n], edits), True
        return Masked(b"".join(pieces) if is_changed else text, has_tokens)

    def _scan(self, piece: bytes) -> _Scanned:
        """A token can change how the text beside it reads, so a piece is scanned until nothing more is found."""
        self.scanned_bytes += len(piece)
        passes: list[tuple[Edit, ...]] = []
        unescaped = Unescaped(piece)
        while len(passes) < _MOST_PASSES and (edits := tuple(self._edits(piece, unescaped))):
            passes.append(edits)
            unescaped = Unescaped(piece := _edited(piece, edits))
        return _Scanned(tuple(passes), True) if passes or has_token(unescaped.text, apart=True) else _CLEAN

    def _edits(self, raw: bytes, unescaped: Unescaped | None = None) -> Iterator[Edit]:
        unescaped = unescaped or Unescaped(raw)
        for start, end, label in values_in(unescaped.text, self._patterns):
            value, first, last = unescaped.text[start:end], unescaped.raw_offset(start), unescaped.raw_offset(end)
            # White space is no part of a value, since quotes are compared without regard to it.
            letters = b"".join(value.split())
            noise = shake_256(hmac.digest(self._key, letters, "sha256")).digest(len(value) + SHORTEST)
            if label is None:
                yield first, last, number_token(len(value), noise)
            else:
                yield first, last, _shaped(label, len(letters), noise, raw[first:last])


def _shaped(label: bytes, length: int, noise: bytes, raw: bytes) -> bytes:
    """The token, with as many bytes and words as the value, also where its escapes count as text in an outer string.

    Each further word is a star, and the last characters are escaped as the value's were inside an outer string.
    """
    gaps = [gap for gap in _WHITE_SPACE.findall(raw) if not gap.endswith(b"\\")]
    token = word_token(label, length - len(gaps), noise)
    escapes = [escape[:-4] for escape in ESCAPE.findall(raw) if escape[-5:-4] == b"u" and len(escape) > 6][: len(token)]
    plain = len(token) - len(escapes)
    escaped = (b"%b%04x" % pair for pair in zip(escapes, token[plain:], strict=True))
    return b"".join([token[:plain], *escaped, *(gap + b"*" for gap in gaps)])


def _pieces(text: bytes) -> Iterator[bytes]:
    start = 0
    if len(text) > 2 * _SHORTEST_PIECE and (found := _AFTER_ENVELOPE.search(text, 0, _SHORTEST_PIECE)):
        yield text[: (start := found.end())]
    while found := _BETWEEN_OBJECTS.search(text, start + _SHORTEST_PIECE):
        yield text[start : (start := found.end())]
    yield text[start:]


def _edited(text: bytes, edits: Iterable[Edit]) -> bytes:
    """The same object, if there are no edits."""
    parts, at = list[bytes](), 0
    for start, end, token in edits:
        parts += text[at:start], token
        at = end
    return b"".join([*parts, text[at:]]) if parts else text
