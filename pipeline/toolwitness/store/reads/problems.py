"""The problems that some findings count under. The `problems` view has the same figures for all findings."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, NamedTuple

from toolwitness.errors import NotFound
from toolwitness.events.models import Verdict
from toolwitness.events.times import HOUR, Micros, to_rfc3339
from toolwitness.events.values import excerpt
from toolwitness.findings.catalogue.headlines import enforcement, headline_of, sentence
from toolwitness.findings.finding import problem_id
from toolwitness.findings.review import Share, share_correct
from toolwitness.store.engine.database import Database
from toolwitness.store.reads.filters import FindingFilter
from toolwitness.store.reads.statuses import STATUSES, ProblemStatus, current_statuses
from toolwitness.store.reads.totals import over_totals, totals_of

DAY: Micros = 24 * HOUR

_KIND = "(`check`, reason, agent, tool, cause, verdict, action)"
# What a list can be sorted by, before harm: blocks before what was unobservable, and fixed and muted problems last.
ORDERS = {
    "harm": "",
    "conversations": "touched DESC,",
    "findings": "size DESC,",
    "cost": "cost DESC NULLS LAST, tokens DESC NULLS LAST,",
    "recency": "last.1 DESC,",
}
_FACETS = ("agent", "tool", "check", "release")
_DAYS_DRAWN = 14
_HARM = "status IN ('fixed', 'muted'), worst != 'blocked', touched DESC, size DESC, problem"
_NO_COSTS = "(SELECT '' AS problem, NULL AS tokens, NULL AS cost, 0 AS unpriced_tokens)"


class _Kind(NamedTuple):
    check: str
    reason: str
    agent: str
    tool: str
    cause: str
    verdict: Verdict
    action: str

    @property
    def problem(self) -> str:
        return problem_id(self.check, self.reason, self.agent, self.tool, self.cause)


@dataclass(frozen=True, slots=True)
class ProblemSummary:
    """The figures are of the findings that were asked for. The description and the status are of the whole problem."""

    id: str
    status: ProblemStatus
    check: str
    reason: str
    agent: str | None
    tool: str | None
    cause: str | None
    verdict: Verdict
    findings: int
    conversations: int
    users: int
    first_seen: Micros
    first_release: str | None
    last_seen: Micros
    last_release: str | None
    trend: dict[Micros, int]  # findings by the start of each day that has any, in UTC
    correct: int
    incorrect: int
    action: str
    blocks: int
    stopped: int  # of its blocks
    went_through: int
    tokens: int | None = None  # these three are of all time, and are read only if asked for
    cost: float | None = None
    unpriced_tokens: int = 0

    @property
    def headline(self) -> str:
        return headline_of(self.check, self.reason)

    @property
    def sentence(self) -> str:
        return sentence(self.check, self.reason, self.agent, self.tool)

    @property
    def enforcement(self) -> str:
        return enforcement(self.stopped, self.went_through, self.blocks)

    @property
    def spent(self) -> str | None:
        if self.cost is None:
            return None
        amount = f"${self.cost:,.2f}" if self.cost >= 0.1 or not self.cost else f"${Decimal(f'{self.cost:.2g}'):f}"
        return "at least " * bool(self.unpriced_tokens) + amount

    @property
    def share(self) -> Share | None:
        return share_correct(self.correct, self.incorrect)

    def to_json(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__slots__} | {
            "first_seen": to_rfc3339(self.first_seen),
            "last_seen": to_rfc3339(self.last_seen),
            "trend": {to_rfc3339(day)[:10]: count for day, count in self.trend.items()},
            "share_correct": self.share and self.share.value,
            "summary": self.sentence,
        }


class Census(NamedTuple):
    """What is known of all of a list's problems, however few are shown."""

    problems: Counter[str]  # by status
    findings: Counter[str]
    facets: dict[str, set[str]]  # the agents, tools, checks and releases of their findings
    days: list[Micros]  # as from `trend_days`


