"""What is remembered of an erased conversation: enough to keep its events out, and nothing that they said."""

from hashlib import sha256
from typing import NamedTuple

from toolwitness.events.record import Record
from toolwitness.events.times import Micros


class Erasure(NamedTuple):
    epoch: int  # at which the conversation begins afresh; a progress below it is left over from before
    until: Micros  # what is dated up to here belongs to the erased conversation, even if it was never stored
    # The first eight bytes, little-endian, of each erased original's digest. One that is dated after `until` is also
    # marked by the digest of its time and id, which stay the same when it is written in another way.
    marks: frozenset[int]

    def covers(self, record: Record) -> bool:
        """Time alone cannot tell: clocks run ahead, and some input takes the time at which it is read."""
        named_by_content = record.form != "event" and record.id == record.conversation
        if record.time <= self.until or named_by_content:
            return True
        digests = record.digest, record.clear_digest, sha256(f"{record.time} {record.id}".encode()).digest()
        return any(int.from_bytes(digest[:8], "little") in self.marks for digest in digests if digest)
