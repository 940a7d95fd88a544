"""Retention inside `serve`, on a thread of its own, so that requests are answered meanwhile."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from toolwitness.audit.auditor import wall_clock
from toolwitness.logs import started
from toolwitness.store.engine.database import Database
from toolwitness.store.errors import StoreError
from toolwitness.store.writes.erasures import expire
from toolwitness.stream.processor import Timer

logger = logging.getLogger(__name__)

EVERY_SECONDS = 3600.0
_FINISH_SECONDS = 10  # the next start finishes an erasure that takes longer


class Retention:
    def __init__(self, days: float | None) -> None:
        self._days = days
        self._database: Callable[[], Database] | None = None
        self._thread: threading.Thread | None = None
        self.timer = Timer(EVERY_SECONDS, self._apply_retention)

    @contextmanager
    def running(self, database: Callable[[], Database]) -> Iterator[None]:
        self._database = database
        try:
            yield
        finally:
            self._database = None
            if self._thread:
                self._thread.join(_FINISH_SECONDS)

    async def _apply_retention(self) -> None:
        if self._database and not (self._thread and self._thread.is_alive()):
            self._thread = started("retention", partial(self._expire, self._database))

    def _expire(self, database: Callable[[], Database]) -> None:
        try:
            erased = expire(database(), self._days, wall_clock())
        except StoreError as error:
            if self._days is not None:
                logger.error("Retention was not applied, and is tried again in an hour. %s", error)
        else:
            if erased.conversations:
                logger.info("Retention erased conversations: %d, with events: %d.", *erased)
