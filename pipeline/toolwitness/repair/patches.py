"""Collects changes to a JSON document by their original paths, and writes them as a JSON Patch (RFC 6902)."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from copy import copy, deepcopy
from dataclasses import dataclass
from typing import Any, TypeAlias

from toolwitness.dialects.shape import Path

Operation: TypeAlias = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Copied:
    """Stands for the value at a path, so that a patch does not hold a moved result a second time."""

    path: Path


def value_at(document: Any, path: Path) -> Any:
    for step in path:
        document = document[step]
    return document


def pointer(path: Path) -> str:
    return "".join("/" + str(step).replace("~", "~0").replace("/", "~1") for step in path)


def apply_patch(document: Any, patch: Iterable[Operation]) -> Any:
    """A patched copy, which shares with `document` whatever the patch does not reach."""
    root = [document]
    own: dict[int, Any] = {}  # the containers copied so far

    def reach(target: str) -> tuple[Any, str | int]:
        holder: Any = root
        key: str | int = 0
        for step in target.split("/")[1:]:
            if id(holder[key]) not in own:
                holder[key] = copy(holder[key])
                own[id(holder[key])] = holder[key]
            holder = holder[key]
            key = int(step) if isinstance(holder, list) else step.replace("~1", "/").replace("~0", "~")
        return holder, key

    for operation in patch:
        value = operation.get("value")
        if operation["op"] == "copy":
            holder, key = reach(operation["from"])
            value = deepcopy(holder[key])
        holder, key = reach(operation["path"])
        if operation["op"] == "remove":
            del holder[key]
        elif operation["op"] != "replace" and isinstance(holder, list):
            holder.insert(int(key), value)
        else:
            holder[key] = value
    return root[0]


class Plan:
    """Pending changes. Every path refers to the unchanged document, so one change never shifts another's position."""

    def __init__(self, document: Any) -> None:
        self._document = document
        self._set: dict[Path, Any] = {}
        self._inserted: defaultdict[Path, dict[int, list[Any]]] = defaultdict(dict)  # by list and index
        self._removed: set[Path] = set()
        self._sources: dict[Path, list[Path]] = {}

    def set(self, path: Path, value: Any) -> None:
        self._set[path] = value

    def insert(self, path: Path, value: Any) -> None:
        """Insert a value before the item at `path`, and after any values that were inserted there earlier."""
        self._inserted[path[:-1]].setdefault(int(path[-1]), []).append(value)

    def remove(self, path: Path) -> None:
        self._removed.add(path)

    def empties(self, path: Path) -> bool:
        items = value_at(self._document, path)
        return path not in self._inserted and all((*path, n) in self._removed for n in range(len(items)))

    def patch(self) -> list[Operation]:
        done: dict[Path, list[int]] = {}  # the indexes at which each list has grown, in order

        def now(path: Path) -> Path:
            return tuple(
                step + bisect_right(done.get(path[:n], ()), step) if isinstance(step, int) else step
                for n, step in enumerate(path)
            )

        patch: list[Operation] = [
            {"op": "replace" if isinstance(path[-1], int) else "add", "path": pointer(path), "value": value}
            for path, value in self._set.items()
        ]
        for items, by_index in self._inserted.items():
            grown = done.setdefault(items, [])
            for index in sorted(by_index):
                for value in by_index[index]:
                    place = (*now(items), index + len(grown))
                    if isinstance(value, Copied):
                        patch.append({"op": "copy", "from": pointer(now(value.path)), "path": pointer(place)})
                    else:
                        patch.append({"op": "add", "path": pointer(place), "value": _without_copies(value)})
                    grown.append(index)
                    patch += (
                        {"op": "copy", "from": pointer(now(source)), "path": pointer((*place, *inside))}
                        for inside, source in _copies(value)
                    )
        for path in sorted(self._removed, reverse=True):
            if not any(path[:n] in self._removed for n in range(1, len(path))):
                patch.append({"op": "remove", "path": pointer(now(path))})
        return patch

    def earlier(self, path: Path) -> Path:
        """Map a path in the patched document back to the original. A new value maps to where it was inserted."""
        before: Path = ()
        for step in path:
            sources = self._sources_of(before) if isinstance(step, int) else []
            before = sources[step] if isinstance(step, int) and step < len(sources) else (*before, step)
        return before

    def _sources_of(self, path: Path) -> list[Path]:
        if path not in self._sources:
            try:
                length = len(value_at(self._document, path))
            except (LookupError, TypeError):
                return []  # inside something new
            sources = self._sources[path] = []
            for n in range(length + 1):
                added = self._inserted.get(path, {}).get(n, ())
                sources += (value.path if isinstance(value, Copied) else (*path, n) for value in added)
                if n < length and (*path, n) not in self._removed:
                    sources.append((*path, n))
        return self._sources[path]


def _copies(value: Any) -> Iterator[tuple[Path, Path]]:
    """Yield the target and source paths of each `Copied` value in a new message's content."""
    for key, items in value.items() if isinstance(value, dict) else ():
        if isinstance(items, list):
            yield from (((key, n), item.path) for n, item in enumerate(items) if isinstance(item, Copied))


def _without_copies(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    return {
        key: [item for item in items if not isinstance(item, Copied)] if isinstance(items, list) else items
        for key, items in value.items()
    }
