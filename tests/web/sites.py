"""The pages and the API in front of a test's database.

@visiting()
async def test_something(client, database):
    assert (await client.get("/")).status == 200
"""

import asyncio
import inspect
import re
from contextlib import asynccontextmanager, closing

from aiohttp.test_utils import TestClient, TestServer

from toolwitness.audit.auditor import wall_clock
from toolwitness.store.schema.migrate import migrate
from toolwitness.stream.telemetry import Telemetry
from toolwitness.web.app import Site
from toolwitness.web.async_store import AsyncStore
from toolwitness.web.auth.visitors import Reviewers
from toolwitness.web.projects import Project
from toolwitness.web.reviewing import review_routes


@asynccontextmanager
async def site_client(
    database, *, tokens=None, on_loopback=True, clock=wall_clock, routes=(), members=None, others=(), **access
):
    """An aiohttp test client that keeps cookies."""
    migrate(database)
    store = AsyncStore(lambda: database, clock=clock)
    reviewers = Reviewers(store, tokens or {}, on_loopback=on_loopback, **access)
    with closing(Telemetry("test")) as telemetry:
        projects = [Project("default", store, telemetry.senders, members), *others]
        site = Site([*routes, *review_routes(projects, reviewers)], telemetry)
        async with asyncio.timeout(300), TestClient(TestServer(site.app)) as client:
            client.senders = telemetry.senders
            yield client


def visiting(**site):
    """Runs an async test, which is given a client as its first argument and must ask for `database`."""

    def decorate(test):
        async def run(arguments):
            async with site_client(arguments["database"], **site) as client:
                await test(client, **arguments)

        def wrapper(**arguments):
            asyncio.run(run(arguments))

        signature = inspect.signature(test)
        wrapper.__signature__ = signature.replace(parameters=list(signature.parameters.values())[1:])
        return wrapper

    return decorate


async def csrf_of(client):
    """What this client's forms must carry as `csrf`."""
    return re.search(r'name="csrf" value="(\w+)"', await (await client.get("/reviewer")).text())[1]
