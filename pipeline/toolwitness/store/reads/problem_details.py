"""One problem in full, from a single pass over the findings."""

from dataclasses import replace
from typing import NamedTuple

from toolwitness.events.times import Micros
from toolwitness.findings.finding import Finding
from toolwitness.store.engine.database import Database
from toolwitness.store.reads.filters import FindingFilter
from toolwitness.store.reads.problems import ProblemSummary, problem_rows, summarize
from toolwitness.store.reads.queue import ListedFinding, read_listed
from toolwitness.store.reads.statuses import Regression, given_statuses, regression_of


class Part(NamedTuple):
    """Some findings of a problem that have one release, check and reason."""

    release: str
    check: str
    reason: str
    findings: int
    unreviewed: int
    first_seen: Micros
    last_seen: Micros


class ProblemDetails(NamedTuple):
    summary: ProblemSummary | None  # None if none of its findings is wanted
    parts: list[Part]
    examples: list[Finding]  # the latest first
    regression: Regression | None


def problem_details(database: Database, problem: str, wanted: FindingFilter, *, examples: int) -> ProblemDetails:
    inner = f""",
        countIf(concat(id, verdict, reason) NOT IN (SELECT concat(finding, verdict, reason) FROM stored_reviews))
            AS unreviewed,
        groupArraySortedState({examples:d})((-toUnixTimestamp64Micro(time), id, conversation, verdict, reason))
            AS latest"""
    outer = f""",
        groupArray((release, `check`, reason, size, unreviewed, first, last)),
        groupArraySortedMerge({examples:d})(latest)"""
    if not (rows := problem_rows(database, replace(wanted, problems=[problem]), inner, outer)):
        return ProblemDetails(None, [], [], None)
    [(*row, parts, latest)] = rows
    status = given_statuses(database).get(problem, "open")
    regression = regression_of(database, problem) if status == "fixed" else None
    [summary] = summarize(database, [row], {problem: "regressed" if regression else status})
    keys = [ListedFinding(name, verdict, reason, within, -age) for age, name, within, verdict, reason in latest]
    return ProblemDetails(summary, [Part(*part) for part in parts], read_listed(database, keys), regression)
