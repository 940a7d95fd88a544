"""`POST /decisions`: records one decision on the findings that the form names, and redirects to the next."""

from http import HTTPStatus

from aiohttp import hdrs, web

from toolwitness.events.times import LATEST
from toolwitness.findings.review import DECISIONS
from toolwitness.services.findings import decide_as_seen
from toolwitness.store.reads.queue import left_and_next
from toolwitness.web.async_store import AsyncStore
from toolwitness.web.auth.visitors import checked_form
from toolwitness.web.pages.addresses import number_in
from toolwitness.web.pages.confirmations import leave_confirmation
from toolwitness.web.pages.marks import read_marks
from toolwitness.web.pages.queue import page_asked
from toolwitness.web.refusals import Refusal
from toolwitness.web.selection import Selection


async def post_decision(store: AsyncStore, request: web.Request) -> web.Response:
    form = await checked_form(request)
    selection, now = Selection.of(request.query), store.clock()
    decision = next((each for each in DECISIONS if each == form.get("decision")), None)
    if decision is None:
        raise Refusal(HTTPStatus.BAD_REQUEST, f"The decision must be one of {', '.join(DECISIONS)}.")
    seen, note = read_marks([*form.getall("seen", []), *form.getall("whole", [])]), form.get("note", "")
    standing, recorded = await store.ask(
        request, decide_as_seen, seen, decision, note, number_in(form, "shown", most=LATEST)
    )
    following = None
    if standing and request.query.get("then") == "next":
        _, following = await store.run(lambda database: left_and_next(database, selection.to_filter(now), standing[0]))
    if not recorded:
        raise Refusal(
            HTTPStatus.CONFLICT,
            "What you decided on was decided, revised or withdrawn after you saw it, so nothing was recorded. "
            "Go back and reload.",
        )
    leave_confirmation(request, decision, list(recorded), [name for name in seen if name not in recorded])
    onward = selection.url(f"/findings/{following}" if following else "/queue", page=page_asked(request.query))
    return web.Response(status=HTTPStatus.SEE_OTHER, headers={hdrs.LOCATION: onward})
