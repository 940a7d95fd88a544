"""Ways to keep part of a value: by the tool's own reducer, by shape, or by the length of each value."""

from collections import deque
from collections.abc import Callable, Iterator
from itertools import islice
from math import isfinite, sqrt
from typing import Any, Literal, NamedTuple, TypeAlias

Level: TypeAlias = Literal["preview", "skeleton"]
Reducer: TypeAlias = Callable[[Any, Level], Any]
"""Gets its own copy of a result, parsed if it is JSON, and returns what to keep, or None for an unknown shape."""

_PREVIEW_ROWS = 80
_ROW_KEYS = ("rows", "data", "results", "records")
_DEEPEST_PREVIEW = 64
_SHORT_VALUE = 200
_SHORT_VALUES_KEPT = 40
_VALUES_SEARCHED = 2_000


class ReductionLimits(NamedTuple):
    level: Level
    items: int  # of a list
    keys: int  # of an object
    chars: int  # of a string
    depth: int
    total: int  # roughly the characters in all, since the other limits multiply


SHAPES = (
    ReductionLimits("preview", 50, 200, 8_000, 12, 32_000),
    ReductionLimits("preview", 20, 100, 2_000, 10, 8_000),
    ReductionLimits("preview", 5, 40, 400, 8, 2_000),
    ReductionLimits("skeleton", 1, 20, 60, 5, 600),
)


def sql_rows(result: Any, level: Level) -> Any:
    """Keeps 80 rows in a preview and one in a skeleton, and says how many were left out.

    It takes a list of rows, or an object with one under `rows`, `data`, `results` or `records`. The object's other
    fields, such as the source's own truncation flag, stay as they are.
    """
    table = {"rows": result} if isinstance(result, list) else result
    if (key := rows_key(table)) is None:
        return None
    rows = table[key]
    kept = rows[: _PREVIEW_ROWS if level == "preview" else 1]
    return {**table, key: kept, "rows_shown": len(kept), "rows_left_out": len(rows) - len(kept)}


def rows_key(value: Any) -> str | None:
    if not isinstance(value, dict):
        return None
    return next((key for key in _ROW_KEYS if isinstance(value.get(key), list)), None)


def by_shape(value: Any, limits: ReductionLimits) -> Any:
    """The start of each list, object and string, with a note at each cut."""
    left = limits.total

    def cut(node: Any, depth: int) -> Any:
        nonlocal left
        left -= 4
        if isinstance(node, list):
            items = [cut(item, depth + 1) for item in while_room(iter(node), limits.items, depth)]
            return items if len(items) == len(node) else [*items, {"…": {"total": len(node), "kept": len(items)}}]
        if isinstance(node, dict):
            fields = {}
            for key in while_room(iter(node), limits.keys, depth):
                name = _start_of(key, _SHORT_VALUE)
                left -= len(name)
                fields[name] = cut(node[key], depth + 1)
            if len(fields) < len(node):
                fields["…"] = {"total_keys": len(node), "kept": len(fields)}
            return fields
        kept = _start_of(node, limits.chars) if isinstance(node, str) else _finite(node)
        left -= len(str(kept))
        return kept

    def while_room(entries: Iterator[Any], most: int, depth: int) -> Iterator[Any]:
        for entry in islice(entries, most if depth < limits.depth else 0):
            # A long list must not crowd out the top-level fields after it, where totals and flags stand.
            if left <= 0 and not (depth == 0 and isinstance(value, dict)):
                return
            yield entry

    return cut(value, 0)


def widest_limits(room: int, fits: Callable[[ReductionLimits], bool]) -> ReductionLimits | None:
    """Search for the widest preview that `fits` in `room` bytes, to within a hundredth.

    Lists, objects and strings widen together, so that one long field does not crowd out the others.
    """
    widest, low, high = None, 1.0, float(room)
    while high > low * 1.01:
        scale = sqrt(low * high)
        # `total` only bounds the work here: a preview that reaches it is too large anyway.
        chars, keys = min(int(100 * scale), room), 40 + int(4 * scale)
        limits = ReductionLimits("preview", int(scale), keys, chars, _DEEPEST_PREVIEW, 3 * room)
        if fits(limits):
            widest, low = limits, scale
        else:
            high = scale
    return widest


def short_values(value: Any) -> dict[str, Any]:
    """The values of up to 200 characters by their paths, those nearest the top first."""
    kept: dict[str, Any] = {}
    waiting, room = deque([("$", value)]), _VALUES_SEARCHED
    while waiting and len(kept) < _SHORT_VALUES_KEPT:
        path, node = waiting.popleft()
        if len(path) > _SHORT_VALUE:
            continue
        if isinstance(node, dict):
            waiting.extend((f"{path}.{key}", item) for key, item in islice(node.items(), room))
        elif isinstance(node, list):
            waiting.extend((f"{path}[{index}]", item) for index, item in enumerate(node[:room]))
        else:
            if len(str(node)) <= _SHORT_VALUE:
                kept[path] = _finite(node)
            continue
        room = max(0, room - len(node))
    return kept


def _start_of(text: str, chars: int) -> str:
    if len(text) <= chars:
        return text
    return min(text, f"{text[:chars]}… [cut from {len(text)} characters]", key=len)


def _finite(scalar: Any) -> Any:
    return str(scalar) if isinstance(scalar, float) and not isfinite(scalar) else scalar
