"""Synthetic statuses for a few of the week's problems."""

from typing import NamedTuple

from toolwitness.demo.releases import FIXED_AGO, FIXED_TOOL, REGRESSED_TOOL
from toolwitness.demo.week import DAY, WEEK
from toolwitness.events.times import Micros
from toolwitness.findings.finding import problem_id
from toolwitness.store.engine.database import Database
from toolwitness.store.reads.statuses import GivenStatus
from toolwitness.store.writes.statuses import set_status

_BY = "synthetic-a"


class _Decided(NamedTuple):
    problem: str
    ago: Micros
    status: GivenStatus
    note: str


_REGRESSED = problem_id("pairing", "missing_result", "support", REGRESSED_TOOL, "result_dropped")
_DECIDED = [
    _Decided(_REGRESSED, FIXED_AGO + DAY, "acknowledged", "results that hold a file are left out of the history."),
    _Decided(_REGRESSED, FIXED_AGO, "fixed", "the invoice service sends a link in place of the file."),
    _Decided(
        problem_id("arguments", "invalid_arguments", "sql-analyst", FIXED_TOOL, None),
        FIXED_AGO,
        "fixed",
        "the gateway no longer cuts long streams.",
    ),
    _Decided(
        problem_id("pairing", "missing_result", "support", "refund_order", "tool_failed"),
        DAY,
        "acknowledged",
        "a tool's error has to be sent as its result.",
    ),
    _Decided(
        problem_id("size", "single_result_overflow", "coder", "search_logs", None),
        DAY,
        "muted",
        "logs are large until the search gets paging.",
    ),
]


def triage_week(database: Database, now: Micros) -> None:
    """Leave a problem in each status. The mute ends a week from now."""
    for problem, ago, status, note in _DECIDED:
        until = now + WEEK if status == "muted" else None
        set_status(database, problem, status, by=_BY, now=now - ago, note=f"Synthetic status: {note}", until=until)
