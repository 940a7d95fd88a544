"""A store's whole log in memory, and how far a key vouches for it."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence

from toolwitness.events.times import Micros
from toolwitness.sealing.entries import LEAF_BYTES, time_in
from toolwitness.sealing.errors import SealError
from toolwitness.sealing.log import latest_head, read_leaves
from toolwitness.sealing.merkle import Frontier
from toolwitness.sealing.notes import SignedCheckpoint, VerifierKey
from toolwitness.store.engine.database import Database


class CheckedLog:
    def __init__(self, database: Database, checkpoints: Sequence[SignedCheckpoint], key: VerifierKey) -> None:
        """The checkpoints are trusted. So is the store's own last one, if the key has signed it."""
        self.faults: list[str] = []
        self._leaves = bytearray()
        self._times: list[tuple[int, Micros]] = []  # with their positions
        trusted = list(checkpoints)
        try:
            if (head := latest_head(database)) and key.has_signed(head.checkpoint):
                trusted.append(head.checkpoint)
            elif head:
                self.faults.append(
                    f"Its last checkpoint is not signed by this key, but in the name of {head.checkpoint.origin}."
                )
        except (SealError, ValueError):
            self.faults.append("Its last checkpoint is damaged.")
        self.size = max(each.size for each in trusted)
        roots = self._read(database, {each.size for each in trusted})
        for size in sorted({each.size for each in trusted if roots.get(each.size) != each.root}):
            cause = "leaves were changed" if size in roots else "leaves are missing"
            self.faults.append(f"The store does not extend the checkpoint of size {size:,}: {cause}.")

    def _read(self, database: Database, sizes: set[int]) -> dict[int, bytes]:
        """Returns the root at each of the sizes that the log reaches."""
        tree = Frontier()
        roots = {0: tree.root()}
        for position, leaf in read_leaves(database, self.size):
            if position != tree.size or len(leaf) != LEAF_BYTES:
                break
            tree.append(leaf)
            self._leaves += leaf
            if (time := time_in(leaf)) is not None:
                self._times.append((position, time))
            if tree.size in sizes:
                roots[tree.size] = tree.root()
        return roots

    def leaf(self, position: int) -> bytes:
        """Empty beyond what could be read."""
        return bytes(self._leaves[position * LEAF_BYTES : (position + 1) * LEAF_BYTES])

    def entry_positions(self) -> Iterator[int]:
        times = {position for position, _ in self._times}
        return (position for position in range(len(self._leaves) // LEAF_BYTES) if position not in times)

    def sealed_before(self, position: int) -> Micros:
        """All that the store held at this time is in the leaves before the position. 0 before the first seal."""
        place = bisect_left(self._times, (position, 0))
        return self._times[place - 1][1] if place else 0
