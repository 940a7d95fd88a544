"""The overview. Each figure links to the list of the findings that it counts."""

from collections import Counter
from dataclasses import replace
from typing import Any, NamedTuple

from aiohttp import web

from toolwitness.events.times import HOUR, SECOND, Micros, to_rfc3339
from toolwitness.findings.finding import VERDICTS
from toolwitness.findings.review import Share, share_correct
from toolwitness.store.alerts import firing_episodes
from toolwitness.store.database import Database
from toolwitness.store.overview import Overview, extent, overview
from toolwitness.web.async_store import AsyncStore
from toolwitness.web.pages.rendering import render
from toolwitness.web.pages.selection import NONE, PERIODS, Selection

_DAY = 24 * HOUR
_STEPS = (60 * SECOND, 300 * SECOND, 1200 * SECOND, HOUR, 2 * HOUR, 4 * HOUR, 12 * HOUR, _DAY, 7 * _DAY, 30 * _DAY)
_MOST_BARS = 96
_TOOLS_SHOWN = 10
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
    asked = Selection.of({name: request.query.get(name, "") for name in ("period", "agent")})
    chosen, now = bool(request.query.get("period")), store.clock()
    figures = await store.run(lambda database: _figures(database, asked, chosen, now))
    if figures is None:
        return render(request, "welcome.html", section="overview", origin=request.url.origin())
    return render(request, "overview.html", section="overview", periods=PERIODS, now=now, **figures)


def _figures(database: Database, asked: Selection, period_chosen: bool, now: Micros) -> dict[str, Any] | None:
    if (times := extent(database)) is None:
        return None
    # A store of imported history would otherwise open on an empty week.
    if not period_chosen and times[1] > now - (PERIODS[_USUAL_PERIOD][1] or 0):
        asked = replace(asked, period=_USUAL_PERIOD)
    selection = replace(asked, verdict="any", review="any")
    wanted = selection.to_filter(now)
    first, last = (wanted.since, now) if wanted.since else times
    step = next((step for step in _STEPS if (last - first) // step < _MOST_BARS), 365 * _DAY)
    figures = overview(database, wanted, step)
    starts = range(first // step * step, last + 1, step)
    by_reason = figures.tally.most_common()
    return {
        "alerts": firing_episodes(database),
        "selection": selection,
        "figures": figures,
        "step": step,
        "totals": {verdict: sum(n for kind, n in by_reason if kind[0] == verdict) for verdict in VERDICTS},
        "bars": {
            verdict: [
                TimeBar(
                    start,
                    figures.over_time[verdict, start],
                    _bar_url(selection, verdict, max(start, first), start + step),
                )
                for start in starts
            ]
            for verdict in VERDICTS
        },
        "unobservable": [(*kind[1:], count) for kind, count in by_reason if kind[0] == "unobservable"],
        "backlog": sum(outcomes["unreviewed"] for outcomes in figures.reviewed.values()),
        "disputed": sum(outcomes["disputed"] for outcomes in figures.reviewed.values()),
        "precision": _precision(figures),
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
