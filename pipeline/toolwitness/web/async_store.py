"""The store, as the pages and the API reach it."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import partial
from http import HTTPStatus
from typing import Concatenate, ParamSpec, TypeVar

from aiohttp import web

from toolwitness.audit.auditor import wall_clock
from toolwitness.errors import Conflict, NotFound, UserError, Withdrawn
from toolwitness.events.times import Micros
from toolwitness.services.caller import Caller
from toolwitness.store.engine.database import Database
from toolwitness.store.errors import StoreError
from toolwitness.web.access import identity_of
from toolwitness.web.refusals import Refusal

T = TypeVar("T")
P = ParamSpec("P")

_STATUSES = {
    Withdrawn: HTTPStatus.GONE,
    NotFound: HTTPStatus.NOT_FOUND,
    Conflict: HTTPStatus.CONFLICT,
    UserError: HTTPStatus.BAD_REQUEST,
}
_THREADS = 4  # of its own, so that slow pages cannot hold up intake


class AsyncStore:
    def __init__(self, database: Callable[[], Database], *, clock: Callable[[], Micros] = wall_clock) -> None:
        """`database` is asked for each use, on a worker thread, so it may open the store late."""
        self.clock = clock
        self._database = database
        self._threads = ThreadPoolExecutor(_THREADS, "toolwitness-pages")

    async def run(self, query: Callable[[Database], T]) -> T:
        try:
            work = partial(copy_context().run, lambda: query(self._database()))
            return await asyncio.get_running_loop().run_in_executor(self._threads, work)
        except StoreError as error:
            raise Refusal(HTTPStatus.SERVICE_UNAVAILABLE, str(error)) from error
        except UserError as error:
            status = next(status for kind, status in _STATUSES.items() if isinstance(error, kind))
            raise Refusal(status, str(error)) from error

    async def ask(
        self, who: web.Request | str, service: Callable[Concatenate[Caller, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Call a service in the name of a request's sender, or in the one that is given."""
        name = who if isinstance(who, str) else identity_of(who).name
        return await self.run(lambda database: service(Caller(name, database, self.clock()), *args, **kwargs))
