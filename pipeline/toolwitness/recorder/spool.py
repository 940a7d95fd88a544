"""Keeps events on disk while their destination is slow or down. Any process with that destination may deliver them.

A file appears whole and never changes, so processes need no lock. At worst, two deliver the same file.
"""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from toolwitness.folders import make_ignored_folder, state_folder

SPOOL_BYTES = 256 * 1024 * 1024
_GRACE_BYTES = 1024 * 1024  # extra room beyond the limit, for the reports of lost events
_SMALL_BYTES = 64 * 1024
_DRAFT_SECONDS = 3600  # after which its writer must have been killed


class SpoolKey(NamedTuple):
    where: str
    token: str = ""  # which may choose a project there


class Spool:
    def __init__(self, folder: str | os.PathLike[str] | None, address: SpoolKey, limit: int) -> None:
        root = state_folder() / "spool" if folder is None else Path(folder)
        self._folder = root.absolute() / sha256(os.fsencode(address.where)).hexdigest()[:16]
        self._mark = sha256(os.fsencode(f"spool {address.token}")).hexdigest()[:8]
        self._limit = limit
        self._bytes = 0  # as last measured, and what this process has added since
        self._small: tuple[Path, bytes] | None = None

    def add(self, lines: Sequence[bytes], *, reports: bool = False, merge: bool = False) -> Path | None:
        """Write the lines to a new file. Return None if the spool is full, or cannot be written.

        With `merge`, the file takes the place of a small one that was just written so, or a trickle of events would
        make files without end.
        """
        data, limit = b"\n".join(lines), self._limit + reports * _GRACE_BYTES
        if self._bytes + len(data) > limit and self.measure() + len(data) > limit:
            return None
        small, self._small = self._small, None
        earlier = small if merge and small and os.path.lexists(small[0]) else None
        content = earlier[1] + b"\n" + data if earlier else data
        file = self._folder / f"{time.time_ns():020d}-{os.urandom(8).hex()}-{self._mark}.jsonl"
        draft = file.with_suffix(".partial")
        try:
            make_ignored_folder(self._folder, 0o700, ours=True)
            with open(draft, "wb", opener=partial(os.open, mode=0o600)) as opened:
                opened.write(content)
            draft.rename(file)
        except OSError:
            remove(draft)
            return None
        if earlier:
            remove(earlier[0])
        self._bytes += len(data)
        self._small = (file, content) if merge and len(content) < _SMALL_BYTES else None
        return file

    def files(self) -> list[Path]:
        """Oldest first. None of them will be merged into another."""
        self.seal()
        return sorted(file for file in self._listing() if file.suffix == ".jsonl")

    def is_own(self, file: Path) -> bool:
        """False if it was spooled with another token."""
        return file.stem.endswith(f"-{self._mark}")

    def seal(self) -> None:
        """Merge nothing into the files that there are."""
        self._small = None

    def measure(self) -> int:
        """Count the bytes afresh, since other processes add and deliver too. It removes abandoned drafts."""
        size = 0
        for file in self._listing():
            with suppress(OSError):  # another process has just delivered it
                status = file.stat()
                if file.suffix == ".partial" and time.time() - status.st_mtime > _DRAFT_SECONDS:
                    file.unlink()
                else:
                    size += status.st_size
        self._bytes = size
        return size

    def _listing(self) -> list[Path]:
        try:
            return list(self._folder.iterdir())
        except OSError:
            return []


def in_batches(files: Sequence[Path], size: int) -> Iterator[dict[Path, list[bytes]]]:
    """Yield the files' lines, for as many files together as fit in `size` bytes."""
    batch: dict[Path, list[bytes]] = {}
    taken = 0
    for file in files:
        try:
            data = file.read_bytes()
        except OSError:  # another process has delivered it
            continue
        if batch and taken + len(data) > size:
            yield batch
            batch, taken = {}, 0
        batch[file] = data.splitlines()
        taken += len(data)
    if batch:
        yield batch


def remove(*files: Path) -> None:
    for file in files:
        with suppress(OSError):
            file.unlink()
