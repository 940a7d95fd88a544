"""The part of a history that a refusal points at, where no rule explains that refusal."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

from toolwitness.dialects.fields import identifier, mapping, word
from toolwitness.dialects.providers.pointers import Pointers, pointers_in
from toolwitness.dialects.requests import HISTORY_KEYS
from toolwitness.dialects.shape import Block, Call, Path, Result, format_path
from toolwitness.events.values import excerpt
from toolwitness.history.reading.exchange import Exchange, History
from toolwitness.history.rules.violations import Violation, part_digest

# The checks whose blocks explain each kind of refusal that can point into a history.
_EXPLAINED_BY = {
    "refused_pairing": ("pairing", "history"),
    "refused_content": ("history", "arguments"),
    "refused_tools": ("tools", "history"),
    "refused_other": ("history",),
}


# Words that any refusal for one of these reasons has, whichever provider words it.
_WORDS_OF = {
    "empty_content": r"empty|blank|white.?space|text field",
    "missing_reasoning": r"reasoning",
    "reasoning_unpaired": r"reasoning|rs_",
    "invalid_media": r"image",
    "missing_tool_config": r"toolconfig",
    "invalid_text": r"surrogate|json|escape|utf|unicode",
    "invalid_tool_name": r"name",
    "too_many_cache_marks": r"cache",
    "invalid_field": r"type|expected|should be|must be|invalid value|valid (?:string|list)",
}


class NamedFault(NamedTuple):
    """A pairing fault that only the error's own words show."""

    reason: str
    call_ids: tuple[str, ...]  # certainly ids
    candidates: tuple[str, ...]  # ids, if the conversation has such calls
    path: Path | None
    detail: str


def blame(exchange: Exchange, blocks: Iterable[tuple[str, str]]) -> Violation | NamedFault | None:
    """`blocks` are those that the history has already, each as its check and reason."""
    answer, history = exchange.answer, exchange.history
    if answer is None or not answer.error or not may_point(exchange):
        return None
    if is_explained(exchange, blocks):
        return None
    pointers = pointers_in(answer.error)
    halves = [part for turn in (history.turns if history else ()) for part in turn.parts if not isinstance(part, Block)]
    path = _place(history, pointers, halves) if history else None
    if pointers.reason == "duplicate_call_id" and (repeated := _repeated(halves, path)):
        detail = f"The call at {format_path(repeated.path)} has the id of an earlier one, which this provider refused."
        return NamedFault(pointers.reason, (repeated.id or "",), (), repeated.path, detail)
    if pointers.reason and not (history and _is_whole(history) and (path or not pointers.listed)):
        return named_fault(answer.error)
    if history is None or path is None:
        return None
    message = history.messages[int(path[1])]
    kind = excerpt(_type_at(message, path[2:]), 100)
    detail = f"The provider's refusal points at {format_path(path)}: {excerpt(answer.error, 300)}"
    return Violation(("refused_part",), part_digest("refused", message, path[2:]), path, kind, detail)


def may_point(exchange: Exchange) -> bool:
    """Whether the request met a kind of refusal that can point into its history."""
    return exchange.answer is not None and exchange.answer.outcome in _EXPLAINED_BY


def is_explained(exchange: Exchange, blocks: Iterable[tuple[str, str]]) -> bool:
    """Whether one of these blocks, each a check and a reason, can be why the request was refused."""
    checks = _EXPLAINED_BY.get(exchange.answer.outcome, ()) if exchange.answer else ()
    reasons = {reason for check, reason in blocks if check in checks}
    return bool(reasons) and not _is_about_something_else(exchange, reasons)


def _is_about_something_else(exchange: Exchange, reasons: Collection[str]) -> bool:
    """Whether the refusal names a fault or a setting, and has no word for any of the history's blocking `reasons`."""
    answer = exchange.answer
    if answer is None or not answer.error or not all(reason in _WORDS_OF for reason in reasons):
        return False
    said = answer.error.lower()
    if any(re.search(_WORDS_OF[reason], said) for reason in reasons):
        return False
    settings = {key.lower() for key in mapping(exchange.body)} - {"model", *HISTORY_KEYS}
    return answer.outcome != "refused_other" or not settings.isdisjoint(re.findall(r"\w+", said))


def named_fault(error: str) -> NamedFault | None:
    """For an error, of a provider or a framework, about calls that the record does not show in a history."""
    pointers = pointers_in(error)
    if pointers.reason is None:
        return None
    return NamedFault(
        pointers.reason, pointers.listed, pointers.words, None, f"An error names it: {excerpt(error, 300)}"
    )


def _is_whole(history: History) -> bool:
    return not (history.partial or history.has_unknown_tools)


def _place(history: History, pointers: Pointers, halves: list[Call | Result]) -> Path | None:
    """By the first path that exists, else by the first id that the history has."""
    # The indexes of a framework's messages, or of a record with gaps, are not those that the provider saw.
    if not (history.has_gaps or history.dialect.is_framework):
        for key, index, *inside in pointers.paths:
            if key in ("", history.key) and int(index) < len(history.messages):
                return (history.key, index, *_existing(history.messages[int(index)], inside))
    if not pointers.words:
        return None
    places = {half.id: half.path for half in reversed(halves)}
    places |= {identifier(mapping(each).get("id")): (history.key, n) for n, each in enumerate(history.messages)}
    return next((places[each] for each in pointers.words if each in places), None)


def _existing(value: Any, steps: list[str | int]) -> list[str | int]:
    """As far as the steps lead to a block of the message. Errors go on into its fields, or name its type."""
    if len(steps) > 1 and isinstance(index := steps[1], int):
        blocks = mapping(value).get(str(steps[0]))
        if isinstance(blocks, list) and index < len(blocks):
            return steps[:2]
    return []


def _type_at(message: Any, inside: Path) -> str:
    part = mapping(message[inside[0]][inside[1]] if len(inside) == 2 and isinstance(inside[1], int) else message)
    return word(part.get("type")) or word(part.get("role")) or "part"


def _repeated(halves: list[Call | Result], path: Path | None) -> Call | None:
    """The call that the error points at, if its id recurs; else the first whose id does."""
    seen: Counter[str | None] = Counter()
    again = []
    for call in halves:
        if isinstance(call, Call) and call.id:
            again += [call] * bool(seen[call.id])
            seen[call.id] += 1
    return next((call for call in again if path and call.path[: len(path)] == path), again[0] if again else None)
