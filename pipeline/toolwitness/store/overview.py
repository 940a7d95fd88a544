"""The figures of the overview page."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace

from toolwitness.events.models import Verdict
from toolwitness.events.times import SECOND, Micros
from toolwitness.store.database import Database
from toolwitness.store.queries import IS_GENERIC, FindingFilter, Tally


@dataclass
class Overview:
    tally: Tally = field(default_factory=Tally)
    over_time: Counter[tuple[Verdict, Micros]] = field(default_factory=Counter)  # by the start of each step
    generic: Counter[str] = field(default_factory=Counter)  # by tool
    agents: set[str] = field(default_factory=set)
    # Of blocks, by check and reason, and then by review outcome or "unreviewed".
    reviewed: defaultdict[tuple[str, str], Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    oldest_unreviewed: Micros | None = None


def extent(database: Database) -> tuple[Micros, Micros] | None:
    """The first and last time of any finding. It reads no more than that, so a withdrawn one may count."""
    query = "SELECT count(), toUnixTimestamp64Micro(min(time)), toUnixTimestamp64Micro(max(time)) FROM stored_findings"
    [(count, first, last)] = database.rows(query)
    return (first, last) if count else None


def overview(database: Database, wanted: FindingFilter, step: Micros) -> Overview:
    figures = Overview()
    condition, parameters = wanted.to_sql()
    seconds = step // SECOND
    query = f"""
        SELECT verdict, `check`, reason, intDiv(toUnixTimestamp(time), {seconds:d}) AS step, agent, count()
        FROM findings WHERE {condition} GROUP BY ALL"""
    for verdict, check, reason, number, agent, count in database.rows(query, parameters):
        figures.tally[verdict, check, reason] += count
        figures.over_time[verdict, number * step] += count
        figures.agents.add(agent)

    query = f"SELECT tool, count() FROM findings WHERE {condition} AND {IS_GENERIC} GROUP BY tool"
    figures.generic.update(dict(database.rows(query, parameters)))

    condition, parameters = replace(wanted, verdicts=["blocked"]).to_sql()
    query = f"""
        SELECT `check`, f.reason, outcome, count(), toUnixTimestamp64Micro(min(time))
        FROM (SELECT id, `check`, verdict, reason, time FROM findings WHERE {condition}) AS f
        LEFT JOIN review_outcomes AS r ON f.id = r.finding AND f.verdict = r.verdict AND f.reason = r.reason
        GROUP BY ALL"""
    for check, reason, outcome, count, oldest in database.rows(query, parameters):
        figures.reviewed[check, reason][outcome or "unreviewed"] = count
        if not outcome:
            figures.oldest_unreviewed = min(oldest, figures.oldest_unreviewed or oldest)
    return figures
