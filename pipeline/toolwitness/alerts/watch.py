"""The evaluator inside `serve`, on a thread of its own, so that nothing it waits for can hold up intake."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from toolwitness.alerts.evaluator import Evaluation
from toolwitness.logs import started
from toolwitness.stream.processor import Timer

logger = logging.getLogger(__name__)

EVERY_SECONDS = 60.0
_FINISH_SECONDS = 10


class Watch:
    def __init__(self, seconds: float = EVERY_SECONDS) -> None:
        self._due = threading.Event()
        self._stopped = False
        self._last = Evaluation([], [])
        self.timer = Timer(seconds, self._evaluate_alerts)

    @contextmanager
    def running(self, evaluate: Callable[[], Evaluation]) -> Iterator[None]:
        """Evaluates when the timer says so. Ticks during an evaluation count as one."""
        thread = started("alerts", lambda: self._loop(evaluate))
        try:
            yield
        finally:
            self._stopped = True
            self._due.set()
            thread.join(_FINISH_SECONDS)

    async def _evaluate_alerts(self) -> None:
        self._due.set()

    def _loop(self, evaluate: Callable[[], Evaluation]) -> None:
        while self._due.wait():
            self._due.clear()
            if self._stopped:
                return
            try:
                self._log_changes(evaluate())
            except Exception:
                logger.exception("A bug in toolwitness stopped this evaluation of the alerts.")

    def _log_changes(self, outcome: Evaluation) -> None:
        for failure in outcome.failures:
            if failure not in self._last.failures:
                logger.error("%s", failure)
        if len(outcome.firing) != len(self._last.firing):
            logger.info("Alerts firing: %d.", len(outcome.firing))
        self._last = outcome
