"""Search and the list of conversations, as a page and as JSON."""

import re
from http import HTTPStatus
from typing import NamedTuple

from aiohttp import web

from toolwitness.store.engine.database import Database
from toolwitness.store.reads.filters import FILTERS, PERIODS
from toolwitness.store.reads.search import Hit, SearchError, list_conversations, search, unsearched_notice
from toolwitness.web.async_store import AsyncStore
from toolwitness.web.pages.rendering import render
from toolwitness.web.refusals import Refusal
from toolwitness.web.selection import Selection

HITS_PER_PAGE = 50


class HitsPage(NamedTuple):
    hits: list[Hit]
    notice: str | None
    previous: str | None
    next: str | None


async def get_conversations(store: AsyncStore, request: web.Request) -> web.Response:
    found, query = await _find(store, request), request.query
    others = [
        (name, value) for name, value in query.items() if value and name not in ("q", "page", "period", "verdict")
    ]
    return render(
        request,
        "conversations.html",
        section="conversations",
        found=found,
        searched=query.get("q", "").strip(),
        query=query,
        others=others,
        periods=PERIODS,
    )


async def get_hits(store: AsyncStore, request: web.Request) -> web.Response:
    known = {"q", "page", *FILTERS, *(each.alias for each in FILTERS.values())}
    if not known.issuperset(request.query):  # one that was ignored would give a wrong list without a word
        raise Refusal(HTTPStatus.BAD_REQUEST, f"A parameter is unknown. Give any of q, page, {', '.join(FILTERS)}.")
    found = await _find(store, request)
    hits = [hit.to_json() for hit in found.hits]
    return web.json_response({"conversations": hits, "notice": found.notice, "next": found.next})


async def _find(store: AsyncStore, request: web.Request) -> HitsPage:
    text, given = request.query.get("q", "").strip(), request.query.get("page", "1")
    if not re.fullmatch("[1-9][0-9]{0,8}", given):
        raise Refusal(HTTPStatus.BAD_REQUEST, "`page` must be a number, from 1.")
    page, wanted = int(given), Selection.of(request.query, verdict="", review="").to_filter(store.clock())
    window = HITS_PER_PAGE + 1, (page - 1) * HITS_PER_PAGE

    def read(database: Database) -> tuple[list[Hit], str | None]:
        if text:
            return search(database, text, wanted, *window), unsearched_notice(database)
        return list_conversations(database, wanted, *window), None

    try:
        hits, notice = await store.run(read)
    except SearchError as error:
        raise Refusal(HTTPStatus.BAD_REQUEST, str(error)) from None
    previous, onward = (str(request.rel_url.update_query(page=page + step)) for step in (-1, 1))
    has_more = len(hits) > HITS_PER_PAGE
    return HitsPage(hits[:HITS_PER_PAGE], notice, previous if page > 1 else None, onward if has_more else None)
