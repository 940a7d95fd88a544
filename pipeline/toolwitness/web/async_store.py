"""The store, as the pages and the API reach it."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from http import HTTPStatus
from typing import TypeVar

from toolwitness.audit.auditor import wall_clock
from toolwitness.events.times import Micros
from toolwitness.store.engine.database import Database
from toolwitness.store.errors import StoreError
from toolwitness.web.refusals import Refusal

T = TypeVar("T")

_THREADS = 4  # of its own, so that slow pages cannot hold up intake


class AsyncStore:
    def __init__(self, database: Callable[[], Database], *, clock: Callable[[], Micros] = wall_clock) -> None:
        """`database` is asked for each use, on a worker thread, so it may open the store late."""
        self.clock = clock
        self._database = database
        self._threads = ThreadPoolExecutor(_THREADS, "toolwitness-pages")

    async def run(self, query: Callable[[Database], T]) -> T:
        try:
            return await asyncio.get_running_loop().run_in_executor(self._threads, lambda: query(self._database()))
        except StoreError as error:
            raise Refusal(HTTPStatus.SERVICE_UNAVAILABLE, str(error)) from error
