"""Synthetic reviews of the week's older blocks, which leave the newer ones to be reviewed."""

from collections import defaultdict
from math import inf
from random import Random

from toolwitness.events.times import HOUR, Micros
from toolwitness.findings.finding import Finding
from toolwitness.findings.review import Decision
from toolwitness.store.engine.database import Database
from toolwitness.store.reads.filters import FindingFilter
from toolwitness.store.reads.findings import select_findings
from toolwitness.store.writes.reviews import add_reviews

_REVIEWED = 100
_TIGHTLY_CAPPED, _FAIR_CAP = "run_sql", 65_000
_FIRST, _SECOND = "synthetic-a", "synthetic-b"
_NOTES: dict[Decision, str] = {
    "correct": "",
    "incorrect": "Synthetic review: this could have gone through.",
    "unsure": "Synthetic review: the record does not settle it.",
}
# Assigned to blocks in rotation, so that every kind of outcome appears even with few blocks.
_REVIEW_PATTERNS: list[dict[str, Decision]] = [
    {_FIRST: "incorrect"},
    {_FIRST: "correct", _SECOND: "incorrect"},
    {_SECOND: "unsure"},
    {_SECOND: "incorrect"},
    {_FIRST: "correct", _SECOND: "correct"},
]
_REVIEW_PATTERNS += [{reviewer: "correct"} for reviewer in [_FIRST] * 9 + [_SECOND] * 6]


def review_week(database: Database, conversations: set[str], now: Micros) -> int:
    """Returns the number of reviews."""
    older = FindingFilter(verdicts=["blocked"], conversations=conversations, until=now - 24 * HOUR)
    blocks = sorted(select_findings(database, older), key=lambda finding: finding.id)
    given: defaultdict[tuple[str, Decision], list[Finding]] = defaultdict(list)
    # One tool's size blocks are judged by their size, so that `caps` has something to suggest.
    sized = [each for each in blocks if each.check == "size" and each.tool == _TIGHTLY_CAPPED]
    for finding in sized:
        given[_FIRST, "incorrect" if finding.evidence.get("tokens", inf) <= _FAIR_CAP else "correct"].append(finding)
    blocks = [each for each in blocks if each not in sized]
    for number, finding in enumerate(Random(0).sample(blocks, min(_REVIEWED, len(blocks)))):
        for reviewer, decision in _REVIEW_PATTERNS[number % len(_REVIEW_PATTERNS)].items():
            given[reviewer, decision].append(finding)
    for hours, ((reviewer, decision), findings) in enumerate(given.items(), 12):
        add_reviews(
            database, findings, reviewer=reviewer, decision=decision, note=_NOTES[decision], now=now - hours * HOUR
        )
    return sum(map(len, given.values()))
