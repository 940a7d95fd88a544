"""A copy of the live alerts outside the store, so that an outage of the store is reported once, and later resolved."""

import fcntl
import logging
import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from hashlib import sha256
from pathlib import Path

import orjson

from toolwitness.folders import make_ignored_folder, state_folder
from toolwitness.store.engine.locations import Folder, locate
from toolwitness.store.writes.alerts import Episode

logger = logging.getLogger(__name__)


def standby_file(store: str) -> Path:
    """Return the path of the copy. It is the same for all of this user's processes that watch the store."""
    location = locate(store)
    name = location.socket.parent.resolve() if isinstance(location, Folder) else location.name
    return state_folder() / f"alerts-{sha256(os.fsencode(name)).hexdigest()[:16]}.json"


class Standby:
    """Holds the copy. With no file, or one that cannot be written, it is kept only in this process's memory."""

    def __init__(self, file: Path | None = None) -> None:
        self._file = file
        self.episodes: list[Episode] = []
        self.unsaved: set[str] = set()  # the ids of the episodes that are not yet saved in the store

    @contextmanager
    def turn(self) -> Iterator[bool]:
        """Lock the file and load it. Yields False if another process holds the lock."""
        with ExitStack() as cleanup:
            yield self._claim(cleanup)

    def keep(self, episodes: Iterable[Episode], unsaved: Collection[str]) -> None:
        self.episodes, self.unsaved = list(episodes), set(unsaved)
        if not self._file:
            return
        try:
            draft = self._file.with_suffix(".new")
            draft.write_bytes(orjson.dumps({"episodes": self.episodes, "unsaved": list(unsaved)}))
            draft.replace(self._file)
        except OSError as error:
            self._fall_back_to_memory(error)

    def _claim(self, cleanup: ExitStack) -> bool:
        if not self._file:
            return True
        try:
            make_ignored_folder(self._file.parent, 0o700, ours=True)
            lock = cleanup.enter_context(self._file.with_suffix(".lock").open("ab"))
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            kept = orjson.loads(self._file.read_bytes())
            self.episodes, self.unsaved = [Episode(**each) for each in kept["episodes"]], set(kept["unsaved"])
        except BlockingIOError:
            return False
        except FileNotFoundError:
            pass
        except OSError as error:
            self._fall_back_to_memory(error)
        except (ValueError, TypeError, KeyError):
            logger.warning("%s is damaged, and is written anew.", self._file)
        return True

    def _fall_back_to_memory(self, error: OSError) -> None:
        logger.warning(
            "%s cannot be kept (%s), so each new process reports a store's outage again. Set XDG_STATE_HOME to a "
            "folder that can be written.",
            self._file,
            error.strerror,
        )
        self._file = None
