"""The page that compares two releases."""

from http import HTTPStatus
from typing import Any

from aiohttp import web

from toolwitness.errors import UserError
from toolwitness.store.engine.database import Database
from toolwitness.store.errors import StoreError
from toolwitness.store.reads.filters import NONE, PERIODS
from toolwitness.store.reads.releases import compare_releases, select_releases
from toolwitness.web.async_store import AsyncStore
from toolwitness.web.pages.rendering import render
from toolwitness.web.selection import Selection


async def get_comparison(store: AsyncStore, request: web.Request) -> web.Response:
    # With no verdict given, both kinds of problem are listed and only blocks decide, as in the command.
    selection = Selection.of(request.query, verdict="", review="")
    wanted = selection.to_filter(store.clock())

    def read(database: Database) -> dict[str, Any]:
        names = [release.name for release in select_releases(database)]
        b = request.query.get("b") or next(iter(names), "")
        earlier = names[names.index(b) + 1 :] if b in names else names
        a = request.query.get("a") or next((name for name in (*earlier, *names) if name != b), "")
        comparison, refusal = None, None
        if a and b:
            try:
                comparison = compare_releases(database, a, b, wanted)
            except StoreError:
                raise
            except UserError as error:
                refusal = str(error)
        choices = list(dict.fromkeys(filter(None, [*names, a, b, NONE])))
        return {"a": a, "b": b, "names": names, "choices": choices, "comparison": comparison, "refusal": refusal}

    values = await store.run(read)
    status = HTTPStatus.BAD_REQUEST if values["refusal"] else HTTPStatus.OK
    values |= {"section": "releases", "selection": selection, "periods": PERIODS}
    return render(request, "compare.html", status=status, **values)
