"""The files that commands write. They hold what agents saw, so they are as private as the store."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO


def is_stream(path: Path) -> bool:
    """A pipe or a device, which is written to and never replaced."""
    return path.exists() and not (path.is_file() or path.is_dir())


def save(chunks: Iterable[bytes], path: Path) -> None:
    with path.open("wb") if is_stream(path) else whole_file(path) as file:
        file.writelines(chunks)


@contextmanager
def whole_file(path: Path) -> Iterator[BinaryIO]:
    """It gets its name only once all of it is on disk, so a failure leaves an earlier file as it was."""
    target = Path(os.path.realpath(path))
    with TemporaryDirectory(prefix=".toolwitness-draft-", dir=target.parent) as folder:
        draft = Path(folder, "draft")
        draft.touch(0o600)
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    parent = os.open(target.parent, os.O_RDONLY)
    try:
        os.fsync(parent)
    finally:
        os.close(parent)
