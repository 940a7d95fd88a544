"""What `serve` does for a store from time to time."""

import logging
import time
from collections.abc import Callable

from toolwitness.alerts.evaluator import Evaluation
from toolwitness.audit.auditor import wall_clock
from toolwitness.store.engine.database import Database
from toolwitness.store.engine.journal import JournaledDatabase
from toolwitness.store.errors import StoreError
from toolwitness.store.reads.totals import select_hours
from toolwitness.store.writes.erasures import expire
from toolwitness.store.writes.totals import add_up, discard_outdated, in_groups

logger = logging.getLogger(__name__)

ALERTS_SECONDS, RETENTION_SECONDS, TOTALS_SECONDS = 60.0, 3600.0, 30.0
_DISCARD_SECONDS = 3600.0  # deleting rewrites the totals, so the replaced ones are left for a while


def apply_retention(database: Callable[[], Database], days: float | None) -> None:
    try:
        erased = expire(database(), days, wall_clock())
    except StoreError as error:
        if days is not None:
            logger.error("Retention was not applied, and is tried again in an hour. %s", error)
    else:
        if erased.conversations:
            logger.info("Retention erased conversations: %d, with events: %d.", *erased)


class AlertWatch:
    """Evaluates the alerts, and logs what has changed."""

    def __init__(self, evaluate: Callable[[], Evaluation]) -> None:
        self._evaluate = evaluate
        self._last = Evaluation([], [])

    def __call__(self) -> None:
        outcome = self._evaluate()
        for failure in outcome.failures:
            if failure not in self._last.failures:
                logger.error("%s", failure)
        if len(outcome.firing) != len(self._last.firing):
            logger.info("Alerts firing: %d.", len(outcome.firing))
        self._last = outcome


class TotalsKeeper:
    """Adds up the hours that have changed, once they have rested for a turn. Busy ones would be outdated at once."""

    def __init__(self, database: Callable[[], Database]) -> None:
        self._database = database
        self._checksums: dict[int, int] | None = None  # of the hours that were outdated at the last turn
        self._discarded_at = time.monotonic()
        self._failure = ""
        self._is_stopped = False

    def stop(self) -> None:
        """A first turn on a large store can take minutes."""
        self._is_stopped = True

    def __call__(self) -> None:
        try:
            self._take_turn(self._database())
        except StoreError as error:
            if str(error) != self._failure:
                logger.warning("Hourly totals were not updated, so pages may be slower. %s", error)
            self._failure = str(error)

    def _take_turn(self, database: Database) -> None:
        if isinstance(database, JournaledDatabase):  # whose commands would make the auditor forget what it knows
            database.flush()
            database = database.engine
        outdated, earlier = [hour for hour in select_hours(database) if not hour.revision], self._checksums
        self._checksums = {hour.start: hour.checksum for hour in outdated}
        for group in in_groups(
            [each for each in outdated if earlier is None or earlier.get(each.start) == each.checksum]
        ):
            if self._is_stopped:
                return
            add_up(database, group)
        if time.monotonic() - self._discarded_at > _DISCARD_SECONDS:
            discard_outdated(database)
            self._discarded_at = time.monotonic()
