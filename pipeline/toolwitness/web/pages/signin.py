"""Signing in and out, the reviewer's name, and a refusal as a page."""

import re
from contextlib import suppress
from functools import partial
from http import HTTPStatus

from aiohttp import hdrs, web

from toolwitness.findings.review import MAX_REVIEWER_CHARS, is_reviewer_name
from toolwitness.web.app import Route
from toolwitness.web.pages.rendering import render
from toolwitness.web.refusals import Refusal
from toolwitness.web.visitors import Reviewers, checked_form, read_form, visitor_of

# Browsers read `//host` and `/\host` as another site, and drop tabs and newlines before they do.
_ON_THIS_SITE = re.compile(r"/(?![/\\])[!-~]*")


def signin_routes(reviewers: Reviewers) -> list[Route]:
    routes = [Route("GET", "/reviewer", reviewers.admit, partial(_get_reviewer, reviewers))]
    if not reviewers.need_tokens:
        return [*routes, Route("POST", "/reviewer", reviewers.admit, partial(_rename, reviewers))]
    return [
        *routes,
        Route("POST", "/reviewer", reviewers.approach, partial(_sign_in, reviewers)),
        Route("POST", "/sign-out", reviewers.admit, partial(_sign_out, reviewers)),
    ]


async def refusal_page(request: web.Request, refusal: Refusal) -> web.Response:
    """Render a refusal as a page.

    If a decision was refused, its note is shown so that the reviewer does not lose it.
    """
    note, unknown = "", refusal.status == HTTPStatus.UNAUTHORIZED
    posted = request.method == hdrs.METH_POST
    unsure = refusal.status >= HTTPStatus.INTERNAL_SERVER_ERROR  # the store may have failed after it wrote
    if posted and (unknown or unsure or visitor_of(request)) and refusal.status != HTTPStatus.REQUEST_ENTITY_TOO_LARGE:
        with suppress(Refusal):
            note = (await read_form(request)).get("note", "")
    if unknown:
        problem = "You were signed out, so nothing was recorded." if posted else None
        onward = _page_of_form(request) if posted else str(request.rel_url)
        page = _form(request, "token", onward, refusal.status, problem, note)
    else:
        title = refusal.status.phrase.capitalize()
        page = render(
            request, "error.html", status=refusal.status, title=title, message=str(refusal), note=note, unsure=unsure
        )
    page.headers.update(refusal.headers or {})
    return page


def _page_of_form(request: web.Request) -> str:
    """Return the path and query of the page that sent a form."""
    return re.sub(r"^https?://[^/]*", "", request.headers.get(hdrs.REFERER, "/"))


async def _get_reviewer(reviewers: Reviewers, request: web.Request) -> web.Response:
    return _form(request, "nothing" if reviewers.need_tokens else "name", request.query.get("next", ""))


async def _rename(reviewers: Reviewers, request: web.Request) -> web.Response:
    form = await checked_form(request)
    name, onward = form.get("name", "").strip(), form.get("next", "")
    if not is_reviewer_name(name):
        problem = f"A name must be 1 to {MAX_REVIEWER_CHARS} printable characters."
        return _form(request, "name", onward, HTTPStatus.BAD_REQUEST, problem)
    reviewers.rename(request, name)
    return _redirect(onward)


async def _sign_in(reviewers: Reviewers, request: web.Request) -> web.Response:
    form = await read_form(request)
    onward = form.get("next", "")
    try:
        if reviewers.sign_in(request, form.get("token", "")):
            return _redirect(onward)
    except Refusal as throttled:
        page = _form(request, "token", onward, throttled.status, str(throttled))
        page.headers.update(throttled.headers or {})
        return page
    return _form(request, "token", onward, HTTPStatus.FORBIDDEN, "That is not a reviewer's token.")


async def _sign_out(reviewers: Reviewers, request: web.Request) -> web.Response:
    form = await checked_form(request)
    await reviewers.sign_out(request)
    return _redirect(form.get("next", ""))


def _form(
    request: web.Request, asks: str, onward: str, status: int = 200, problem: str | None = None, note: str = ""
) -> web.Response:
    return render(request, "signin.html", status=status, asks=asks, onward=_safe(onward), problem=problem, note=note)


def _redirect(onward: str) -> web.Response:
    return web.Response(status=HTTPStatus.SEE_OTHER, headers={hdrs.LOCATION: _safe(onward)})


def _safe(onward: str) -> str:
    return onward if _ON_THIS_SITE.fullmatch(onward) else "/"
