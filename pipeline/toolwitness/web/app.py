"""The routes of `serve` and `worker`, and who may use each."""

import asyncio
from collections.abc import Iterable
from functools import partial
from http import HTTPStatus
from typing import NamedTuple

from aiohttp import hdrs, web
from aiohttp.typedefs import Handler
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from toolwitness.stream.intake import Busy, Intake, Service
from toolwitness.stream.telemetry import Telemetry
from toolwitness.web.access import Rule, anyone, is_local, senders
from toolwitness.web.bodies import Limits, Reception
from toolwitness.web.events import post_events
from toolwitness.web.refusals import Refusal


class Route(NamedTuple):
    method: str
    path: str
    rule: Rule
    handler: Handler


def intake_routes(intake: Intake, token: str | None, limits: Limits | None = None) -> list[Route]:
    reception = Reception(intake, limits or Limits())
    return [Route("POST", "/v1/events", senders(token), partial(post_events, reception))]


def probe_routes(service: Service, telemetry: Telemetry) -> list[Route]:
    async def health(request: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def readiness(request: web.Request) -> web.Response:
        if (trouble := service.trouble()) is None:
            return web.Response(text="ready\n")
        # The reason names hosts and folders, and may quote the store.
        reason = f"not ready: {trouble}" if is_local(request) else "not ready"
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
        # Bodies are inflated in bodies.py, where the result is bounded and off the loop.
        self.app = web.Application(handler_args={"auto_decompress": False})
        self.app.add_routes(web.route(route.method, route.path, partial(self._answer, route)) for route in routes)

    async def drain(self) -> None:
        """Turn new requests away, and return when the others have their answers.

        aiohttp's own shutdown stops reading at once, which would strand a body that is still arriving.
        """
        self._draining = True
        if self._under_way:
            await self._idle.wait()

    async def _answer(self, route: Route, request: web.Request) -> web.StreamResponse:
        self._under_way += 1
        try:
            route.rule(request)
            if self._draining:
                raise Busy("The server is shutting down.")
            response = await route.handler(request)
        except Busy as busy:
            self._telemetry.pushed_back()
            response = Refusal(HTTPStatus.SERVICE_UNAVAILABLE, str(busy), {hdrs.RETRY_AFTER: "1"}).response()
        except Refusal as refusal:
            response = refusal.response()
        finally:
            self._under_way -= 1
            if self._draining and not self._under_way:
                self._idle.set()
        response.headers["X-Content-Type-Options"] = "nosniff"
        return response
