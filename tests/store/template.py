"""New embedded stores as copies of one that was migrated once, which takes a quarter of the time."""

import atexit
import shutil
import subprocess
import sys
from contextlib import contextmanager
from functools import cache
from tempfile import mkdtemp
from unittest.mock import patch

_CREATE = "import sys; from toolwitness.store import open_store\nwith open_store(sys.argv[1], create=True): pass"


@cache
def _template():
    atexit.register(shutil.rmtree, folder := mkdtemp(prefix="toolwitness-template-"))
    subprocess.run([sys.executable, "-c", _CREATE, folder], check=True)  # apart, since a process has one engine
    return folder


@contextmanager
def from_template():
    """Within this, a folder that this process founds as a store has all its tables at once."""
    from toolwitness.store.engine.locations import Folder

    found = Folder._found

    def copy(folder, *, create):
        found(folder, create=create)
        shutil.copytree(_template(), folder._path, symlinks=True, dirs_exist_ok=True)

    with patch.object(Folder, "_found", copy):
        yield
