"""`POST /decisions`: records one decision on the findings that the form names, and redirects to the next."""

from http import HTTPStatus

from aiohttp import hdrs, web

from toolwitness.findings.review import DECISIONS
from toolwitness.store.engine.database import Database
from toolwitness.store.reads.findings import FindingFilter, select_findings
from toolwitness.store.reads.queue import left_and_next
from toolwitness.store.reads.reviews import ReviewError, add_reviews, repeated_reviews
from toolwitness.web.async_store import AsyncStore
from toolwitness.web.auth.visitors import checked_form, visitor_of
from toolwitness.web.pages.confirmations import leave_confirmation
from toolwitness.web.pages.marks import judgement, read_marks
from toolwitness.web.pages.queue import page_asked
from toolwitness.web.refusals import Refusal
from toolwitness.web.selection import Selection


async def post_decision(store: AsyncStore, request: web.Request) -> web.Response:
    form, visitor = await checked_form(request), visitor_of(request)
    assert visitor is not None
    selection, now = Selection.of(request.query), store.clock()
    decision = next((each for each in DECISIONS if each == form.get("decision")), None)
    if decision is None:
        raise Refusal(HTTPStatus.BAD_REQUEST, f"The decision must be one of {', '.join(DECISIONS)}.")
    seen, note = read_marks([*form.getall("seen", []), *form.getall("whole", [])]), form.get("note", "")

    def decide(database: Database) -> tuple[set[str], str | None]:
        """Return the ids of the findings that have this review, and that of the finding to open next."""
        standing = list(select_findings(database, FindingFilter(ids=list(seen))))
        unchanged = [each for each in standing if judgement(each.verdict, each.reason) == seen[each.id]]
        add_reviews(database, unchanged, reviewer=visitor.name, decision=decision, note=note, now=now)
        recorded = {finding.id for finding in unchanged}
        # If this form was sent before, a finding that has changed since may have got its review then.
        earlier = repeated_reviews(database, seen.keys() - recorded, visitor.name, decision, note)
        recorded |= {name for name, judged in earlier.items() if judgement(*judged) == seen[name]}
        going_on = standing and request.query.get("then") == "next"
        return recorded, left_and_next(database, selection.to_filter(now), standing[0])[1] if going_on else None

    try:
        recorded, following = await store.run(decide)
    except ReviewError as error:
        raise Refusal(HTTPStatus.BAD_REQUEST, str(error)) from None
    if not recorded:
        raise Refusal(
            HTTPStatus.CONFLICT,
            "What you decided on was revised or withdrawn after you saw it, so nothing was recorded. "
            "Go back and reload.",
        )
    leave_confirmation(request, decision, list(recorded), [name for name in seen if name not in recorded])
    onward = selection.url(f"/findings/{following}" if following else "/queue", page=page_asked(request.query))
    return web.Response(status=HTTPStatus.SEE_OTHER, headers={hdrs.LOCATION: onward})
