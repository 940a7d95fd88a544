"""The problems that some findings count under. The `problems` view has the same figures for all findings."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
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
from toolwitness.store.reads.statuses import ProblemStatus, current_statuses

DAY: Micros = 24 * HOUR

_KIND = "(`check`, reason, agent, tool, cause, verdict, action)"
_FLAGGED = "current_findings WHERE verdict != 'passed'"
_JUDGED = """concat(id, verdict, reason) IN (
    SELECT concat(finding, verdict, reason) FROM review_outcomes WHERE outcome = '{}')"""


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
    tokens: int | None = None  # these three are of all time, and are set by `with_costs`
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


def select_problems(database: Database, wanted: FindingFilter) -> list[ProblemSummary]:
    """Most harmful first: blocks before what was unobservable, then by conversations touched. Fixed and muted last."""
    rows = problem_rows(database, wanted)
    statuses = current_statuses(database, {name for name, *_ in rows}) if rows else {}
    return sorted(summarize(database, rows, statuses), key=_harm)


def problem_rows(database: Database, wanted: FindingFilter, inner: str = "", outer: str = "") -> list[tuple[Any, ...]]:
    """A row for each problem, for `summarize`. A pass over the findings is costly, so a caller can add to this one.

    `inner` adds aggregates for each kind, release and day, and `outer` columns at the row's end.
    Each starts with a comma.
    """
    condition, parameters = wanted.to_sql()
    query = f"""
        SELECT problem, groupUniqArray(({_KIND})), sum(size), uniqExactMerge(in_conversations),
            uniqExactIfMerge(of_users), min((first, release)), max((last, release)), sumMap([day], [size]),
            sum(correct), sum(incorrect), sumForEach(enforcement) {outer}
        FROM (
            SELECT problem, `check`, reason, agent, tool, cause, verdict, action, release,
                intDiv(toUnixTimestamp(time), 86400) AS day, count() AS size,
                toUnixTimestamp64Micro(min(time)) AS first, toUnixTimestamp64Micro(max(time)) AS last,
                uniqExactState(sipHash64(conversation)) AS in_conversations,
                uniqExactIfState(sipHash64(user), user != '') AS of_users,
                countIf({_JUDGED.format("correct")}) AS correct, countIf({_JUDGED.format("incorrect")}) AS incorrect,
                [countIf(verdict = 'blocked' AS is_block), countIf(is_block AND ifNull(enforced, false)),
                    countIf(is_block AND NOT ifNull(enforced, true))] AS enforcement
                {inner}
            FROM {_FLAGGED} AND {condition} GROUP BY ALL)
        GROUP BY problem"""
    return list(database.rows(query, parameters))


def summarize(
    database: Database, rows: Sequence[Sequence[Any]], statuses: Mapping[str, ProblemStatus]
) -> list[ProblemSummary]:
    kinds = _own_kinds(database, {name: [_Kind(*kind) for kind in found] for name, found, *_ in rows})
    problems = []
    for name, _, findings, conversations, users, first, last, (days, counts), correct, incorrect, blocks in rows:
        kind = kinds[name]
        problems.append(
            ProblemSummary(
                id=name,
                status=statuses.get(name, "open"),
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
                trend={day * DAY: count for day, count in zip(days, counts, strict=True)},
                correct=correct,
                incorrect=incorrect,
                action=kind.action,
                blocks=blocks[0],
                stopped=blocks[1],
                went_through=blocks[2],
            )
        )
    return problems


def with_costs(database: Database, problems: Sequence[ProblemSummary]) -> list[ProblemSummary]:
    """The figures of `problem_costs`, without that view's pass over all findings."""
    query = """
        SELECT problem, sum(tokens), sum(cost), sum(unpriced_tokens) FROM (
            SELECT id, argMax(if(withdrawn, '', toString(problem)), version) AS problem FROM stored_findings
            WHERE id IN (SELECT arrayJoin(spent_on).1 FROM stored_findings) GROUP BY id, toStartOfHour(time)) AS f
        JOIN finding_costs AS c ON f.id = c.finding WHERE c.tokens > 0 GROUP BY problem"""
    fields = "tokens", "cost", "unpriced_tokens"
    costs = {name: dict(zip(fields, row, strict=True)) for name, *row in database.rows(query)} if problems else {}
    return [replace(problem, **costs.get(problem.id, {})) for problem in problems]


def problem_named(database: Database, name: str) -> str:
    """The id that begins with `name`. A problem whose findings are gone is known by its statuses."""
    prefix = name.strip().lower()
    if not re.fullmatch("[0-9a-f]{4,16}", prefix):
        raise NotFound(f"{excerpt(name, 40)!r} is not a problem's id, or its first four or more characters.")
    # The first query reads one narrow column. It may also find problems that only earlier revisions counted under.
    for findings in ("stored_findings", "findings"):
        query = f"""
            SELECT DISTINCT toString(problem) FROM {findings} WHERE startsWith(problem, %(prefix)s)
            UNION DISTINCT SELECT problem FROM problem_statuses WHERE startsWith(problem, %(prefix)s)"""
        found: list[str] = sorted(problem for (problem,) in database.rows(query, {"prefix": prefix}))
        if len(found) == 1:
            return found[0]
        if not found:
            raise NotFound(f"No problem's id begins with {prefix}.")
    raise NotFound(f"Several problems begin with {prefix}: {', '.join(found[:5])}. Give more of the id.")


def _harm(problem: ProblemSummary) -> tuple[bool, bool, int, int, str]:
    settled = problem.status in ("fixed", "muted")
    return settled, problem.verdict != "blocked", -problem.conversations, -problem.findings, problem.id


def _own_kinds(database: Database, found: dict[str, list[_Kind]]) -> dict[str, _Kind]:
    """A problem is described by its first cause, which a filter may have left out."""
    if missing := [name for name, kinds in found.items() if all(kind.problem != name for kind in kinds)]:
        query = f"SELECT DISTINCT problem, {_KIND} FROM {_FLAGGED} AND problem IN %(problems)s"
        for name, kind in database.rows(query, {"problems": missing}):
            found[name].append(_Kind(*kind))
    return {name: min(kinds, key=lambda kind: (kind.problem != name, kind)) for name, kinds in found.items()}


def trend_days(problems: Collection[ProblemSummary], most: int = 14) -> list[Micros]:
    """The days over which to draw these problems, so that they can be compared. They end with the latest finding."""
    if not problems:
        return []
    first, last = min(each.first_seen for each in problems) // DAY, max(each.last_seen for each in problems) // DAY
    return [day * DAY for day in range(max(first, last - most + 1), last + 1)]
