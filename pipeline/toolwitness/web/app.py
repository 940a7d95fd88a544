"""The routes of `serve` and `worker`, and who may use each."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from functools import partial
from http import HTTPStatus
from typing import NamedTuple

from aiohttp import hdrs, web
from aiohttp.typedefs import Handler
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from toolwitness.stream.intake import Busy, Service
from toolwitness.stream.telemetry import Telemetry
from toolwitness.web.access import IDENTITY, Rule, anyone, is_local
from toolwitness.web.auth.sessions import hand_over_cookies
from toolwitness.web.projects import keep_inside
from toolwitness.web.refusals import Refusal, refusal_for

# On every response.
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; form-action 'self'; "
        "base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_FOR_PROGRAMS = re.compile(r"(/p/[^/]*)?/api/|/v1/")


async def _as_json(request: web.Request, refusal: Refusal) -> web.Response:
    return refusal.response()


class Route(NamedTuple):
    method: str
    path: str
    rule: Rule
    handler: Handler
    refuse: Callable[[web.Request, Refusal], Awaitable[web.Response]] = _as_json


def probe_routes(
    service: Service, telemetry: Telemetry, is_trusted: Callable[[web.Request], bool] = is_local
) -> list[Route]:
    """Only a trusted request is told why the service is not ready."""

    async def health(request: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def readiness(request: web.Request) -> web.Response:
        if (trouble := service.trouble()) is None:
            return web.Response(text="ready\n")
        # The reason names hosts and folders, and may quote the store.
        reason = f"not ready: {trouble}" if is_trusted(request) else "not ready"
        return web.Response(text=f"{reason}\n", status=HTTPStatus.SERVICE_UNAVAILABLE)

    async def metrics(request: web.Request) -> web.Response:
        return web.Response(body=telemetry.prometheus(), headers={hdrs.CONTENT_TYPE: CONTENT_TYPE_PLAIN_0_0_4})

    probes = {"/healthz": health, "/readyz": readiness, "/metrics": metrics}
    return [Route("GET", path, anyone, handler) for path, handler in probes.items()]


class Site:
    """The routes as an aiohttp application that can be drained."""

    def __init__(self, routes: Iterable[Route], telemetry: Telemetry) -> None:
        self._telemetry = telemetry
        self._under_way = 0
        self._idle = asyncio.Event()
        self._draining = False
        routes = list(routes)
        self._home = next((route for route in routes if route.path == "/"), None)
        # Bodies are inflated in bodies.py, where the result is bounded and off the loop.
        self.app = web.Application(handler_args={"auto_decompress": False}, middlewares=[self._unrouted])
        self.app.on_response_prepare.append(_protect)
        self.app.add_routes(web.route(route.method, route.path, partial(self._answer, route)) for route in routes)

    async def drain(self) -> None:
        """Turn new requests away, and return when the others have their answers.

        aiohttp's own shutdown stops reading at once, which would strand a body that is still arriving.
        """
        self._draining = True
        if self._under_way:
            await self._idle.wait()

    @web.middleware
    async def _unrouted(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            return await handler(request)
        except web.HTTPMethodNotAllowed as error:
            allowed = error.headers[hdrs.ALLOW]
            refusal = Refusal(HTTPStatus.METHOD_NOT_ALLOWED, f"This address takes {allowed}.", {hdrs.ALLOW: allowed})
        except web.HTTPNotFound:
            refusal = Refusal(HTTPStatus.NOT_FOUND, "There is nothing at this address. Check its spelling.")
        if self._home is None or _FOR_PROGRAMS.match(request.path):
            return refusal.response()
        with suppress(Refusal, web.HTTPException):
            await self._home.rule(request)  # a reviewer gets the page with its navigation
        keep_inside(request, page := await self._home.refuse(request, refusal))
        return page

    async def _answer(self, route: Route, request: web.Request) -> web.StreamResponse:
        self._under_way += 1
        try:
            request[IDENTITY] = await route.rule(request)
            if self._draining:
                raise Busy("The server is shutting down.")
            response = await route.handler(request)
        except (web.HTTPException, ConnectionError):
            raise
        except Exception as error:
            response = await route.refuse(request, refusal_for(error, self._telemetry, f"{route.method} {route.path}"))
        finally:
            self._under_way -= 1
            if self._draining and not self._under_way:
                self._idle.set()
        keep_inside(request, response)
        hand_over_cookies(request, response)
        return response


async def _protect(request: web.Request, response: web.StreamResponse) -> None:
    for name, value in _HEADERS.items():
        response.headers.setdefault(name, value)
