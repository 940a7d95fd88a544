"""The histories that were cut most recently. A request mostly begins with the messages of the one before it.

Comparing those bytes is many times cheaper than slicing and hashing them again.
"""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress, count
from operator import ne
from typing import Any

_SHORTEST = 4096  # bytes
_ANCHOR_BYTES = 128
_TAIL = 8


@dataclass(slots=True, eq=False)
class MessageRun:
    """The first messages of a history, as they stood in one text."""

    text: memoryview  # each message with the separator after it
    separator: bytes
    offsets: list[int]  # of each message in `text`
    digests: list[bytes]
    fingerprints: list[int]
    containers: list[int]


class RecentRuns:
    """Holds the latest runs. Threads may share one.

    A run is filed under a few bytes from its second half, because many conversations begin with the same prompt.
    """

    capacity = 48 * 2**20  # bytes, until the memory budget sets it

    def __init__(self) -> None:
        self._held = 0
        self._lock = threading.Lock()
        self._runs: dict[tuple[int, bytes], MessageRun] = {}  # the oldest first

    def find(self, text: bytes, start: int) -> MessageRun | None:
        """A run that stands in the text at this place."""
        depth = _depth(len(text) - start)
        while depth >= _SHORTEST:
            run = self._runs.get((depth, text[start + depth - _ANCHOR_BYTES : start + depth]))
            if run and text.startswith(run.text, start):
                return run
            depth //= 2
        return None

    def add(self, run: MessageRun, replacing: MessageRun | None) -> None:
        if len(run.text) < _SHORTEST:
            return
        with self._lock:
            for old in filter(None, (replacing, run)):
                self._drop(_key(old))
            self._runs[_key(run)] = run
            self._held += _memory(run)
            while self._held > self.capacity:
                self._drop(next(iter(self._runs)))

    def _drop(self, key: tuple[int, bytes]) -> None:
        if run := self._runs.pop(key, None):
            self._held -= _memory(run)


def shared_start(one: Sequence[Any], other: Sequence[Any]) -> int:
    """How many items two lists begin with alike. It is quickest where they differ only near their ends."""
    length = min(len(one), len(other))
    start = max(length - _TAIL, 0)
    start = start if one[:start] == other[:start] else 0
    return next(compress(count(start), map(ne, one[start:], other[start:])), length)


def _depth(length: int) -> int:
    """The largest power of two up to this length."""
    return 1 << length.bit_length() >> 1


def _key(run: MessageRun) -> tuple[int, bytes]:
    depth = _depth(len(run.text))
    return depth, bytes(run.text[depth - _ANCHOR_BYTES : depth])


def _memory(run: MessageRun) -> int:
    """The whole text stays alive for as long as a part of it is held."""
    return memoryview(run.text.obj).nbytes + 200 * len(run.digests)
