"""The files that commands write. They hold what agents saw, so they are as private as the store."""

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO
from uuid import uuid4

from toolwitness.errors import UserError


def is_stream(path: Path) -> bool:
    """A pipe or a device, which is written to and never replaced."""
    return path.exists() and not (path.is_file() or path.is_dir())


@contextmanager
def writing(path: object, advice: str = "Name another file.") -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UserError(f"{path} cannot be written: {error.strerror}. {advice}") from error


def save(chunks: Iterable[bytes], path: Path) -> None:
    with writing(path), path.open("wb") if is_stream(path) else whole_file(path) as file:
        file.writelines(chunks)


@contextmanager
def whole_file(path: Path) -> Iterator[BinaryIO]:
    """It gets its name only once all of it is on disk, so a failure leaves an earlier file as it was."""
    target = Path(os.path.realpath(path))
    draft = f".toolwitness-draft-{uuid4().hex}"
    with ExitStack() as cleanup:
        folder = os.open(target.parent, os.O_RDONLY)
        cleanup.callback(os.close, folder)
        cleanup.callback(target.with_name(draft).unlink, missing_ok=True)
        unnamed = _open_unnamed(target.parent)
        number = unnamed or os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=folder)
        with os.fdopen(number, "wb") as file:
            yield file
            file.flush()
            os.fsync(number)
            if unnamed:
                os.link(f"/proc/self/fd/{unnamed}", draft, dst_dir_fd=folder)
        target.with_name(draft).replace(target)
        os.fsync(folder)


def _open_unnamed(folder: Path) -> int | None:
    """A file that vanishes if the process is killed. Only Linux has them, and not on every file system."""
    try:
        return os.open(folder, os.O_TMPFILE | os.O_WRONLY, 0o600)
    except (AttributeError, OSError):
        return None
