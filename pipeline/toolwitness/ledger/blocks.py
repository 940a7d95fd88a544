"""The blocks that a request holds, and what its provider's answer says of them."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from toolwitness.subjects.base import Cause, Occurrence
from toolwitness.subjects.facts import ExchangeFact
from toolwitness.subjects.threads import HistoryViolation, ToolInvocation

# The refusal that is "for this kind of reason", by check. A block that a refusal itself points at fits any kind.
_REFUSAL_FOR = {
    "pairing": "refused_pairing",
    "history": "refused_content",
    "arguments": "refused_content",
    "tools": "refused_tools",
}


class HeldBlock(NamedTuple):
    subject: ToolInvocation | HistoryViolation
    check: str
    reason: str = ""  # which of an invocation's faults it is
    is_blamed: bool = False

    @property
    def cause(self) -> Cause:
        return Cause(self.check, self.subject.key)

    @property
    def occurrence(self) -> Occurrence | None:
        subject = self.subject
        return subject.occurrence if isinstance(subject, HistoryViolation) else subject.faults.get(self.reason)

    def mark(self, **answer: bool) -> None:
        if isinstance(self.subject, HistoryViolation):
            self.subject.occurrence = replace(self.subject.occurrence, **answer)
        elif occurrence := self.occurrence:
            self.subject.set_fault(self.reason, replace(occurrence, **answer))


def note_answer(blocks: Sequence[HeldBlock], fact: ExchangeFact) -> Cause | None:
    """Mark the blocks of a request as accepted or refused, and return the one that best explains a refusal."""
    ranks = []
    for place, block in enumerate(blocks):
        if not (occurrence := block.occurrence):
            continue
        if fact.accepted and not occurrence.accepted:
            block.mark(accepted=True)
        if block.is_blamed or fact.outcome == _REFUSAL_FOR[block.check]:
            block.mark(refused=True)
            # The earliest, except that broken arguments come last: many providers take them.
            ranks.append((not block.is_blamed, block.check == "arguments", occurrence.first.order, place))
    return blocks[min(ranks)[-1]].cause if ranks else None
