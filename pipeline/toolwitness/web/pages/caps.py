"""The caps that reviews suggest."""

from aiohttp import web

from toolwitness.services.caps import select_caps
from toolwitness.web.async_store import AsyncStore
from toolwitness.web.pages.rendering import render
from toolwitness.web.selection import Selection


async def get_caps(store: AsyncStore, request: web.Request) -> web.Response:
    selection = Selection.of(request.query)
    suggestions = await store.ask(request, select_caps, selection.but(review="").to_filter(store.clock()))
    return render(request, "caps.html", section="caps", suggestions=suggestions, selection=selection)
