"""One problem in full."""

from dataclasses import replace
from typing import NamedTuple

from toolwitness.events.times import Micros
from toolwitness.findings.finding import Finding
from toolwitness.store.engine.database import Database
from toolwitness.store.reads.filters import FindingFilter
from toolwitness.store.reads.problems import ProblemList, ProblemSummary
from toolwitness.store.reads.queue import page_of
from toolwitness.store.reads.statuses import Regression, regression_of
from toolwitness.store.reads.totals import totals_of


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
    wanted = replace(wanted, problems=[problem])
    if not (found := ProblemList(database, wanted).select(costs=True)):
        return ProblemDetails(None, [], [], None)
    totals, parameters = totals_of(database, wanted)
    query = f"""
        SELECT release, `check`, reason, sum(findings), sumIf(findings, review = 'unreviewed'),
            toUnixTimestamp64Micro(min(time)), toUnixTimestamp64Micro(max(last_time))
        FROM {totals} GROUP BY ALL"""
    parts = list(map(Part._make, database.rows(query, parameters)))
    regression = regression_of(database, problem) if found[0].status == "regressed" else None
    return ProblemDetails(found[0], parts, page_of(database, wanted, limit=examples), regression)
