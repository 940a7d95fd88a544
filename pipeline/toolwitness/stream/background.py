"""Work that `serve` repeats on a thread of its own, so that nothing it waits for can hold up intake."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from toolwitness.logs import started
from toolwitness.stream.processor import Timer

logger = logging.getLogger(__name__)

_FINISH_SECONDS = 10  # the next start finishes what takes longer


class BackgroundJob:
    def __init__(self, name: str, seconds: float) -> None:
        self._name = name
        self._work: Callable[[], None] | None = None
        self._thread: threading.Thread | None = None
        self.timer = Timer(seconds, self._begin)

    @contextmanager
    def running(self, work: Callable[[], None]) -> Iterator[None]:
        """Does the work when the timer says so, unless it is still at it."""
        self._work = work
        try:
            yield
        finally:
            self._work = None
            if self._thread:
                self._thread.join(_FINISH_SECONDS)

    async def _begin(self) -> None:
        if (work := self._work) and not (self._thread and self._thread.is_alive()):
            self._thread = started(self._name, lambda: self._do(work))

    def _do(self, work: Callable[[], None]) -> None:
        try:
            work()
        except Exception:
            logger.exception("A bug in toolwitness stopped this turn of the %s.", self._name)
