"""Splitting a conversation's originals into pieces, so that what they repeat is stored once.

Joining an original's pieces gives its exact bytes. Where a piece ends depends only on the text near it, so a repeated
message gives the same pieces wherever it stands: in an event, in the escaped JSON of a span, or in indexed attributes.
"""

from collections.abc import Iterable, Iterator
from hashlib import sha256
from typing import NamedTuple

from toolwitness.events.record import Record

KEY_BYTES = 16

_SHORTEST = 512  # bytes, except at the end of a message
_KEY_MEMORY = 110  # bytes for each piece that is known
_MESSAGE_MEMORY = 160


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
        self._by_separator: dict[bytes, dict[bytes, bytes]] = {}  # the keys of each message, by its digest

    @property
    def memory(self) -> int:
        messages = sum(map(len, self._by_separator.values()))
        return len(self._stored) * _KEY_MEMORY + messages * _MESSAGE_MEMORY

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

        def keys_of_messages(separator: bytes, start: int, end: int) -> bytes:
            assert layout
            known, digests = self._by_separator.setdefault(separator, {}), layout.digests
            found = list(map(known.get, digests[start:end]))
            for n in [n for n, each in enumerate(found, start) if each is None]:
                found[n - start] = known[digests[n]] = keys(separator + bytes(layout.texts[n]))
            return b"".join(found)  # type: ignore[arg-type]

        if (layout := record.layout) is None:
            return keys(record.original)
        messages = keys_of_messages(b"", 0, 1) + keys_of_messages(layout.separator, 1, len(layout.digests))
        return keys(record.original[: layout.start]) + messages + keys(record.original[layout.end :])
