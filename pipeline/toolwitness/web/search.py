"""A page of the conversations that an address asks for."""

import re
from http import HTTPStatus
from typing import NamedTuple

from aiohttp import web

from toolwitness.services.search import find_conversations
from toolwitness.store.reads.search import Hit
from toolwitness.web.async_store import AsyncStore
from toolwitness.web.refusals import Refusal
from toolwitness.web.selection import Selection

HITS_PER_PAGE = 50


class HitsPage(NamedTuple):
    hits: list[Hit]
    notice: str | None
    previous: str | None
    next: str | None


async def find_hits(store: AsyncStore, request: web.Request) -> HitsPage:
    text, given = request.query.get("q", "").strip(), request.query.get("page", "1")
    if not re.fullmatch("[1-9][0-9]{0,8}", given):
        raise Refusal(HTTPStatus.BAD_REQUEST, "`page` must be a number, from 1.")
    page, wanted = int(given), Selection.of(request.query, verdict="", review="").to_filter(store.clock())
    hits, notice = await store.ask(
        request, find_conversations, text, wanted, HITS_PER_PAGE + 1, (page - 1) * HITS_PER_PAGE
    )
    previous, onward = (str(request.rel_url.update_query(page=page + step)) for step in (-1, 1))
    has_more = len(hits) > HITS_PER_PAGE
    return HitsPage(hits[:HITS_PER_PAGE], notice, previous if page > 1 else None, onward if has_more else None)
