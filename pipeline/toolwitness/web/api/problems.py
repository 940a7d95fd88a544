"""The JSON API: problems and their statuses."""

from http import HTTPStatus

from aiohttp import web

from toolwitness.services.problems import describe_problem, give_status, list_problems
from toolwitness.store.reads.statuses import GIVEN_STATUSES
from toolwitness.web.api.requests import FILTER_PARAMETERS, json_response, object_in, refuse_unknown, reviewer_in
from toolwitness.web.async_store import AsyncStore
from toolwitness.web.projects import ProjectRoute
from toolwitness.web.selection import problem_selection

_STATUS_FIELDS = ("status", "note", "until", "reviewer")


async def _list_problems(store: AsyncStore, request: web.Request) -> web.Response:
    refuse_unknown(request, (*FILTER_PARAMETERS, "status", "sort"))
    wanted, status = problem_selection(request).to_filter(store.clock()), request.query.get("status")
    order = request.query.get("sort", "harm")
    found = await store.ask(request, list_problems, wanted, (status,) if status else (), order)
    return json_response({"total": len(found), "problems": [problem.to_json() for problem in found]})


async def _get_problem(store: AsyncStore, request: web.Request) -> web.Response:
    refuse_unknown(request, FILTER_PARAMETERS)
    wanted = problem_selection(request).to_filter(store.clock())
    *_, described = await store.ask(request, describe_problem, request.match_info["id"], wanted)
    return json_response(described)


async def _add_status(store: AsyncStore, request: web.Request) -> web.Response:
    body = await object_in(request, _STATUS_FIELDS, "status", GIVEN_STATUSES)
    given = request.match_info["id"], body["status"], body.get("note", ""), body.get("until", "")
    change = await store.ask(reviewer_in(request, body), give_status, *given)
    return json_response(change.to_json(), HTTPStatus.CREATED)


PROBLEM_ROUTES = [
    ProjectRoute("GET", "/api/v1/problems", "viewer", _list_problems),
    ProjectRoute("GET", "/api/v1/problems/{id}", "viewer", _get_problem),
    ProjectRoute("POST", "/api/v1/problems/{id}/statuses", "reviewer", _add_status),
]