class ProblemList:
    """The problems that have a wanted finding."""

    def __init__(self, database: Database, wanted: FindingFilter) -> None:
        self._database = database
        totals, parameters = totals_of(database, wanted)
        statuses = current_statuses(database, wanted.problems)
        self._flagged = f"{totals} AND verdict != 'passed'"
        self._status = "transform(toString(problem), %(named)s, %(statuses)s, 'open') AS status"
        self._parameters = parameters | {"named": ["", *statuses], "statuses": ["", *statuses.values()]}

    def census(self) -> Census:
        query = f"""
            SELECT {self._status}, uniqExact(problem), sum(findings), toUnixTimestamp64Micro(min(time)),
                toUnixTimestamp64Micro(max(last_time)), {", ".join(f"groupUniqArray(`{name}`)" for name in _FACETS)}
            FROM {self._flagged} GROUP BY status"""
        problems, findings, times = Counter[str](), Counter[str](), []
        facets: dict[str, set[str]] = {name: set() for name in _FACETS}
        for status, count, size, *rest in self._database.rows(query, self._parameters):
            problems[status], findings[status] = count, size
            times += rest[:2]
            for name, values in zip(_FACETS, rest[2:], strict=True):
                facets[name].update(values)
        return Census(problems, findings, facets, _days_over(times, _DAYS_DRAWN))

    def select(
        self,
        statuses: Collection[str] = (),
        order: str = "harm",
        *,
        limit: int | None = None,
        offset: int = 0,
        costs: bool = False,
    ) -> list[ProblemSummary]:
        spent = over_totals(self._database, "problem_costs") if costs else _NO_COSTS
        query = f"""
            SELECT * FROM (
                SELECT toString(f.problem) AS problem, any(f.status) AS status, groupUniqArray({_KIND}),
                    min(toString(verdict)) AS worst, sum(findings) AS size, uniqExactArray(conversations) AS touched,
                    uniqExactArray(users), min((toUnixTimestamp64Micro(time), toString(release))),
                    max((toUnixTimestamp64Micro(last_time), toString(release))) AS last,
                    sumMap([intDiv(toUnixTimestamp(hour), 86400)], [findings]),
                    [sumIf(findings, review = 'correct'), sumIf(findings, review = 'incorrect'),
                        sumIf(findings, verdict = 'blocked' AS is_block),
                        sumIf(findings, is_block AND ifNull(enforced, false)),
                        sumIf(findings, is_block AND NOT ifNull(enforced, true))]
                FROM (SELECT *, {self._status} FROM {self._flagged}) AS f
                WHERE f.status IN %(chosen)s GROUP BY f.problem) AS counted
            LEFT JOIN (SELECT problem, tokens, cost, unpriced_tokens FROM {spent}) AS spent USING problem
            ORDER BY {ORDERS[order]} {_HARM} {"" if limit is None else f"LIMIT {limit:d} OFFSET {offset:d}"}"""
        rows = list(self._database.rows(query, self._parameters | {"chosen": list(statuses or STATUSES)}))
        kinds = _own_kinds(self._database, {name: [_Kind(*kind) for kind in found] for name, _, found, *_ in rows})
        return [_summary(kinds[row[0]], row) for row in rows]


def select_problems(database: Database, wanted: FindingFilter) -> list[ProblemSummary]:
    """Most harmful first."""
    return ProblemList(database, wanted).select()


def _summary(kind: _Kind, row: Sequence[Any]) -> ProblemSummary:
    name, status, _, _, findings, conversations, users, first, last, (days, sizes), counts, *spent = row
    return ProblemSummary(
        id=name,
        status=status,
        check=kind.check,
        reason=kind.reason,
        agent=kind.agent or None,
        tool=kind.tool or None,
        cause=kind.cause or None,
        verdict=kind.verdict,
        findings=findings,
        conversations=conversations,
        users=users,
        first_seen=first[0],
        first_release=first[1] or None,
        last_seen=last[0],
        last_release=last[1] or None,
        trend={day * DAY: size for day, size in zip(days, sizes, strict=True)},
        action=kind.action,
        **dict(zip(("correct", "incorrect", "blocks", "stopped", "went_through"), counts, strict=True)),
        **dict(zip(("tokens", "cost", "unpriced_tokens"), spent, strict=True)),
    )


def problem_named(database: Database, name: str) -> str:
    """The id that begins with `name`. A problem whose findings are gone is known by its statuses."""
    prefix = name.strip().lower()
    if not re.fullmatch("[0-9a-f]{4,16}", prefix):
        raise NotFound(f"{excerpt(name, 40)!r} is not a problem's id, or its first four or more characters.")
    totals, parameters = totals_of(database, FindingFilter(problems=[prefix]))
    query = f"""
        SELECT DISTINCT toString(problem) FROM {totals}
        UNION DISTINCT SELECT problem FROM problem_statuses WHERE startsWith(problem, %(prefix)s)"""
    found: list[str] = sorted(problem for (problem,) in database.rows(query, parameters | {"prefix": prefix}))
    if not found:
        raise NotFound(f"No problem's id begins with {prefix}.")
    if found[1:]:
        raise NotFound(f"Several problems begin with {prefix}: {', '.join(found[:5])}. Give more of the id.")
    return found[0]


def _own_kinds(database: Database, found: dict[str, list[_Kind]]) -> dict[str, _Kind]:
    """A problem is described by its first cause, which a filter may have left out."""
    if missing := [name for name, kinds in found.items() if all(kind.problem != name for kind in kinds)]:
        totals, parameters = totals_of(database, FindingFilter(problems=missing))
        for name, kind in database.rows(f"SELECT DISTINCT problem, {_KIND} FROM {totals}", parameters):
            found[name].append(_Kind(*kind))
    return {name: min(kinds, key=lambda kind: (kind.problem != name, kind)) for name, kinds in found.items()}


def trend_days(problems: Collection[ProblemSummary], most: int = _DAYS_DRAWN) -> list[Micros]:
    """The days over which to draw these problems, so that they can be compared. They end with the latest finding."""
    return _days_over([time for each in problems for time in (each.first_seen, each.last_seen)], most)


def _days_over(times: Collection[Micros], most: int) -> list[Micros]:
    first, last = min(times, default=DAY) // DAY, max(times, default=0) // DAY
    return [day * DAY for day in range(max(first, last - most + 1), last + 1)]
