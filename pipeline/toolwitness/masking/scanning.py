"""Applying one set of edits to bytes as they came, at a cost that follows what has not been scanned before."""

import re
from collections.abc import Callable, Iterable, Iterator
from hashlib import sha256
from typing import NamedTuple

from toolwitness.events.layout import MessageLayout
from toolwitness.history.reading.memo import Memo
from toolwitness.masking.escapes import Edit, Unescaped
from toolwitness.masking.quotes import with_matching_quote
from toolwitness.masking.streams import edits_across_deltas, may_hold_deltas

# Pieces end between two objects of a list, such as messages or a span's attributes, where no value can be cut in two.
_BETWEEN_OBJECTS = re.compile(rb'\},\s*+(?=\{\s*+\\*+")')
# An event's id and time are new each time, and would make its prompt and its first message look new too.
_AFTER_ENVELOPE = re.compile(rb'"(?:request"\s*+:|messages"\s*+:\s*+\[)\s*+(?=\{\s*+")')
_SHORTEST_PIECE = 1024  # bytes
_SHORTEST_REMEMBERED = 4096  # a shorter text seldom comes again, so it is first ruled out without the memory
_MOST_PASSES = 4
_STRETCH = 32  # messages
_QUOTE_FIELD = re.compile(rb'"(?:quote|Quote|QUOTE)"')


class Masked(NamedTuple):
    text: bytes  # the same object, if nothing was replaced
    has_tokens: bool  # also if they were there already


class _Scanned(NamedTuple):
    """What is remembered of a piece. It holds nothing of the piece's text."""

    passes: tuple[tuple[Edit, ...], ...]
    has_tokens: bool
    has_deltas: bool


_CLEAN = _Scanned((), False, False)


class PieceScanner:
    """Threads may share one. `may_hold` is a quick test that is false only for a text with no value and no token."""

    def __init__(
        self,
        edits_in: Callable[[Unescaped], Iterable[Edit]],
        has_token: Callable[[bytes], bool],
        may_hold: Callable[[bytes], bool] = bool,
    ) -> None:
        self._edits_in, self._has_token, self._may_hold = edits_in, has_token, may_hold
        self._known = Memo[_Scanned]()
        self._clean_stretches = Memo[bool]()
        self.scanned_bytes = 0

    def mask(self, text: bytes, layout: MessageLayout | None = None) -> Masked:
        """With the text's layout, a message that is known is not even hashed."""
        if len(text) < _SHORTEST_REMEMBERED and not (self._may_hold(text) or may_hold_deltas(text)):
            return Masked(text, False)
        masked = self._by_message(text, layout) if layout else self._whole(text)
        if masked.text is text or layout or not _QUOTE_FIELD.search(text):
            return masked
        return Masked(with_matching_quote(text, masked.text, lambda passage: self._whole(passage).text), True)

    def _by_message(self, text: bytes, layout: MessageLayout) -> Masked:
        around = text[: layout.start], text[layout.end :]
        head, tail = map(self._whole, around)
        notable = self._notable(layout)
        has_tokens = head.has_tokens or tail.has_tokens or any(each.has_tokens for each in notable.values())
        if (head.text, tail.text) == around and not any(each.passes or each.has_deltas for each in notable.values()):
            return Masked(text, has_tokens)
        messages = list(map(layout.text_of, range(len(layout.digests))))
        for n, scanned in notable.items():
            messages[n] = self._whole(messages[n]).text if scanned.has_deltas else _applied(messages[n], scanned)
        masked = b"".join([head.text, layout.separator.join(messages), tail.text])
        return Masked(text, has_tokens) if masked == text else Masked(masked, True)

    def _notable(self, layout: MessageLayout) -> dict[int, _Scanned]:
        """The messages that are not clean, by index. A clean stretch takes one entry, so that many histories fit."""
        digests, notable = layout.digests, dict[int, _Scanned]()
        starts = range(0, len(digests), _STRETCH)
        names = [sha256(b"".join(digests[start : start + _STRETCH])).digest() for start in starts]
        for start, name, is_clean in zip(starts, names, self._clean_stretches.get_all(names), strict=True):
            if is_clean:
                continue
            before, stretch = len(notable), digests[start : start + _STRETCH]
            for n, known in enumerate(self._known.get_all(stretch), start):
                if (scanned := known or self._known.put(digests[n], self._scan(layout.text_of(n)))) is not _CLEAN:
                    notable[n] = scanned
            if len(stretch) == _STRETCH and len(notable) == before:
                self._clean_stretches.put(name, True)
        return notable

    def _whole(self, text: bytes) -> Masked:
        pieces, scans = self._by_piece(text)
        if any(each.has_deltas for each in scans) and (edits := edits_across_deltas(text, self._edits)):
            pieces, scans = self._by_piece(edited(text, edits))
        elif not any(each.passes for each in scans):
            return Masked(text, any(each.has_tokens for each in scans))
        return Masked(b"".join(map(_applied, pieces, scans)), True)

    def _by_piece(self, text: bytes) -> tuple[list[bytes], list[_Scanned]]:
        pieces = list(_pieces(text))
        digests = [sha256(piece).digest() for piece in pieces]
        found = zip(self._known.get_all(digests), digests, pieces, strict=True)
        return pieces, [known or self._known.put(digest, self._scan(piece)) for known, digest, piece in found]

    def _scan(self, piece: bytes) -> _Scanned:
        """A token can change how the text beside it reads, so a piece is scanned until nothing more is found."""
        self.scanned_bytes += len(piece)
        passes: list[tuple[Edit, ...]] = []
        has_deltas, has_tokens = may_hold_deltas(piece), False
        if self._may_hold(piece):
            unescaped = Unescaped(piece)
            while len(passes) < _MOST_PASSES and (edits := tuple(self._edits_in(unescaped))):
                passes.append(edits)
                unescaped = Unescaped(edited(unescaped.raw, edits))
            has_tokens = bool(passes) or self._has_token(unescaped.text)
        return _Scanned(tuple(passes), has_tokens, has_deltas) if has_tokens or has_deltas else _CLEAN

    def _edits(self, raw: bytes) -> Iterable[Edit]:
        return self._edits_in(Unescaped(raw)) if self._may_hold(raw) else ()


def _pieces(text: bytes) -> Iterator[bytes]:
    start = 0
    if len(text) > 2 * _SHORTEST_PIECE and (found := _AFTER_ENVELOPE.search(text, 0, _SHORTEST_PIECE)):
        yield text[: (start := found.end())]
    while found := _BETWEEN_OBJECTS.search(text, start + _SHORTEST_PIECE):
        yield text[start : (start := found.end())]
    yield text[start:]


def _applied(piece: bytes, scanned: _Scanned) -> bytes:
    for edits in scanned.passes:
        piece = edited(piece, edits)
    return piece


def edited(text: bytes, edits: Iterable[Edit]) -> bytes:
    parts, at = list[bytes](), 0
    for start, end, token in edits:
        parts += text[at:start], token
        at = end
    return b"".join([*parts, text[at:]])
