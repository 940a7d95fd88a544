"""The Merkle tree of RFC 6962, section 2.1."""

from collections.abc import Collection, Iterable, Sequence
from hashlib import sha256

HASH_BYTES = 32


def leaf_hash(leaf: bytes) -> bytes:
    return sha256(b"\0" + leaf).digest()


def node_hash(left: bytes, right: bytes) -> bytes:
    return sha256(b"\1" + left + right).digest()


def split_hashes(joined: bytes) -> list[bytes]:
    return [joined[start : start + HASH_BYTES] for start in range(0, len(joined), HASH_BYTES)]


class Frontier:
    """The roots of a tree's perfect subtrees, largest first. That is all it takes to append to the tree."""

    def __init__(self, size: int = 0, hashes: Iterable[bytes] = ()) -> None:
        self.size = size
        self.hashes = list(hashes)

    def append(self, leaf: bytes) -> None:
        node, size = leaf_hash(leaf), self.size
        while size & 1:
            node, size = node_hash(self.hashes.pop(), node), size >> 1
        self.hashes.append(node)
        self.size += 1

    def root(self) -> bytes:
        if not self.hashes:
            return sha256().digest()
        root = self.hashes[-1]
        for left in reversed(self.hashes[:-1]):
            root = node_hash(left, root)
        return root


def inclusion_proofs(leaves: Iterable[bytes], positions: Collection[int]) -> dict[int, list[bytes]]:
    """The audit path of each of the positions, from its leaf upwards."""
    level = list(map(leaf_hash, leaves))
    proofs: dict[int, list[bytes]] = {position: [] for position in positions}
    height = 0
    while len(level) > 1:
        for position, proof in proofs.items():
            if (sibling := (position >> height) ^ 1) < len(level):
                proof.append(level[sibling])
        unpaired = level[-1:] if len(level) % 2 else []
        level = [*map(node_hash, level[::2], level[1::2]), *unpaired]
        height += 1
    return proofs


def is_included(leaf: bytes, position: int, proof: Sequence[bytes], size: int, root: bytes) -> bool:
    if not 0 <= position < size:
        return False
    node, last, siblings = leaf_hash(leaf), size - 1, list(reversed(proof))
    while last:
        if position ^ 1 <= last:  # else the node has no sibling at this height
            if not siblings:
                return False
            node = node_hash(siblings.pop(), node) if position & 1 else node_hash(node, siblings.pop())
        position, last = position >> 1, last >> 1
    return not siblings and node == root
