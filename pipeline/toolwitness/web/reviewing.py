"""All the routes that reviewers use."""

from functools import partial

from toolwitness.web.api.findings import api_routes
from toolwitness.web.api.problems import problem_routes
from toolwitness.web.app import Route
from toolwitness.web.async_store import AsyncStore
from toolwitness.web.auth.visitors import Reviewers
from toolwitness.web.pages.routes import page_routes
from toolwitness.web.pages.signin import refusal_page, signin_routes


def review_routes(store: AsyncStore, reviewers: Reviewers) -> list[Route]:
    rule, refuse = reviewers.admit, partial(refusal_page, reviewers)
    pages = [route._replace(refuse=refuse) for route in (*page_routes(store, rule), *signin_routes(reviewers))]
    routes = [*api_routes(store, rule), *problem_routes(store, rule), *pages]
    return [route._replace(handler=partial(reviewers.answer, route.handler)) for route in routes]
