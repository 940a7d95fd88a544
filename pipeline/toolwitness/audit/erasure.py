"""What is remembered of an erased conversation: enough to keep its events out, and nothing that they said."""

from typing import NamedTuple

from toolwitness.events.record import Record
from toolwitness.events.times import Micros


class Erasure(NamedTuple):
    epoch: int  # at which the conversation begins afresh; a checkpoint below it is left over from before
    until: Micros  # what is dated up to here belongs to the erased conversation, even if it was never stored
    marks: frozenset[int]  # the first eight bytes of each erased original's digest, little-endian

    def covers(self, record: Record) -> bool:
        """Time alone cannot tell: clocks run ahead, and some input takes the time at which it is read."""
        named_by_content = record.form != "event" and record.id == record.conversation
        return (
            record.time <= self.until or named_by_content or int.from_bytes(record.digest[:8], "little") in self.marks
        )
