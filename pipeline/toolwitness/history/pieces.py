"""Splitting a conversation's originals into pieces, so that what they repeat is stored once.

Joining an original's pieces gives its exact bytes. Where a piece ends depends only on the text near it, so a repeated
message gives the same pieces wherever it stands: in an event, in the escaped JSON of a span, or in indexed attributes.
"""

from collections.abc import Iterable, Iterator
from hashlib import sha256
from typing import NamedTuple

from toolwitness.events.record import Record
from toolwitness.history.reading.recent import shared_start

KEY_BYTES = 16

_SHORTEST = 512  # bytes, except at the end of a message
_KEY_MEMORY = 140  # bytes for each piece that is known
_MESSAGE_MEMORY = 110


class Piece(NamedTuple):
    conversation: str
    key: bytes  # the start of the text's SHA-256
    text: bytes


def split(text: bytes) -> Iterator[bytes]:
    """Cut after a closing brace or, if none is near, at a quote.

    A long string, such as an image, becomes a piece of its own. So it is still recognised when a cache marker has been
    put beside it, or when a tool's result comes again inside a message.
    """
    start = 0
    while start < len(text):
        reach = start + 2 * _SHORTEST
        end = text.find(b"}", start + _SHORTEST, reach) + 1
        if not end:
            if (end := text.find(b'"', reach)) < 0:
                end = len(text)
            opening = text.rfind(b'"', start, reach) + 1
            if opening > start and end - opening >= 2 * _SHORTEST:
                yield text[start:opening]
                start = opening
        yield text[start:end]
        start = end


class Splitter:
    """Knows which pieces of one conversation are stored."""

    def __init__(self, stored: Iterable[bytes] = ()) -> None:
        self._stored = set(stored)
        self._by_message: dict[bytes, dict[bytes, bytes]] = {}  # its keys, by the separator before it and its digest
        self._latest: tuple[bytes, list[bytes], list[bytes]] = b"", [], []  # a history's separator, digests and keys

    @property
    def memory(self) -> int:
        return len(self._stored) * _KEY_MEMORY + sum(map(len, self._by_message.values())) * _MESSAGE_MEMORY

    def keys_of(self, record: Record, new: list[Piece]) -> bytes:
        """The keys of its pieces, one after another. The pieces that are not yet stored are added to `new`."""

        def keys(text: bytes) -> bytes:
            found = []
            for piece in split(text):
                found.append(key := sha256(piece).digest()[:KEY_BYTES])
                if key not in self._stored:
                    self._stored.add(key)
                    new.append(Piece(record.conversation, key, piece))
            return b"".join(found)

        if (layout := record.layout) is None:
            return keys(record.original)
        digests, (separator, before, found) = layout.digests, self._latest
        found = found[: shared_start(digests, before) if separator == layout.separator else 0]
        for n in range(len(found), len(digests)):
            separator = layout.separator if n else b""
            by_digest = self._by_message.setdefault(separator, {})
            if (known := by_digest.get(digests[n])) is None:
                known = by_digest[digests[n]] = keys(separator + layout.text_of(n))
            found.append(known)
        self._latest = layout.separator, digests, found
        head, tail = record.original[: layout.start], record.original[layout.end :]
        return b"".join([keys(head), *found, keys(tail)])
