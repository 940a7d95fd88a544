"""Search and the list of conversations."""

from aiohttp import web

from toolwitness.store.reads.filters import PERIODS
from toolwitness.web.async_store import AsyncStore
from toolwitness.web.pages.rendering import render
from toolwitness.web.search import find_hits


async def get_conversations(store: AsyncStore, request: web.Request) -> web.Response:
    found, query = await find_hits(store, request), request.query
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
