"""The histories that were cut most recently. A request mostly begins with the messages of the one before it.

Comparing those bytes, or hashing them in one piece, is many times cheaper than reading each message again.
"""

import threading
from collections import OrderedDict
from collections.abc import Sequence
from hashlib import sha256
from itertools import compress, count
from operator import ne
from typing import Any, Generic, NamedTuple, TypeAlias, TypeVar

from msgspec import msgpack

_SHORTEST = 4096  # bytes
_ANCHOR_BYTES = 128
_TAIL = 8
_MESSAGE_BYTES = 200  # in a run's lists
_PACKED_BYTES = 500  # beyond its lists

_Key: TypeAlias = tuple[int, bytes]
V = TypeVar("V")


class MessageRun(NamedTuple):
    """The first messages of a history, as they stood in one text."""

    text: memoryview  # each message with the separator after it
    separator: bytes
    offsets: list[int]  # of each message in `text`
    digests: list[bytes]
    fingerprints: list[int]
    containers: list[int]


class _PackedRun(NamedTuple):
    """A run without its text, in about 50 bytes for each message."""

    length: int
    digest: bytes
    rest: bytes


class _BoundedRuns(Generic[V]):
    """The oldest first, each with its size."""

    def __init__(self) -> None:
        self.entries: OrderedDict[_Key, tuple[V, int]] = OrderedDict()
        self._size = 0

    def put(self, key: _Key, value: V, size: int, capacity: int) -> list[tuple[_Key, V]]:
        """Returns those that had to make room."""
        self.drop(key)
        self.entries[key], dropped = (value, size), []
        self._size += size
        while self._size > capacity:
            oldest, (value, size) = self.entries.popitem(last=False)
            self._size -= size
            dropped.append((oldest, value))
        return dropped

    def drop(self, key: _Key) -> None:
        if entry := self.entries.pop(key, None):
            self._size -= entry[1]


class RecentRuns:
    """Holds the latest runs with their text, and many more by its digest. Threads may share one.

    A run is filed under a few bytes from its second half, because many conversations begin with the same prompt.
    """

    capacity = 48 * 2**20  # bytes, until the memory budget sets it

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._whole, self._packed = _BoundedRuns[MessageRun](), _BoundedRuns[_PackedRun]()

    def find(self, text: bytes, start: int) -> MessageRun | None:
        """A run that stands in the text at this place."""
        depth = _depth(len(text) - start)
        while depth >= _SHORTEST:
            key = depth, text[start + depth - _ANCHOR_BYTES : start + depth]
            if (whole := self._whole.entries.get(key)) and text.startswith(whole[0].text, start):
                return whole[0]
            if packed := self._packed.entries.get(key):
                length, digest, rest = packed[0]
                if sha256(there := memoryview(text)[start : start + length]).digest() == digest:
                    return MessageRun(there, *msgpack.decode(rest))
            depth //= 2
        return None

    def add(self, run: MessageRun, replacing: MessageRun | None) -> None:
        if len(run.text) < _SHORTEST:
            return
        # The whole text stays alive for as long as a part of it is held.
        size = memoryview(run.text.obj).nbytes + _MESSAGE_BYTES * len(run.digests)
        with self._lock:
            if replacing:
                self._whole.drop(key := _key(replacing))
                self._packed.drop(key)
            for key, old in self._whole.put(_key(run), run, size, self.capacity // 2):
                packed = _PackedRun(len(old.text), sha256(old.text).digest(), msgpack.encode(old[1:]))
                self._packed.put(key, packed, _PACKED_BYTES + len(packed.rest), self.capacity // 2)


def shared_start(one: Sequence[Any], other: Sequence[Any]) -> int:
    """How many items two lists begin with alike. It is quickest where they differ only near their ends."""
    length = min(len(one), len(other))
    start = max(length - _TAIL, 0)
    start = start if one[:start] == other[:start] else 0
    return next(compress(count(start), map(ne, one[start:], other[start:])), length)


def _depth(length: int) -> int:
    """The largest power of two up to this length."""
    return 1 << length.bit_length() >> 1


def _key(run: MessageRun) -> _Key:
    depth = _depth(len(run.text))
    return depth, bytes(run.text[depth - _ANCHOR_BYTES : depth])
