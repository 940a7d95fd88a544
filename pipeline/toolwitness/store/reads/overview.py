"""The figures of the overview page."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from toolwitness.events.models import Verdict
from toolwitness.events.times import HOUR, SECOND, Micros
from toolwitness.store.engine.database import Database
from toolwitness.store.reads.filters import NOT_MUTED, FindingFilter
from toolwitness.store.reads.findings import Tally
from toolwitness.store.reads.totals import totals_of


@dataclass
class Overview:
    tally: Tally = field(default_factory=Tally)
    over_time: Counter[tuple[Verdict, Micros]] = field(default_factory=Counter)  # by the start of each step
    generic: Counter[str] = field(default_factory=Counter)  # by tool
    calls: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))  # by tool, then outcome
    agents: set[str] = field(default_factory=set)
    # Of blocks, by check and reason, and then by review outcome or, with no review, "unreviewed".
    reviewed: defaultdict[tuple[str, str], Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    passes_reviewed: Counter[str] = field(default_factory=Counter)  # by review outcome; "incorrect" is a miss


class Backlog(NamedTuple):
    backlog: int
    muted: int  # further unreviewed blocks
    disputed: int
    oldest: Micros


def backlog_of(database: Database, wanted: FindingFilter) -> Backlog:
    totals, parameters = totals_of(database, wanted)
    query = f"""
        WITH review = 'unreviewed' AS waits, {NOT_MUTED} AS counts
        SELECT sumIf(findings, waits AND counts), sumIf(findings, waits AND NOT counts),
            sumIf(findings, review = 'disputed'), toUnixTimestamp64Micro(minIf(time, waits AND counts))
        FROM {totals} AND verdict = 'blocked'"""
    [row] = database.rows(query, parameters)
    return Backlog(*row)


def agents_of(database: Database, wanted: FindingFilter) -> set[str]:
    totals, parameters = totals_of(database, wanted)
    return {agent for (agent,) in database.rows(f"SELECT DISTINCT agent FROM {totals}", parameters)}


def overview(database: Database, wanted: FindingFilter, step: Micros) -> Overview:
    totals, parameters = totals_of(database, wanted, singly=step < HOUR)
    query = f"""
        SELECT if(`check` = 'pairing', tool, '') AS called_tool, call_outcome, verdict, `check`, reason,
            intDiv(toUnixTimestamp(time), {step // SECOND:d}) AS step, agent,
            if(is_generic, tool, NULL) AS generic_tool, review, sum(findings)
        FROM {totals} GROUP BY GROUPING SETS (
            (called_tool, call_outcome), (step, verdict), (verdict, `check`, reason, agent, generic_tool, review))"""
    figures = Overview()
    for called_tool, call_outcome, *row in database.rows(query, parameters):
        verdict, check, reason, number, agent, generic_tool, review, count = row
        if call_outcome:
            figures.calls[called_tool][call_outcome] += count
        elif verdict and not check:
            figures.over_time[verdict, number * step] += count
        elif verdict:
            figures.tally[verdict, check, reason] += count
            figures.agents.add(agent)
            if generic_tool is not None:
                figures.generic[generic_tool] += count
            if verdict == "passed" and review != "unreviewed":
                figures.passes_reviewed[review] += count
            if verdict == "blocked":
                figures.reviewed[check, reason][review] += count
    return figures
