"""What a guard found, in the words of the pipeline's findings."""

from dataclasses import dataclass
from typing import Any

from toolwitness.events.models import Verdict
from toolwitness.findings.catalogue import CHECKS
from toolwitness.subjects.facts import Origin

# The checks ask which event they are judging, and what a guard judges is no event yet.
UNRECORDED = Origin("", 0, (0, 0, 0, ""), 0)
NO_ENVELOPE: dict[str, Any] = {"id": "guard", "time": 0, "conversation": "guard"}


@dataclass(frozen=True, slots=True)
class Problem:
    verdict: Verdict
    reason: str
    subject: str  # a place in the history, a citation or a model
    message: str
    action: str


@dataclass(frozen=True, slots=True)
class Checked:
    problems: tuple[Problem, ...] = ()

    @property
    def ok(self) -> bool:
        """Nothing is blocked. What could not be checked is among the problems all the same."""
        return all(each.verdict != "blocked" for each in self.problems)


def problem(check: str, reason: str, subject: str, message: str = "") -> Problem:
    listed = CHECKS[check].reasons[reason]
    return Problem(listed.verdict, reason, subject, message or listed.explanation, listed.action)
