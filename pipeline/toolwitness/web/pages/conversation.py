"""A whole conversation with its findings, a page at a time."""

import re
from http import HTTPStatus
from typing import Any

from aiohttp import web

from toolwitness.events.values import excerpt
from toolwitness.findings.finding import VERDICTS
from toolwitness.store.database import Database
from toolwitness.store.queries import FindingFilter, count_findings
from toolwitness.store.timeline import findings_at, window_from
from toolwitness.web.async_store import AsyncStore
from toolwitness.web.pages.rendering import render
from toolwitness.web.pages.transcript import Entry, ShownEvent, TranscriptView, entry_for
from toolwitness.web.refusals import Refusal

EVENTS_PER_PAGE = 50

_PARTS_PER_EVENT = 500
_FINDINGS_PER_PAGE = 500


async def get_conversation(store: AsyncStore, request: web.Request) -> web.Response:
    name, given = request.query.get("name", ""), request.query.get("from", "1")
    if not re.fullmatch("[1-9][0-9]{0,11}", given):
        raise Refusal(HTTPStatus.BAD_REQUEST, f"`from` must be an event's number, from 1, not {excerpt(given, 40)!r}.")
    start = int(given)

    def page(database: Database) -> web.Response:
        window = window_from(database, name, start, length=EVENTS_PER_PAGE)
        if not window.previews:
            lack = f"with {start:,} events " * (start > 1)
            raise Refusal(HTTPStatus.NOT_FOUND, f"There is no conversation {excerpt(name)!r} {lack}in this store.")
        entries = TranscriptView(ShownEvent.all_of(window.previews), parts_per_event=_PARTS_PER_EVENT).entries
        by_event: dict[str, list[Entry]] = {}
        for entry in entries:
            if entry.preview:
                by_event.setdefault(entry.preview.id, []).append(entry)
        for finding in findings_at(database, name, list(by_event), limit=_FINDINGS_PER_PAGE):
            entry_for(finding, by_event[finding.events[0]]).findings.append(finding)
        verdicts = dict.fromkeys(VERDICTS, 0)
        for (verdict, _, _), count in count_findings(database, FindingFilter(conversations=[name])).items():
            verdicts[verdict] += count
        values: dict[str, Any] = {"name": name, "window": window, "start": start, "length": EVENTS_PER_PAGE}
        return render(request, "conversation.html", entries=entries, verdicts=verdicts, **values)

    return await store.run(page)
