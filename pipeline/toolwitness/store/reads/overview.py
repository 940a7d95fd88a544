"""The figures of the overview page."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from toolwitness.events.models import Verdict
from toolwitness.events.times import SECOND, Micros
from toolwitness.store.engine.database import Database
from toolwitness.store.reads.filters import NOT_MUTED, FindingFilter
from toolwitness.store.reads.findings import Tally

_OF_BLOCKS = "review_outcomes WHERE verdict = 'blocked'"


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
    condition, parameters = wanted.to_sql()
    query = f"""
        WITH (id, reason) NOT IN (SELECT finding, reason FROM {_OF_BLOCKS}) AS waits
        SELECT countIf(waits AND {NOT_MUTED}), countIf(waits AND NOT ({NOT_MUTED})),
            countIf((id, reason) IN (SELECT finding, reason FROM {_OF_BLOCKS} AND outcome = 'disputed')),
            toUnixTimestamp64Micro(minIf(time, waits AND {NOT_MUTED}))
        FROM current_findings WHERE verdict = 'blocked' AND {condition}"""
    [row] = database.rows(query, parameters)
    return Backlog(*row)


def extent(database: Database) -> tuple[Micros, Micros] | None:
    """The first and last time of any finding. It reads no more than that, so a withdrawn one may count."""
    query = "SELECT count(), toUnixTimestamp64Micro(min(time)), toUnixTimestamp64Micro(max(time)) FROM stored_findings"
    [(count, first, last)] = database.rows(query)
    return (first, last) if count else None


def agents_of(database: Database, wanted: FindingFilter) -> set[str]:
    condition, parameters = wanted.to_sql()
    return {
        agent
        for (agent,) in database.rows(f"SELECT DISTINCT agent FROM current_findings WHERE {condition}", parameters)
    }


def overview(database: Database, wanted: FindingFilter, step: Micros) -> Overview:
    """In one pass, since merging the findings' revisions is most of the cost. Only reviewed ones keep their ids."""
    condition, parameters = wanted.to_sql()
    query = f"""
        SELECT called_tool, call_outcome,
            f.verdict, `check`, f.reason, step, agent, generic_tool, outcome, sum(findings)
        FROM (
            SELECT verdict, `check`, reason, intDiv(toUnixTimestamp(time), {step // SECOND:d}) AS step, agent,
                if(is_generic, tool, NULL) AS generic_tool,
                if(id IN (SELECT finding FROM stored_reviews), id, '') AS reviewed_id,
                if(`check` = 'pairing', tool, '') AS called_tool, call_outcome,
                count() AS findings
            FROM current_findings WHERE {condition} GROUP BY ALL
        ) AS f
        LEFT JOIN review_outcomes AS r ON f.reviewed_id = r.finding AND f.verdict = r.verdict AND f.reason = r.reason
        GROUP BY GROUPING SETS (
            (called_tool, call_outcome), (f.verdict, `check`, f.reason, step, agent, generic_tool, outcome))"""
    figures = Overview()
    for called_tool, call_outcome, *row in database.rows(query, parameters):
        verdict, check, reason, number, agent, generic_tool, outcome, count = row
        if not verdict:  # a row of the first grouping set
            if call_outcome:
                figures.calls[called_tool][call_outcome] += count
            continue
        figures.tally[verdict, check, reason] += count
        figures.over_time[verdict, number * step] += count
        figures.agents.add(agent)
        if generic_tool is not None:
            figures.generic[generic_tool] += count
        if verdict == "passed" and outcome:
            figures.passes_reviewed[outcome] += count
        if verdict == "blocked":
            figures.reviewed[check, reason][outcome or "unreviewed"] += count
    return figures
