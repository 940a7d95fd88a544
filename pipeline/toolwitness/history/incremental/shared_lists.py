"""Keeping many long sequences that are nearly the same, in little more memory than their differences take."""

from bisect import bisect_left
from collections.abc import Iterator
from itertools import chain, pairwise
from typing import Generic, Protocol, TypeVar

from toolwitness.history.reading.recent import shared_start

_PRIME = 31  # the average length of a chunk
_CHUNK_OVERHEAD = 12  # in pointers


class Numbered(Protocol):
    @property
    def number(self) -> int: ...


T = TypeVar("T", bound=Numbered)


class SharedList(Generic[T]):
    """A sequence that shares its stretches with the others of its pool."""

    __slots__ = ("_chunks",)

    def __init__(self, chunks: tuple[tuple[T, ...], ...] = ()) -> None:
        self._chunks = chunks

    def __iter__(self) -> Iterator[T]:
        return chain.from_iterable(self._chunks)

    def __reversed__(self) -> Iterator[T]:
        return chain.from_iterable(map(reversed, reversed(self._chunks)))


class ListPool(Generic[T]):
    """Chunks begin at certain items, not at certain positions, so they stay the same when a window slides."""

    def __init__(self, chunks: dict[tuple[T, ...], tuple[T, ...]] | None = None) -> None:
        """`chunks` is an empty table, for an owner that may want to take back what is added to it."""
        self.pointers = 0  # how many it and its sequences hold, as a measure of memory
        self._chunks = {} if chunks is None else chunks
        self._latest: tuple[list[T], list[int], tuple[tuple[T, ...], ...]] = [], [0], ()  # with its chunks' starts

    def share(self, items: list[T]) -> SharedList[T]:
        # All but the last of the chunks that the latest sequence began with are the same again.
        before, bounds, chunks = self._latest
        kept = max(bisect_left(bounds, shared_start(items, before)) - 1, 0)
        bounds, chunks = bounds[: kept + 1], chunks[:kept]
        # A prime modulus, so that items with evenly spaced numbers still have chunks.
        bounds += [n for n in range(bounds[-1] + 1, len(items)) if not items[n].number % _PRIME]
        for start, end in pairwise([*bounds[kept:], len(items)]):
            chunk = tuple(items[start:end])
            if (shared := self._chunks.get(chunk)) is None:
                shared = self._chunks[chunk] = chunk
                self.pointers += len(chunk) + _CHUNK_OVERHEAD
            chunks += (shared,)
        self.pointers += len(chunks)
        self._latest = items, bounds, chunks
        return SharedList(chunks)
