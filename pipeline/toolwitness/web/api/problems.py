"""The JSON API: problems and their statuses."""

from dataclasses import replace
from functools import partial
from http import HTTPStatus
from typing import Any

from aiohttp import web

from toolwitness.store.engine.database import Database
from toolwitness.store.reads.problems import select_problems, with_tokens
from toolwitness.store.reads.statuses import GIVEN_STATUSES, status_changes
from toolwitness.web.api.findings import FILTER_PARAMETERS, json_response, object_in, refuse_unknown, reviewer_in
from toolwitness.web.app import Route
from toolwitness.web.async_store import AsyncStore
from toolwitness.web.auth.access import Rule
from toolwitness.web.pages.problems import give_status, named, selection_of, statuses_of
from toolwitness.web.refusals import Refusal

_STATUS_FIELDS = ("status", "note", "until", "reviewer")


def problem_routes(store: AsyncStore, rule: Rule) -> list[Route]:
    return [
        Route("GET", "/api/v1/problems", rule, partial(_list_problems, store)),
        Route("GET", "/api/v1/problems/{id}", rule, partial(_get_problem, store)),
        Route("POST", "/api/v1/problems/{id}/statuses", rule, partial(_add_status, store)),
    ]


async def _list_problems(store: AsyncStore, request: web.Request) -> web.Response:
    refuse_unknown(request, (*FILTER_PARAMETERS, "status"))
    wanted, statuses = selection_of(request).to_filter(store.clock()), statuses_of(request)
    found = await store.run(lambda database: select_problems(database, wanted))
    problems = await store.run(lambda database: with_tokens(database, [p for p in found if p.status in statuses]))
    return json_response({"total": len(problems), "problems": problems})


async def _get_problem(store: AsyncStore, request: web.Request) -> web.Response:
    refuse_unknown(request, FILTER_PARAMETERS)
    wanted = selection_of(request).to_filter(store.clock())

    def read(database: Database) -> dict[str, Any]:
        name = named(database, request)
        for problem in with_tokens(database, select_problems(database, replace(wanted, problems=[name]))):
            return problem | {"statuses": [change.to_json() for change in status_changes(database, name)]}
        raise Refusal(HTTPStatus.NOT_FOUND, "No stored finding of this problem matches.")

    return json_response(await store.run(read))


async def _add_status(store: AsyncStore, request: web.Request) -> web.Response:
    body = await object_in(request, _STATUS_FIELDS, "status", GIVEN_STATUSES)
    change = await give_status(store, request, body, reviewer_in(request, body))
    return json_response(change.to_json(), HTTPStatus.CREATED)
