"""All the routes that reviewers use."""

from toolwitness.web.api import api_routes
from toolwitness.web.app import Route
from toolwitness.web.desk import Desk
from toolwitness.web.pages.routes import page_routes
from toolwitness.web.pages.signin import refusal_page, signin_routes
from toolwitness.web.visitors import Reviewers


def review_routes(desk: Desk, reviewers: Reviewers) -> list[Route]:
    pages = [*page_routes(desk, reviewers.admit), *signin_routes(reviewers)]
    return [*api_routes(desk, reviewers), *(route._replace(refuse=refusal_page) for route in pages)]
