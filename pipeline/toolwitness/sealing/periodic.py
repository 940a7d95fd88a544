"""Sealing inside `serve` and `worker`, on a thread of its own, so that intake goes on meanwhile."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from toolwitness.logs import started
from toolwitness.sealing.destinations import hand_over, latest_in
from toolwitness.sealing.errors import SealError
from toolwitness.sealing.notes import SignedCheckpoint, SigningKey
from toolwitness.sealing.sealer import Sealer
from toolwitness.store.engine.database import Database
from toolwitness.store.errors import StoreError

logger = logging.getLogger(__name__)

EVERY_SECONDS = 60.0
_FINISH_SECONDS = 10  # the next start finishes a seal that takes longer


class PeriodicSealer:
    def __init__(self, key_file: str, destination: str | None, seconds: float = EVERY_SECONDS) -> None:
        """Raises SealError for a key that cannot be used."""
        self._sealer = Sealer(SigningKey.read(Path(key_file).expanduser()), latest_in(destination))
        self._destination = destination
        self._seconds = seconds
        self._handed_over: SignedCheckpoint | None = None
        self._stopping = threading.Event()

    @contextmanager
    def running(self, database: Callable[[], Database]) -> Iterator[None]:
        """Seals at the start, at each interval, and once more at the end."""
        thread = started("sealing", lambda: self._loop(database))
        try:
            yield
        finally:
            self._stopping.set()
            thread.join(_FINISH_SECONDS)

    def _loop(self, database: Callable[[], Database]) -> None:
        self._seal(database)
        while not self._stopping.wait(self._seconds):
            self._seal(database)
        self._seal(database)

    def _seal(self, database: Callable[[], Database]) -> None:
        try:
            if (checkpoint := self._sealer.seal(database())) == self._handed_over:
                return
            if self._destination:
                hand_over(checkpoint, self._destination)
            else:
                logger.warning("Set `checkpoints` to a folder or URL, to keep this checkpoint: %s", checkpoint.note)
            self._handed_over = checkpoint
        except (SealError, StoreError) as error:
            logger.error("Sealing failed, and is tried again in a minute. %s", error)
        except Exception:
            logger.exception("A bug in toolwitness stopped this seal.")
