"""Keeping many long sequences that are nearly the same, in little more memory than their differences take."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain, pairwise
from typing import Any, Generic, Protocol, TypeVar

_PRIME = 31  # the average length of a chunk
_CHUNK_OVERHEAD = 12  # in pointers


class Numbered(Protocol):
    @property
    def number(self) -> int: ...


T = TypeVar("T", bound=Numbered)


class Chunked(Generic[T]):
    """A sequence that shares its stretches with the others of its pool."""

    __slots__ = ("_chunks",)

    def __init__(self, chunks: tuple[tuple[T, ...], ...] = ()) -> None:
        self._chunks = chunks

    def __iter__(self) -> Iterator[T]:
        return chain.from_iterable(self._chunks)


class ChunkPool(Generic[T]):
    """Chunks begin at certain items, not at certain positions, so they stay the same when a window slides."""

    def __init__(self, put: Callable[[dict[Any, Any], Any, Any], object] = dict.__setitem__) -> None:
        """`put` adds a new chunk to its table, for an owner that may want to take that back."""
        self._put = put
        self.pointers = 0  # how many it and its sequences hold, as a measure of memory
        self._chunks: dict[tuple[T, ...], tuple[T, ...]] = {}

    def share(self, items: Sequence[T]) -> Chunked[T]:
        # A prime modulus, so that items with evenly spaced numbers still have chunks.
        starts = [n for n, item in enumerate(items) if not item.number % _PRIME]
        chunks = []
        for start, end in pairwise([0, *starts, len(items)]):
            chunk = tuple(items[start:end])
            if (shared := self._chunks.get(chunk)) is None:
                self._put(self._chunks, chunk, shared := chunk)
                self.pointers += len(chunk) + _CHUNK_OVERHEAD
            chunks.append(shared)
        self.pointers += len(chunks)
        return Chunked(tuple(chunks))
