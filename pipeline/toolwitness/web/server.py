"""Runs a service behind its routes, and stops them in the order that loses nothing."""

import asyncio
import logging
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from aiohttp import web

from toolwitness.stream.intake import Service
from toolwitness.web.app import Site

logger = logging.getLogger(__name__)

DRAIN_SECONDS = 20
_IDLE_SECONDS = 75  # for a connection with no request; longer than load balancers keep theirs
_BACKLOG = 1024
_READ_BYTES = 2**19  # with less, a large body pauses and resumes its connection at every read


async def run_behind(service: Service, site: Site, listener: socket.socket | None, stop: asyncio.Event) -> None:
    """Return once `stop` is set and all is drained. Raises what the service raises."""
    no_more_requests = asyncio.Event()
    running = asyncio.create_task(service.run(no_more_requests))
    running.add_done_callback(lambda _: stop.set())
    try:
        async with _answering(site, listener):
            await stop.wait()
            if not running.done():
                logger.info("Stopping: finishing what was taken in.")
    finally:
        no_more_requests.set()
        await running


@asynccontextmanager
async def _answering(site: Site, listener: socket.socket | None) -> AsyncIterator[None]:
    if listener is None:
        yield
        return
    runner = web.AppRunner(
        site.app, access_log=None, keepalive_timeout=_IDLE_SECONDS, shutdown_timeout=1, read_bufsize=_READ_BYTES
    )
    await runner.setup()
    door = web.SockSite(runner, listener, backlog=_BACKLOG)
    try:
        await door.start()
        logger.info("Listening on %s", door.name)
        yield
        await door.stop()
        with suppress(TimeoutError):
            await asyncio.wait_for(site.drain(), DRAIN_SECONDS)
    finally:
        await runner.cleanup()
