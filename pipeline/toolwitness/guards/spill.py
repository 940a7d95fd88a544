"""Whole results, kept as files."""

import os
import re
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from toolwitness.folders import make_ignored_folder
from toolwitness.guards.reducers import rows_key

SPILL_OVER_CHARS = 1_000


def write_spill(folder: str | os.PathLike[str], call_id: str, text: str, value: Any) -> dict[str, Any]:
    """Returns the path, rows and bytes, or raises OSError. `value` is the text, parsed if it is JSON."""
    data, inside = text.encode(), Path(folder).absolute()
    # The model chooses the call id and may use it again, so the digest is what tells files apart.
    name = f"result-{re.sub(r'[^A-Za-z0-9_-]', '_', str(call_id)[:40])}-{sha256(data).hexdigest()[:16]}"
    path = inside / f"{name}.{'txt' if isinstance(value, str) else 'json'}"
    make_ignored_folder(inside)
    # Renamed into place, so that no reader sees half a file and a link at that name is not followed.
    with TemporaryDirectory(dir=inside, prefix=".") as scratch:
        draft = Path(scratch, name)
        draft.touch(mode=0o600)
        draft.write_bytes(data)
        draft.replace(path)
    return {"path": str(path), "rows": _rows(text, value), "bytes": len(data)}


def _rows(text: str, value: Any) -> int:
    if key := rows_key(value):
        return len(value[key])
    return len(value) if isinstance(value, list) else text.count("\n") + (not text.endswith("\n"))
