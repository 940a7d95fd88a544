"""Search and the list of conversations."""

from aiohttp import web

from toolwitness.store.reads.filters import PERIODS
from toolwitness.store.reads.search import count_conversations
from toolwitness.web.async_store import AsyncStore
from toolwitness.web.pages.rendering import render
from toolwitness.web.search import find_hits
from toolwitness.web.selection import Selection


async def get_conversations(store: AsyncStore, request: web.Request) -> web.Response:
    found, query = await find_hits(store, request), request.query
    others = [
        (name, value) for name, value in query.items() if value and name not in ("q", "page", "period", "verdict")
    ]
    wanted = Selection.of(query, verdict="", review="").to_filter(store.clock())
    total = None if query.get("q", "").strip() else await store.run(lambda each: count_conversations(each, wanted))
    return render(
        request,
        "conversations.html",
        section="conversations",
        found=found,
        total=total,
        searched=query.get("q", "").strip(),
        query=query,
        others=others,
        periods=PERIODS,
    )
