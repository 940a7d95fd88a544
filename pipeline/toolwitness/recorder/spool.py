"""Keeps events on disk while their destination is down. Any process with the same destination may deliver them."""

import os
import time
from collections.abc import Sequence
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from toolwitness.folders import make_ignored_folder

_GRACE_BYTES = 1024 * 1024  # extra room beyond the limit, for the reports of lost events


class Spool:
    def __init__(self, folder: str | os.PathLike[str] | None, address: str, limit: int) -> None:
        state = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")  # noqa: PTH111 (never raises)
        root = Path(state, "toolwitness", "spool") if folder is None else Path(folder)
        self._folder = root.absolute() / sha256(os.fsencode(address)).hexdigest()[:16]
        self._limit = limit

    def add(self, lines: Sequence[bytes], *, reports: bool = False) -> bool:
        """Write the lines to a new file. Return False if the spool is full, or cannot be written."""
        data, name = b"\n".join(lines), f"{time.time_ns():020d}-{os.urandom(8).hex()}"
        partial = self._folder / f"{name}.partial"
        try:
            make_ignored_folder(self._folder, 0o700, ours=True)
            if self._size() + len(data) > self._limit + reports * _GRACE_BYTES:
                return False
            partial.write_bytes(data)
            partial.rename(self._folder / f"{name}.jsonl")
        except OSError:
            with suppress(OSError):
                partial.unlink()
            return False
        return True

    def files(self) -> list[Path]:
        """Oldest first."""
        try:
            return sorted(file for file in self._folder.iterdir() if file.suffix == ".jsonl")
        except OSError:
            return []

    def _size(self) -> int:
        size = 0
        for file in self._folder.iterdir():
            with suppress(FileNotFoundError):  # another process has just delivered it
                size += file.stat().st_size
        return size
