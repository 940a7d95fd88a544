"""What a conversation remembers of its stored findings, in order to write only those that change."""

import sys
from collections.abc import Iterator

from msgspec import msgpack

from toolwitness.audit.store import Revision
from toolwitness.findings.finding import Finding

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_BLOCK = 16  # passes that are compressed together
_LOOSE_BYTES = 520
_PACKED_BYTES = 80  # beyond its share of the block


class StoredFindings:
    """By id. Nearly all are passes that are never looked at again, so the older passes are kept compressed."""

    def __init__(self) -> None:
        self._flagged: dict[str, Revision] = {}
        self._passes: dict[str, Revision] = {}  # the oldest first
        self._blocks: dict[int, bytes] = {}  # of each other pass, by the hash of its id
        self._packed_bytes = 0

    def __len__(self) -> int:
        return len(self._flagged) + len(self._passes) + len(self._blocks)

    def __iter__(self) -> Iterator[Revision]:
        yield from self._flagged.values()
        yield from self._passes.values()
        for block in dict.fromkeys(self._blocks.values()):
            yield from _unpacked(block)

    @property
    def memory(self) -> int:
        loose = len(self._flagged) + len(self._passes)
        return loose * _LOOSE_BYTES + len(self._blocks) * _PACKED_BYTES + self._packed_bytes

    def get(self, name: str) -> Revision | None:
        if self._blocks and (block := self._blocks.get(hash(name))):
            self._packed_bytes -= len(block)
            for revision in _unpacked(block):
                del self._blocks[hash(revision.finding.id)]
                self._passes[revision.finding.id] = revision
        return self._passes.get(name) or self._flagged.get(name)

    def pop(self, name: str) -> Revision | None:
        return self.get(name) and (self._passes.pop(name, None) or self._flagged.pop(name))

    def put(self, revision: Revision) -> Revision | None:
        """Returns the one that it replaces."""
        finding = revision.finding
        old = self.get(finding.id) and self.pop(finding.id)
        (self._passes if finding.verdict == "passed" else self._flagged)[finding.id] = revision
        return old

    def pack(self) -> None:
        """Leaves at least a block's worth of the latest passes as they are."""
        if len(self._passes) < 2 * _BLOCK:
            return
        passes, self._passes = list(self._passes.values()), {}
        packed = (len(passes) // _BLOCK - 1) * _BLOCK
        for start in range(0, packed, _BLOCK):
            revisions = passes[start : start + _BLOCK]
            hashes = {hash(each.finding.id) for each in revisions}
            if len(hashes) == _BLOCK and self._blocks.keys().isdisjoint(hashes):
                block = zstd.compress(msgpack.encode(revisions, enc_hook=str), 1)
                self._blocks.update(dict.fromkeys(hashes, block))
                self._packed_bytes += len(block)
            else:  # two ids have one hash
                self._passes.update((each.finding.id, each) for each in revisions)
        self._passes.update((each.finding.id, each) for each in passes[packed:])


def _unpacked(block: bytes) -> list[Revision]:
    revisions = [Revision(Finding(*finding), *rest) for finding, *rest in msgpack.decode(zstd.decompress(block))]
    for revision in revisions:
        revision.finding.events = tuple(revision.finding.events)
    return revisions
