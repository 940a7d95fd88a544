"""All the routes that reviewers use."""

from toolwitness.web.api import api_routes
from toolwitness.web.app import Route
from toolwitness.web.async_store import AsyncStore
from toolwitness.web.pages.routes import page_routes
from toolwitness.web.pages.signin import refusal_page, signin_routes
from toolwitness.web.problems_api import problem_routes
from toolwitness.web.visitors import Reviewers


def review_routes(store: AsyncStore, reviewers: Reviewers) -> list[Route]:
    pages = [*page_routes(store, reviewers.admit), *signin_routes(reviewers)]
    api = [*api_routes(store, reviewers), *problem_routes(store, reviewers)]
    return [*api, *(route._replace(refuse=refusal_page) for route in pages)]
