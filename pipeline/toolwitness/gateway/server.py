"""The gateway's listener: who may call, where a request goes, and stopping without cutting a stream."""

import asyncio
import hmac
import re
import socket
import sys
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from typing import NamedTuple
from urllib.parse import unquote, urlsplit
from urllib.request import getproxies, proxy_bypass

from aiohttp import (
    ClientConnectionError,
    ClientHandlerType,
    ClientRequest,
    ClientResponse,
    ClientSession,
    ClientTimeout,
    DummyCookieJar,
    TCPConnector,
    web,
)
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from toolwitness.findings.policy import Policy
from toolwitness.gateway.conversations import OWN_HEADERS
from toolwitness.gateway.forwarding import Forwarder, Forwarding, Relayed, Target, refusal
from toolwitness.gateway.mending import Mender
from toolwitness.gateway.metrics import Metrics
from toolwitness.gateway.recording import Outlet, Recording
from toolwitness.gateway.sockets import relay_socket
from toolwitness.gateway.upstreams import OWN_ROUTES, Upstream
from toolwitness.proxies import is_local

DRAIN_SECONDS = 600  # as long as the providers' SDKs wait for a reply
_CONNECT_SECONDS = 30
_IDLE_UPSTREAM_SECONDS = 4  # servers close an idle connection after five or more, and a request on it would fail
_IDLE_CLIENT_SECONDS = 650  # longer than any client keeps one
_LONGEST_HEADER = 2**16
_READ_AHEAD = 2**20  # bytes of a request; with less, reading a long one is paused many times
_BACKLOG = 2048
_SWITCH_SECONDS = 0.0002  # how long recording may keep a chunk waiting
_NOT_ADDED = ("Accept", "Accept-Encoding", "User-Agent", "Content-Type")


class ProjectOutlet(NamedTuple):
    token: str | None  # its ingest token
    outlet: Outlet
    policy: Policy


