"""A bounded memory of what has been worked out about pieces of JSON, by their digests."""

from typing import ClassVar, Generic, TypeVar

V = TypeVar("V")


class Memo(Generic[V]):
    """Keeps between `size` and twice `size` of the most recently used entries.

    Threads may share one. At worst they lose an entry, which is then worked out again.
    """

    size: ClassVar[int] = 50_000  # until the memory budget sets it

    def __init__(self) -> None:
        self._recent: dict[bytes, V] = {}
        self._older: dict[bytes, V] = {}

    def get_all(self, digests: list[bytes]) -> list[V | None]:
        found = list(map(self._recent.get, digests))
        if not all(found):
            for n, digest in enumerate(digests):
                if found[n] is None and (value := self._older.get(digest)):
                    found[n] = self.put(digest, value)
        return found

    def put(self, digest: bytes, value: V) -> V:
        if len(self._recent) >= self.size:
            self._older, self._recent = self._recent, {}
        self._recent[digest] = value
        return value
