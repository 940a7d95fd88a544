"""The overview, and its table of reasons. Each figure links to the list of the findings that it counts."""

import asyncio
from collections import Counter
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from aiohttp import web

from toolwitness.events.models import Verdict
from toolwitness.events.times import HOUR, LATEST, SECOND, Micros, to_rfc3339
from toolwitness.findings.finding import VERDICTS
from toolwitness.findings.review import Share, share_correct
from toolwitness.store.engine.database import Database
from toolwitness.store.reads.filters import CLOCK_SKEW, NONE, PERIODS
from toolwitness.store.reads.overview import Overview, agents_of, backlog_of, overview
from toolwitness.store.reads.problems import Census, ProblemList, ProblemSummary
from toolwitness.store.reads.totals import extent
from toolwitness.store.writes.alerts import firing_episodes
from toolwitness.web.async_store import AsyncStore
from toolwitness.web.pages.rendering import render
from toolwitness.web.projects import MEMBERSHIP
from toolwitness.web.selection import Selection, problem_selection

_DAY = 24 * HOUR
_STEPS = (60 * SECOND, 300 * SECOND, HOUR, 2 * HOUR, 4 * HOUR, 12 * HOUR, _DAY, 7 * _DAY, 30 * _DAY)
_MOST_BARS = 96
_TOOLS_SHOWN = 10
_PROBLEMS_SHOWN = 6
_USUAL_PERIOD = "7d"


class TimeBar(NamedTuple):
    start: Micros
    size: int
    url: str


class Precision(NamedTuple):
    check: str
    reason: str
    blocks: int
    outcomes: Counter[str]
    share: Share | None


class ToolErrors(NamedTuple):
    tool: str
    outcomes: Counter[str]
    rate: float | None


async def get_overview(store: AsyncStore, request: web.Request) -> web.Response:
    selection, now = problem_selection(request), store.clock()
    senders = request[MEMBERSHIP].project.senders.listed()
    if (times := await store.run(extent)) is None:
        return render(request, "welcome.html", section="overview", senders=senders)
    # A store of imported history would otherwise open on an empty week.
    is_timed = request.query.get("period") or selection.since or selection.until
    if not is_timed and times[0] < now + CLOCK_SKEW and times[1] > now - (PERIODS[_USUAL_PERIOD][1] or 0):
        selection = selection.but(period=_USUAL_PERIOD)
    selection = selection.but(verdict="any", review="any")
    figures, (census, problems) = await asyncio.gather(
        store.run(lambda database: _figures(database, selection, times, now)),
        store.run(lambda database: _most_harmful(ProblemList(database, selection.to_filter(now)))),
    )
    return render(
        request,
        "overview.html",
        section="overview",
        periods=PERIODS,
        now=now,
        problems=problems,
        senders=senders,
        census=census,
        link=partial(selection.url, verdict="", review=""),
        **figures,
    )


async def get_reasons(store: AsyncStore, request: web.Request) -> web.Response:
    selection, now = problem_selection(request).but(verdict="blocked", review="any"), store.clock()
    figures = await store.run(lambda database: overview(database, selection.to_filter(now), _STEPS[-1]))
    rows = _precision(figures)
    return render(request, "reasons.html", section="overview", selection=selection, periods=PERIODS, precision=rows)


def _most_harmful(problems: ProblemList) -> tuple[Census, list[ProblemSummary]]:
    return problems.census(), problems.select(("regressed", "open", "acknowledged"), limit=_PROBLEMS_SHOWN)


def _figures(database: Database, selection: Selection, times: tuple[Micros, Micros], now: Micros) -> dict[str, Any]:
    wanted = selection.to_filter(now)
    first, last = (wanted.since, max(now, times[1]) if selection.since else now) if wanted.since else times
    last = max(first, min(last, wanted.until or last))
    step = next((step for step in _STEPS if (last - first) // step < _MOST_BARS), 365 * _DAY)
    figures = overview(database, wanted, step)
    starts = range(first // step * step, last + 1, step)
    by_reason = figures.tally.most_common()
    ends_now = selection.period != "all" and not (selection.since or selection.until)
    hides_future = ends_now and times[1] >= now + CLOCK_SKEW
    ever = selection.but(period="all", since="", until="")  # a block does not stop waiting by growing old

    def bar(verdict: Verdict, start: Micros) -> TimeBar:
        url = _bar_url(selection, verdict, max(start, first), min(start + step, wanted.until or LATEST))
        return TimeBar(start, figures.over_time[verdict, start], url)

    return {
        "agents": agents_of(database, replace(wanted, agents=())) if selection.agent else figures.agents,
        "future": hides_future and selection.url(period="", since=to_rfc3339(now + CLOCK_SKEW)),
        "alerts": firing_episodes(database),
        "selection": selection,
        "figures": figures,
        "step": step,
        "totals": {verdict: sum(n for kind, n in by_reason if kind[0] == verdict) for verdict in VERDICTS},
        "bars": {verdict: [bar(verdict, start) for start in starts] for verdict in VERDICTS},
        "unobservable": [(*kind[1:], count) for kind, count in by_reason if kind[0] == "unobservable"],
        "ever": ever,
        **backlog_of(database, ever.to_filter(now))._asdict(),
        "tool_errors": _tool_errors(figures),
    }


def _bar_url(selection: Selection, verdict: str, since: Micros, until: Micros) -> str:
    return selection.url(verdict=verdict, period="", since=to_rfc3339(since), until=to_rfc3339(until))


def _tool_errors(figures: Overview) -> list[ToolErrors]:
    rows = []
    for tool, outcomes in figures.calls.items():
        known = outcomes["error"] + outcomes["ok"]
        rows.append(ToolErrors(tool or NONE, outcomes, outcomes["error"] / known if known else None))
    return sorted(rows, key=lambda row: (-row.outcomes["error"], -row.outcomes.total(), row.tool))[:_TOOLS_SHOWN]


def _precision(figures: Overview) -> list[Precision]:
    rows = [
        Precision(check, reason, counts.total(), counts, share_correct(counts["correct"], counts["incorrect"]))
        for (check, reason), counts in figures.reviewed.items()
    ]
    return sorted(rows, key=lambda row: (-row.blocks, row.check, row.reason))
