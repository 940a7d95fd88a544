"""All the routes that reviewers use."""

from collections.abc import Sequence
from contextlib import nullcontext
from functools import partial

from aiohttp import web

from toolwitness.settings.projects import Role
from toolwitness.store.reads.totals import one_look
from toolwitness.web.access import Identity, anyone
from toolwitness.web.api import openapi
from toolwitness.web.api.findings import FINDING_ROUTES
from toolwitness.web.api.problems import PROBLEM_ROUTES
from toolwitness.web.app import Route
from toolwitness.web.auth.visitors import Reviewers
from toolwitness.web.pages.rendering import get_static
from toolwitness.web.pages.routes import PAGE_ROUTES
from toolwitness.web.pages.signin import refusal_page, signin_routes
from toolwitness.web.projects import MEMBERSHIP, PREFIX, Project, ProjectRoute, Projects


def review_routes(carried: Sequence[Project], reviewers: Reviewers) -> list[Route]:
    projects = Projects(carried, reviewers.token_names)

    async def admit(role: Role, request: web.Request) -> Identity:
        projects.enter(request, identity := await reviewers.admit(request), role)
        return identity

    async def answer(route: ProjectRoute, request: web.Request) -> web.StreamResponse:
        with one_look() if route.method == "GET" else nullcontext():
            return await route.handler(request[MEMBERSHIP].project.store, request)

    def mounted(routes: Sequence[ProjectRoute]) -> list[Route]:
        return [
            Route(each.method, prefix + each.path, partial(admit, each.role), partial(answer, each))
            for prefix in ("", PREFIX)
            for each in routes
        ]

    async def to_its_overview(request: web.Request) -> web.StreamResponse:
        raise web.HTTPSeeOther(f"{request[MEMBERSHIP].base}/")

    pages = [*mounted(PAGE_ROUTES), *signin_routes(reviewers), Route("GET", "/static/{name}", anyone, get_static)]
    pages.append(Route("GET", PREFIX, partial(admit, "viewer"), to_its_overview))
    routes = [*mounted([*FINDING_ROUTES, *PROBLEM_ROUTES]), Route("GET", openapi.PATH, anyone, openapi.get_document)]
    routes += [route._replace(refuse=partial(refusal_page, reviewers)) for route in pages]
    return [route._replace(handler=partial(reviewers.answer, route.handler)) for route in routes]
