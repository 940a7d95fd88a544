"""Digests for a history's messages, most of which are copied from the request before it.

Comparing a message with the previous request's copy is several times cheaper than hashing it.
"""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256
from itertools import compress, count
from operator import ne
from typing import Any

_FEWEST_MESSAGES = 12
_ANCHORS = 6  # the last messages of a history, by which the next one finds it; cache markers move among the very last


@dataclass(slots=True, eq=False)
class _RecentHistory:
    texts: Sequence[Any]
    digests: list[bytes]
    size: int  # of the whole text that `texts` keeps in memory


class RecentHistories:
    """Holds the latest histories, up to `capacity` bytes. Threads may share one."""

    def __init__(self, capacity: int) -> None:
        self._room = capacity
        self._lock = threading.Lock()
        self._held: dict[_RecentHistory, None] = {}  # the oldest first
        self._by_anchor: dict[bytes, tuple[_RecentHistory, int]] = {}

    def digests(self, texts: Sequence[Any], size: int) -> list[bytes]:
        """The SHA-256 of each text. They are slices of one text of `size` bytes."""
        if len(texts) < _FEWEST_MESSAGES:
            return [sha256(text).digest() for text in texts]
        digests, found, end = [b""] * len(texts), None, len(texts)
        while end and not found:
            end -= 1
            digests[end] = sha256(texts[end]).digest()
            found = self._by_anchor.get(digests[end])
        superseded = None
        if found:
            # The two histories are aligned at the message that they share, so a window may have slid.
            earlier, place = found
            shared = min(end, place)
            start, theirs = end - shared, slice(place - shared, place)
            digests[start:end] = earlier.digests[theirs]
            differing = list(compress(count(start), map(ne, texts[start:end], earlier.texts[theirs])))
            for n in (*range(start), *differing):
                digests[n] = sha256(texts[n]).digest()
            superseded = earlier if 2 * len(differing) < shared else None
        self._keep(_RecentHistory(texts, digests, size), superseded)
        return digests

    def _keep(self, history: _RecentHistory, superseded: _RecentHistory | None) -> None:
        with self._lock:
            if superseded and superseded in self._held:
                self._drop(superseded)
            self._held[history] = None
            self._room -= history.size
            for place in range(len(history.digests))[-_ANCHORS:]:
                self._by_anchor[history.digests[place]] = history, place
            while self._room < 0:
                self._drop(next(iter(self._held)))

    def _drop(self, history: _RecentHistory) -> None:
        del self._held[history]
        self._room += history.size
        for digest in history.digests[-_ANCHORS:]:
            if (found := self._by_anchor.get(digest)) and found[0] is history:
                del self._by_anchor[digest]