class Gateway:
    def __init__(
        self,
        upstreams: Mapping[str, Upstream],
        projects: Sequence[ProjectOutlet],
        *,
        mend: bool,
        on_loopback: bool = True,
    ) -> None:
        """On loopback a call needs no token, unless there are several projects and the first has one."""
        self._upstreams, self._projects, self._mends, self._on_loopback = upstreams, projects, mend, on_loopback
        self._proxies = {name: _proxy_for(each.url) for name, each in upstreams.items()}
        self._metrics = Metrics()
        self._forwarders: list[Forwarder] = []  # one for each project
        self._stopping = asyncio.Event()
        self._under_way: set[asyncio.Task[object] | None] = set()

    @asynccontextmanager
    async def serving(self, listener: socket.socket, drain_seconds: float = DRAIN_SECONDS) -> AsyncIterator[None]:
        """On leaving, the requests under way finish, and their record is delivered."""
        sys.setswitchinterval(_SWITCH_SECONDS)
        app = web.Application()
        app.router.add_route("*", "/{path:.*}", self._handle)
        app.on_response_prepare.append(_without_own_headers)
        runner = web.AppRunner(
            app,
            access_log=None,
            auto_decompress=False,
            handler_cancellation=True,
            keepalive_timeout=_IDLE_CLIENT_SECONDS,
            max_field_size=_LONGEST_HEADER,
            max_line_size=_LONGEST_HEADER,
            read_bufsize=_READ_AHEAD,
            shutdown_timeout=1,
        )
        try:
            async with _session() as session:
                for _, outlet, policy in self._projects:
                    recording = Recording(outlet, mender := Mender(policy), self._metrics)
                    self._forwarders.append(
                        Forwarder(session, recording, mender if self._mends else None, self._metrics)
                    )
                await runner.setup()
                try:
                    await (site := web.SockSite(runner, listener, backlog=_BACKLOG)).start()
                    yield
                    self._stopping.set()
                    await site.stop()
                    with suppress(TimeoutError):
                        async with asyncio.timeout(drain_seconds):
                            while self._under_way:
                                await asyncio.sleep(0.02)
                finally:
                    await runner.cleanup()
        finally:
            await asyncio.gather(*(asyncio.to_thread(each.recording.close) for each in self._forwarders))

    async def _handle(self, request: web.Request) -> web.StreamResponse:
        name, slash, rest = request.rel_url.raw_path[1:].partition("/")
        if "origin" in request.headers or "sec-fetch-site" in request.headers:
            return refusal(403, "requests from web pages are refused.")
        if name in OWN_ROUTES and not slash:
            return self._probe(name)
        # A page's own name, pointed at this machine, would show here.
        if self._on_loopback and not is_local(re.sub(r":\d*\Z", "", request.host).strip("[]")):
            return refusal(403, "call it as 127.0.0.1 or localhost.")
        if (forwarder := self._chosen_by(request.headers.get(f"{OWN_HEADERS}token", "").strip())) is None:
            return refusal(401, "the header X-Toolwitness-Token is missing, or holds none of its ingest tokens.")
        if (upstream := self._upstreams.get(name)) is None or ".." in unquote(rest).replace("\\", "/").split("/"):
            return refusal(404, f"a path begins with the name of an upstream: {', '.join(self._upstreams)}.")
        query = request.raw_path.partition("?")
        target = Target(upstream, upstream.url_of(slash + rest) + query[1] + query[2], self._proxies[name])
        self._under_way.add(task := asyncio.current_task())
        try:
            with self._metrics.open.track_inprogress():
                if request.headers.get("upgrade", "").lower() == "websocket":
                    response = await relay_socket(forwarder, request, target, self._stopping)
                else:
                    response = await Forwarding(forwarder, request, target).run()
        finally:
            self._under_way.discard(task)
        self._metrics.requests.labels(name, response.status).inc()
        if self._stopping.is_set():
            response.force_close()
        return response

    def _chosen_by(self, token: str) -> Forwarder | None:
        for project, forwarder in zip(self._projects, self._forwarders, strict=True):
            if project.token and hmac.compare_digest(token.encode(errors="surrogateescape"), project.token.encode()):
                return forwarder
        # A token that is mistyped, another project's or forgotten must not put one team's calls among another's.
        first, *others = self._projects
        is_open = not (first.token or others) if token else not (first.token and others)
        return self._forwarders[0] if self._on_loopback and is_open else None

    def _probe(self, name: str) -> web.Response:
        if name == "metrics":
            return web.Response(
                body=generate_latest(self._metrics.registry), headers={"Content-Type": CONTENT_TYPE_LATEST}
            )
        is_leaving = name == "readyz" and self._stopping.is_set()
        return web.Response(status=503, text="stopping\n") if is_leaving else web.Response(text="ok\n")


def _session() -> ClientSession:
    return ClientSession(
        connector=TCPConnector(limit=0, keepalive_timeout=_IDLE_UPSTREAM_SECONDS),
        timeout=ClientTimeout(total=None, sock_connect=_CONNECT_SECONDS),
        cookie_jar=DummyCookieJar(),
        auto_decompress=False,
        skip_auto_headers=_NOT_ADDED,
        max_field_size=_LONGEST_HEADER,
        middlewares=(_no_redirected_socket,),
    )


async def _no_redirected_socket(request: ClientRequest, send: ClientHandlerType) -> ClientResponse:
    """aiohttp follows the redirects of a WebSocket's handshake, and has no option against that."""
    answer = await send(request)
    if "Sec-WebSocket-Key" in request.headers and 300 <= answer.status < 400:
        answer.close()
        raise ClientConnectionError("it redirects")
    return answer


async def _without_own_headers(request: web.Request, response: web.StreamResponse) -> None:
    for name in response.lacks if isinstance(response, Relayed) else ():
        response.headers.pop(name, None)


def _proxy_for(url: str) -> str | None:
    """The environment's, as the client would have used it. aiohttp's own way to that would add keys from ~/.netrc."""
    parts = urlsplit(url)
    return None if is_local(parts.hostname or "") or proxy_bypass(parts.netloc) else getproxies().get(parts.scheme)
