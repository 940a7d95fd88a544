"""`POST /decisions`: records one decision on one or more findings, and redirects to the next."""

from http import HTTPStatus
from typing import Any

from aiohttp import web

from toolwitness.events.times import Micros
from toolwitness.findings.finding import Finding
from toolwitness.findings.review import DECISIONS
from toolwitness.store.database import Database
from toolwitness.store.queries import FindingFilter
from toolwitness.store.queue import left_and_next, page_of
from toolwitness.store.reviews import ReviewError, add_reviews
from toolwitness.web.async_store import AsyncStore
from toolwitness.web.pages.queue import MAX_DECIDED_TOGETHER
from toolwitness.web.pages.selection import Selection
from toolwitness.web.refusals import Refusal
from toolwitness.web.visitors import checked_form, visitor_of


async def post_decision(store: AsyncStore, request: web.Request) -> web.Response:
    form, visitor = await checked_form(request), visitor_of(request)
    assert visitor is not None
    selection, now = Selection.of(request.query), store.clock()
    decision = next((each for each in DECISIONS if each == form.get("decision")), None)
    if decision is None:
        raise Refusal(HTTPStatus.BAD_REQUEST, f"The decision must be one of {', '.join(DECISIONS)}.")

    def decide(database: Database) -> str:
        whole = form.get("whole")
        findings = (
            _whole_list(database, selection, str(whole)) if whole else _as_seen(database, form.getall("seen", []))
        )
        if not findings:
            raise Refusal(HTTPStatus.BAD_REQUEST, "No finding was selected. Go back, and select one or more.")
        note = str(form.get("note", ""))
        try:
            add_reviews(database, findings, reviewer=visitor.name, decision=decision, note=note, now=now)
        except ReviewError as error:
            raise Refusal(HTTPStatus.BAD_REQUEST, str(error)) from None
        decided = f"{decision}:{findings[0].id if len(findings) == 1 else len(findings)}"
        going_on = request.query.get("then") == "next"
        following = left_and_next(database, selection.to_filter(now), findings[0])[1] if going_on else None
        return selection.url(f"/findings/{following}" if following else "/queue", decided=decided)

    return web.Response(status=HTTPStatus.SEE_OTHER, headers={"Location": await store.run(decide)})


def _as_seen(database: Database, marks: list[Any]) -> list[Finding]:
    """Return the findings that the form names. Refuse if any has changed since the reviewer saw it."""
    seen = dict(str(mark).partition(":")[::2] for mark in marks[:MAX_DECIDED_TOGETHER])
    findings = page_of(database, FindingFilter(ids=list(seen)), limit=len(seen)) if seen else []
    if seen != {finding.id: f"{finding.verdict}:{finding.reason}" for finding in findings}:
        raise Refusal(
            HTTPStatus.CONFLICT,
            "A finding was revised or withdrawn after you opened it, so nothing was recorded. Go back and reload.",
        )
    return findings


def _whole_list(database: Database, selection: Selection, shown: str) -> list[Finding]:
    """Return the findings of the list as the reviewer saw it, without those that have joined it since.

    `shown` is `TIME:COUNT`: when the list was rendered, and how long it was.
    """
    try:
        moment, count = map(int, shown.split(":"))
    except ValueError:
        raise Refusal(HTTPStatus.BAD_REQUEST, "The form is damaged. Go back and reload.") from None
    then: Micros = max(0, min(moment, 2**62))
    findings = page_of(database, selection.to_filter(then), limit=MAX_DECIDED_TOGETHER + 1, judged_before=then)
    if len(findings) > min(count, MAX_DECIDED_TOGETHER):
        raise Refusal(
            HTTPStatus.CONFLICT,
            f"The list has grown, or holds over {MAX_DECIDED_TOGETHER:,} findings, so nothing was recorded. "
            "Go back and reload.",
        )
    return findings
