"""The working copy of a history between two steps of a repair, with the changes that the current step plans."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

from toolwitness.dialects.fields import Json, mapping
from toolwitness.dialects.shape import Path, format_path
from toolwitness.history.reading.exchange import Exchange
from toolwitness.history.rules.matching import CallMatch, Matching
from toolwitness.history.rules.pairing import Pair, pair_history
from toolwitness.history.rules.violations import Violation, find_violations
from toolwitness.repair.edits import Action, Edit
from toolwitness.repair.patches import Plan, value_at

# The keys under which a dialect or a spelling nests the fields of a call or a result.
_WRAPPERS = (
    *("data", "kwargs", "value", "function", "toolUse", "toolResult", "toolInvocation"),
    *("functionCall", "function_call", "functionResponse", "function_response"),
)


class Draft:
    """A history under repair. `document` is its request, with the messages as a list under `key`."""

    def __init__(self, key: str, document: Json, exchange: Exchange, origin: Callable[[Path], Path]) -> None:
        assert exchange.history is not None
        self.key, self.document = key, document
        self.messages: list[Any] = document[key]
        self.exchange, self.history, self.dialect = exchange, exchange.history, exchange.history.dialect
        self.origin = origin
        self.declined: dict[Path, str] = {}  # why the fault at each path was not repaired
        self.start_over()

    def start_over(self) -> None:
        self.plan = Plan(self.document)
        self.edits: list[Edit] = []
        self._shrunk: set[Path] = set()

    @cached_property
    def matching(self) -> Matching:
        return Matching(self.history.turns, self.dialect, has_gaps=self.history.has_gaps)

    @cached_property
    def pairs(self) -> list[Pair]:
        return pair_history(self.exchange)

    @cached_property
    def violations(self) -> list[Violation]:
        return find_violations(self.exchange)

    def faulty(self, *reasons: str) -> list[tuple[Pair, CallMatch]]:
        found = [n for n, pair in enumerate(self.pairs) if any(fault.reason in reasons for fault in pair.faults)]
        return [(self.pairs[n], self.matching.matches[n]) for n in found]

    def at(self, path: Path) -> Any:
        return value_at(self.document, path)

    def fields(self, path: Path) -> tuple[Path, Json]:
        """The object that holds the id and the payload of the call or result at `path`."""
        fields = mapping(self.at(path))
        for key in _WRAPPERS:
            if mapping(fields.get(key)):
                path, fields = (*path, key), fields[key]
        return path, fields

    def message_at(self, path: Path) -> Json:
        """The message that holds the part at `path`."""
        return mapping(self.at(path[:2]))

    def note(
        self, action: Action, path: Path, detail: str, call_id: str | None = None, before: Any = None, after: Any = None
    ) -> None:
        self.edits.append(Edit(action, format_path(self.origin(path)), detail, call_id, before, after))

    def remove_part(self, path: Path) -> None:
        """Remove a part, and its message too if nothing else is left of it."""
        self.plan.remove(path)
        if len(path) > 2:
            self._shrunk.add(path[:-1] if isinstance(path[-1], int) else path)

    def remove_emptied(self) -> None:
        """Remove the messages and lists that the plan has emptied, because providers refuse them."""
        turns = {turn.path: turn for turn in self.history.turns} if self._shrunk else {}
        emptied = {path for path in self._shrunk if not isinstance(self.at(path), list) or self.plan.empties(path)}
        for path in sorted(emptied):
            parts = turns[path[:2]].parts
            if all(part.path in emptied or part.path[:-1] in emptied for part in parts):
                self.plan.remove(path[:2])
            elif not self.dialect.keeps_empty_lists:
                self.plan.remove(path)
