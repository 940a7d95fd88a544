"""What a leaf of the log commits to, and how. docs/reference/seals.md has this format, which must never change."""

import hmac
from collections.abc import Iterable
from hashlib import sha256
from typing import NamedTuple

import orjson

from toolwitness.events.times import Micros
from toolwitness.sealing.merkle import HASH_BYTES, split_hashes

SALT_BYTES = 32
LEAF_BYTES = 2 * HASH_BYTES

# An entry's scope says which erasure may remove it.
CONVERSATION = "conversation"  # that of its subject
MOVABLE = "movable"  # also that of a conversation to which a span has moved; such an entry has one row
STORE = "store"  # none

_TIME = b"sealed up to "


class SealEntry(NamedTuple):
    """Rows of one kind and subject that were sealed together."""

    kind: str
    subject: bytes
    scope: str
    salt: bytes
    hashes: bytes  # of each row, one after another
    labels: bytes  # a JSON array that names each row

    def leaf(self) -> bytes:
        tag = tag_of(link_of(self.salt), self.scope, sha256(self.subject).digest())
        content = netstrings((self.kind.encode(), self.subject, self.hashes, self.labels))
        return tag + hmac.digest(self.salt, content, "sha256")

    def rows(self) -> dict[bytes, str]:
        """Each row's label, by its hash."""
        labels = orjson.loads(self.labels.decode(errors="replace"))
        return dict(zip(split_hashes(self.hashes), labels, strict=True))


def link_of(salt: bytes) -> bytes:
    """It is kept after an erasure. It shows whose leaf that was, and tells nothing of the salt."""
    return sha256(b"link" + salt).digest()


def tag_of(link: bytes, scope: str, name_digest: bytes) -> bytes:
    return sha256(netstrings((link, scope.encode(), name_digest))).digest()


def row_hash(values: Iterable[bytes]) -> bytes:
    """It must equal `hash_of` in sources.py."""
    return sha256(netstrings(values)).digest()


def netstrings(values: Iterable[bytes]) -> bytes:
    return b"".join([b"%d:%b," % (len(value), value) for value in values])


def time_leaf(time: Micros) -> bytes:
    """It ends a seal, and says that all that had been stored by then is in the leaves before it."""
    return b"%b%051d" % (_TIME, time)


def time_in(leaf: bytes) -> Micros | None:
    digits = leaf.removeprefix(_TIME)
    return int(digits) if leaf.startswith(_TIME) and digits.isdigit() else None
