"""The problems that guards return. They use the same verdicts and reasons as findings."""

from dataclasses import dataclass
from typing import Any

from toolwitness.events.models import Verdict
from toolwitness.findings.catalogue import CHECKS
from toolwitness.subjects.facts import Origin

# The checks need the event that they judge. A guard judges what is not an event yet, so it passes these dummies.
UNRECORDED = Origin("", 0, (0, 0, 0, ""), 0)
_UNREAD = ("content_not_captured", "unknown_tool_part")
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
        """True if it could be read and nothing is blocked. `problems` may still list parts that were not visible."""
        return not any(each.verdict == "blocked" or each.reason in _UNREAD for each in self.problems)


def problem(check: str, reason: str, subject: str, message: str = "") -> Problem:
    listed = CHECKS[check].reasons[reason]
    return Problem(listed.verdict, reason, subject, message or listed.explanation, listed.action)
