"""The folders that we make. Git leaves them out, since they hold what agents saw."""

import os
from contextlib import suppress
from pathlib import Path

GITIGNORE = ".gitignore"


def state_folder() -> Path:
    """Where this user's processes keep what belongs in no store."""
    home = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")  # noqa: PTH111 (never raises)
    return Path(home, "toolwitness")


def make_ignored_folder(path: Path, mode: int = 0o777, *, ours: bool = False) -> None:
    """Make the folder if it is missing, with a .gitignore that covers everything in it.

    One that exists already may hold the user's own files, so it gets none unless it is `ours` alone.
    """
    try:
        path.mkdir(mode, parents=True)
    except FileExistsError:
        if not path.is_dir():
            raise
        if not ours:
            return
    file = path / GITIGNORE
    with suppress(OSError):  # a full disk must not keep a store from opening
        if not file.exists() or not file.stat().st_size:
            file.write_text("# Made by toolwitness.\n*\n")
