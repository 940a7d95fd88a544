"""Runs a service behind its routes, and stops them in the order that loses nothing."""

import asyncio
import logging
import socket
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import Protocol

from aiohttp import web

from toolwitness.errors import UserError
from toolwitness.stream.intake import Service
from toolwitness.web.app import Site

logger = logging.getLogger(__name__)

DRAIN_SECONDS = 20
IDLE_SECONDS = 75  # for a connection with no request; longer than load balancers keep theirs
_BACKLOG = 1024
_READ_BYTES = 2**19  # with less, a large body pauses and resumes its connection at every read


class ListenError(UserError):
    """Its message tells the operator what to change."""


class SecondServer(Protocol):
    """The gRPC receiver, which is slow to import."""

    address: str

    async def start(self) -> None: ...

    async def stop(self, seconds: float) -> None: ...


def host_and_port(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


async def run_behind(
    service: Service, site: Site, listener: socket.socket | None, stop: asyncio.Event, grpc: SecondServer | None = None
) -> None:
    """Return once `stop` is set and all is drained. Raises what the service raises."""
    no_more_requests = asyncio.Event()
    running = asyncio.create_task(service.run(no_more_requests))
    running.add_done_callback(lambda _: stop.set())
    try:
        async with _answering(site, listener, grpc):
            await stop.wait()
            if not running.done():
                logger.info("Stopping: finishing what was taken in.")
    finally:
        no_more_requests.set()
        await running


@asynccontextmanager
async def _answering(site: Site, listener: socket.socket | None, grpc: SecondServer | None) -> AsyncIterator[None]:
    if listener is None:
        yield
        return
    runner = web.AppRunner(
        site.app, access_log=None, keepalive_timeout=IDLE_SECONDS, shutdown_timeout=1, read_bufsize=_READ_BYTES
    )
    await runner.setup()
    door = web.SockSite(runner, listener, backlog=_BACKLOG)
    async with AsyncExitStack() as cleanup:
        cleanup.push_async_callback(runner.cleanup)
        if grpc:  # first, so that a server that is ready over HTTP is ready over both
            await grpc.start()
            cleanup.push_async_callback(grpc.stop, 0)
        await door.start()
        logger.info("Listening on %s", door.name)
        if grpc:
            logger.info("Taking OTLP over gRPC on %s", grpc.address)
        yield
        await door.stop()
        await asyncio.gather(_drain(site), *([grpc.stop(DRAIN_SECONDS)] if grpc else []))


async def _drain(site: Site) -> None:
    with suppress(TimeoutError):
        await asyncio.wait_for(site.drain(), DRAIN_SECONDS)
