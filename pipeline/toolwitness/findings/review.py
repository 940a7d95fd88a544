"""A person's decision on a finding, and what many decisions add up to."""

from collections.abc import Iterable
from dataclasses import dataclass
from math import sqrt
from typing import Any, Literal, NamedTuple, TypeAlias

from toolwitness.events.times import Micros, to_rfc3339

Decision: TypeAlias = Literal["correct", "incorrect", "unsure"]
ReviewOutcome: TypeAlias = Decision | Literal["disputed"]

DECISIONS: tuple[Decision, ...] = ("correct", "incorrect", "unsure")
OUTCOMES: tuple[ReviewOutcome, ...] = (*DECISIONS, "disputed")
MAX_NOTE_CHARS = 10_000
MAX_REVIEWER_CHARS = 100

_Z = 1.96  # 95%


@dataclass(frozen=True, slots=True)
class Review:
    finding: str
    reviewer: str
    time: Micros
    decision: Decision
    note: str
    seen: dict[str, Any]  # the finding as the reviewer saw it
    stale: bool = False

    def to_json(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__slots__} | {"time": to_rfc3339(self.time)}


def is_reviewer_name(name: str) -> bool:
    return 0 < len(name) <= MAX_REVIEWER_CHARS and name.isprintable() and name == name.strip()


def outcome_of(reviews: Iterable[Review]) -> ReviewOutcome | None:
    """Combine one finding's reviews, given oldest first, in the same way as the `review_outcomes` view."""
    decisions = set({review.reviewer: review.decision for review in reviews if not review.stale}.values())
    if {"correct", "incorrect"} <= decisions:
        return "disputed"
    return next((decision for decision in DECISIONS if decision in decisions), None)


class Share(NamedTuple):
    value: float
    low: float
    high: float


def share_correct(correct: int, incorrect: int) -> Share | None:
    """Return the share judged correct with its 95% Wilson interval, which suits few reviews and shares near 0 or 1."""
    total = correct + incorrect
    if not total:
        return None
    share, correction = correct / total, _Z * _Z / total
    centre = (share + correction / 2) / (1 + correction)
    half_width = _Z * sqrt(share * (1 - share) / total + correction / (4 * total)) / (1 + correction)
    return Share(share, max(0.0, centre - half_width), min(1.0, centre + half_width))


def percent(share: float, decimals: int = 0) -> str:
    """Only all is 100%, and only none is 0%. A share that would round to either gets another decimal, or a sign."""
    share = round(share, 12)  # an interval's end can miss 0 or 1 by a rounding error
    for places in (decimals, 1):
        if share in (0, 1) or 0 < round(100 * share, places) < 100:
            return f"{share:.{places}%}"
    return "<0.1%" if share < 0.5 else ">99.9%"
