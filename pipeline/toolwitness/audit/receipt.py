"""What became of a batch."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from toolwitness.audit.store import Revision
from toolwitness.events.record import Record
from toolwitness.findings.finding import Finding


class Receipt(NamedTuple):
    new: int
    known: int
    revisions: list[Revision]
    dropped: int = 0  # events of erased conversations
    postponed: Sequence[Record] = ()  # not taken, since their conversation is still being reloaded
    moved_to: Collection[str] = ()  # the conversations that stored spans have moved to
    emptied: Collection[str] = ()  # those that all their spans have left
    reloads: int = 0

    def plus(self, other: "Receipt") -> "Receipt":
        return Receipt(
            new=self.new + other.new,
            known=self.known + other.known,
            revisions=self.revisions + other.revisions,
            dropped=self.dropped + other.dropped,
            postponed=[*self.postponed, *other.postponed],
            moved_to={*self.moved_to, *other.moved_to},
            emptied={*self.emptied, *other.emptied},
            reloads=self.reloads + other.reloads,
        )

    @property
    def findings(self) -> list[Finding]:
        return [revision.finding for revision in self.revisions if not revision.withdrawn]
