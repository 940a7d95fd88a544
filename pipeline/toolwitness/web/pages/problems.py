"""The list of problems, a problem's page, and the form that gives it a status."""

import asyncio
from collections.abc import Callable, Sequence
from http import HTTPStatus
from typing import Any, NamedTuple

from aiohttp import web

from toolwitness.events.times import Micros
from toolwitness.findings.catalogue import CAUSES, REASONS
from toolwitness.findings.review import MAX_NOTE_CHARS, outcome_of
from toolwitness.services.problems import give_status, page_problems
from toolwitness.store.reads.filters import NONE, PERIODS
from toolwitness.store.reads.problem_details import Part, problem_details
from toolwitness.store.reads.problems import ORDERS, problem_named, trend_days
from toolwitness.store.reads.reviews import reviews_of
from toolwitness.store.reads.statuses import STATUSES, status_changes
from toolwitness.web.async_store import AsyncStore
from toolwitness.web.auth.visitors import checked_form
from toolwitness.web.pages.queue import page_asked
from toolwitness.web.pages.rendering import render
from toolwitness.web.refusals import Refusal
from toolwitness.web.selection import problem_selection

PAGE_ROWS = 50
_EXAMPLES = 8
_DAYS_DRAWN = 60


class Breakdown(NamedTuple):
    names: tuple[str, ...]
    findings: int
    first_seen: Micros
    last_seen: Micros


async def get_problems(store: AsyncStore, request: web.Request) -> web.Response:
    selection, chosen, now = problem_selection(request), request.query.get("status", ""), store.clock()
    if chosen not in ("", *STATUSES):
        raise Refusal(HTTPStatus.BAD_REQUEST, f"The address's status must be one of {', '.join(STATUSES)}.")
    order = request.query.get("sort") or "harm"
    wanted, statuses, asked = selection.to_filter(now), (chosen,) if chosen else (), page_asked(request.query) or 1
    census, page, pages, problems = await store.ask(request, page_problems, wanted, statuses, order, asked, PAGE_ROWS)
    facets = {
        name: sorted({each or NONE for each in census.facets[name]} | {getattr(selection, name)} - {""})
        for name in ("agent", "tool", "check")
    }
    return render(
        request,
        "problems.html",
        section="problems",
        selection=selection,
        link=_linker(request),
        now=now,
        periods=PERIODS,
        facets=facets,
        releases=sorted(census.facets["release"] - {""}),
        chosen=chosen,
        order=order,
        orders=ORDERS,
        counts={status: census.problems[status] for status in STATUSES},
        problems=problems,
        days=census.days,
        page=page,
        pages=pages,
    )


async def get_problem(store: AsyncStore, request: web.Request) -> web.Response:
    name, now = await store.run(lambda database: problem_named(database, request.match_info["id"])), store.clock()
    selection = problem_selection(request).but(problem=name)
    wanted = selection.to_filter(now)
    (problem, parts, examples, regression), changes = await asyncio.gather(
        store.run(lambda database: problem_details(database, name, wanted, examples=_EXAMPLES)),
        store.run(lambda database: status_changes(database, name)),
    )
    reviews = await store.run(lambda database: reviews_of(database, examples))
    return render(
        request,
        "problem.html",
        section="problems",
        name=name,
        problem=problem,
        selection=selection,
        link=_linker(request),
        narrowed=[pair for pair in selection.pairs(problem="") if pair[1] != "any"],
        now=now,
        days=trend_days([problem] if problem else [], _DAYS_DRAWN),
        reason=problem and REASONS.get((problem.check, problem.reason)),
        cause=problem and CAUSES.get(problem.cause or ""),
        releases=sorted(_added_up(parts, "release"), key=lambda row: -row.last_seen),
        reasons=sorted(_added_up(parts, "check", "reason"), key=lambda row: -row.findings),
        unreviewed=sum(part.unreviewed for part in parts),
        examples=[(each, outcome_of(reviews.get(each.id, ()))) for each in examples],
        changes=changes,
        regression=regression,
        note_limit=MAX_NOTE_CHARS,
    )


async def post_status(store: AsyncStore, request: web.Request) -> web.Response:
    form = await checked_form(request)
    status, note, until = (str(form.get(name, "")) for name in ("status", "note", "until"))
    until = until if status == "muted" else ""  # the form sends the date whichever button was pressed
    change = await store.ask(request, give_status, request.match_info["id"], status, note, until)
    address = _linker(request)(f"/problems/{change.problem}")
    return web.Response(status=HTTPStatus.SEE_OTHER, headers={"Location": address})


def _linker(request: web.Request) -> Callable[..., str]:
    """Makes addresses that keep this page's filters. `Selection.url` would leave out the queue's defaults."""

    def link(path: str, **changes: Any) -> str:
        pairs = [pair for pair in request.query.items() if pair[0] not in (*changes, "page", "status")]
        return str(request.rel_url.with_path(path).with_query([p for p in (*pairs, *changes.items()) if p[1]]))

    return link


def _added_up(parts: Sequence[Part], *fields: str) -> list[Breakdown]:
    rows: dict[tuple[str, ...], Breakdown] = {}
    for part in parts:
        names = tuple(getattr(part, field) for field in fields)
        _, findings, first, last = rows.get(names, Breakdown(names, 0, part.first_seen, part.last_seen))
        rows[names] = Breakdown(names, findings + part.findings, min(first, part.first_seen), max(last, part.last_seen))
    return list(rows.values())
