"""Signing in and out, the reviewer's name, and a refusal as a page."""

import re
from contextlib import suppress
from functools import partial
from http import HTTPStatus
from typing import Any

from aiohttp import hdrs, web

from toolwitness.findings.review import MAX_REVIEWER_CHARS, is_reviewer_name
from toolwitness.web.access import identity_of
from toolwitness.web.app import Route
from toolwitness.web.auth.visitors import Reviewers, checked_form, choose_name, read_form, visitor_of
from toolwitness.web.pages.rendering import render
from toolwitness.web.refusals import Refusal

# Browsers read `//host` and `/\host` as another site, and drop tabs and newlines before they do.
_ON_THIS_SITE = re.compile(r"/(?![/\\])[!-~]*")
SIGN_IN = "/sign-in"
_CALLBACK = f"{SIGN_IN}/callback"


def signin_routes(reviewers: Reviewers) -> list[Route]:
    routes = [Route("GET", "/reviewer", reviewers.admit, _get_reviewer)]
    if not reviewers.are_named:
        routes.append(Route("POST", "/reviewer", reviewers.admit, _rename))
    if reviewers.need_tokens:
        routes += [
            Route("GET", SIGN_IN, reviewers.approach, partial(_follow_link, reviewers)),
            Route("POST", SIGN_IN, reviewers.approach, partial(_sign_in, reviewers)),
            Route("POST", "/sign-out", reviewers.admit, partial(_sign_out, reviewers)),
        ]
    if people := reviewers.people:

        async def start(request: web.Request) -> web.Response:
            callback, onward = reviewers.origin_of(request) + _CALLBACK, _safe(request.query.get("next", ""))
            provider = await people.start(request, callback, onward)
            return web.Response(status=HTTPStatus.SEE_OTHER, headers={hdrs.LOCATION: provider})

        async def finish(request: web.Request) -> web.Response:
            try:
                return _redirect(await people.finish(request))
            except Refusal as refusal:
                return _sign_in_form(reviewers, request, "/", refusal.status, str(refusal))

        routes += [
            Route("GET", f"{SIGN_IN}/start", reviewers.approach, start),
            Route("GET", _CALLBACK, reviewers.approach, finish),
        ]
    return routes


async def refusal_page(reviewers: Reviewers, request: web.Request, refusal: Refusal) -> web.Response:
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
        error = "You were signed out, so nothing was recorded." if posted else None
        onward = _page_of_form(request) if posted else str(request.rel_url)
        page = _sign_in_form(reviewers, request, onward, refusal.status, error, note)
    else:
        title = refusal.status.phrase.capitalize()
        values: dict[str, Any] = {"message": str(refusal), "note": note, "unsure": unsure}
        if refusal.status == HTTPStatus.BAD_REQUEST and not posted and visitor_of(request):
            title = "That cannot be read"
            values |= {"path": request.rel_url.raw_path, "given": [pair for pair in request.query.items() if pair[1]]}
        page = render(request, "error.html", status=refusal.status, title=title, **values)
    page.headers.update(refusal.headers or {})
    return page


def _page_of_form(request: web.Request) -> str:
    """Return the path and query of the page that sent a form."""
    return re.sub(r"^https?://[^/]*", "", request.headers.get(hdrs.REFERER, "/"))


async def _get_reviewer(request: web.Request) -> web.Response:
    return _reviewer_form(request, request.query.get("next", ""))


async def _rename(request: web.Request) -> web.Response:
    form = await checked_form(request)
    name, onward = form.get("name", "").strip(), form.get("next", "")
    if not is_reviewer_name(name):
        error = f"A name must be 1 to {MAX_REVIEWER_CHARS} printable characters."
        return _reviewer_form(request, onward, HTTPStatus.BAD_REQUEST, error)
    choose_name(request, name)
    return _redirect(onward)


async def _follow_link(reviewers: Reviewers, request: web.Request) -> web.Response:
    """An address that holds a token only redirects, so the token is in no address bar and in no Referer."""
    if (token := request.query.get("token")) is None:
        error = "That link is not this server's, or its token was changed." if "refused" in request.query else None
        return _sign_in_form(reviewers, request, "/", HTTPStatus.OK, error)
    # Reviewers may come through a proxy, which would log their tokens.
    signed_in = not reviewers.are_named and reviewers.sign_in(request, token)
    return _redirect("/" if signed_in else f"{SIGN_IN}?refused")


async def _sign_in(reviewers: Reviewers, request: web.Request) -> web.Response:
    form = await read_form(request)
    onward = form.get("next", "")
    try:
        if reviewers.sign_in(request, form.get("token", "")):
            return _redirect(onward)
    except Refusal as throttled:
        page = _sign_in_form(reviewers, request, onward, throttled.status, str(throttled))
        page.headers.update(throttled.headers or {})
        return page
    error = "That is not a reviewer's token." if reviewers.are_named else "That is not this server's access token."
    return _sign_in_form(reviewers, request, onward, HTTPStatus.FORBIDDEN, error)


async def _sign_out(reviewers: Reviewers, request: web.Request) -> web.Response:
    form = await checked_form(request)
    await reviewers.sign_out(request)
    return _redirect(form.get("next", ""))


def _sign_in_form(
    reviewers: Reviewers, request: web.Request, onward: str, status: int, error: str | None, note: str = ""
) -> web.Response:
    ways = {"named": bool(reviewers.token_names), "single_sign_on": reviewers.people and reviewers.origin_of(request)}
    return render(request, "signin.html", status=status, **ways, onward=_safe(onward), error=error, note=note)


def _reviewer_form(request: web.Request, onward: str, status: int = 200, error: str | None = None) -> web.Response:
    identity = identity_of(request)
    return render(
        request,
        "reviewer.html",
        status=status,
        kind=identity.kind,
        is_named=identity.is_named,
        onward=_safe(onward),
        error=error,
        note="",
    )


def _redirect(onward: str) -> web.Response:
    return web.Response(status=HTTPStatus.SEE_OTHER, headers={hdrs.LOCATION: _safe(onward)})


def _safe(onward: str) -> str:
    return onward if _ON_THIS_SITE.fullmatch(onward) else "/"
