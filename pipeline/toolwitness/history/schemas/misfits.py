"""Whether a reply's arguments fit their tools' JSON Schemas.

A schema comes from the audited traffic, so all the calls of a reply share one allowance of counted work. Nothing that
is paid for is remembered from one reply to the next.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from toolwitness.dialects.shape import format_path
from toolwitness.events.values import canonical, excerpt
from toolwitness.history.schemas.steps import Steps, UndecidedError

LEAST_STEPS, STEPS_PER_BYTE, MOST_STEPS = 50_000, 30, 1_500_000

_SAYS_NOTHING = ("type", "title", "description", "$schema")


class Misfit(NamedTuple):
    """How a reply's call does not fit the tools that its request offered."""

    reason: str
    detail: str  # follows the words "The call"


def schema_misfits(calls: Sequence[tuple[str, dict[str, Any]]], schemas: Mapping[str, Any]) -> Iterator[Misfit | None]:
    """For each tool's name and arguments: how they break the schema, why that is unknown, or None if they fit."""
    texts = {tool: canonical(schemas[tool]) for tool in dict(calls) if _constrains(schemas[tool])}
    if not texts:
        yield from [None] * len(calls)
        return
    # Imported on first use, since it would add a third to the time that `check` takes to start.
    from toolwitness.history.schemas.validation import Validation

    size = sum(map(len, texts.values())) + sum(len(canonical(arguments)) for _, arguments in calls)
    left = min(LEAST_STEPS + STEPS_PER_BYTE * size, MOST_STEPS)
    validation = Validation(steps := Steps(0))
    for number, (tool, arguments) in enumerate(calls, 1):
        # Half is kept back, so that one costly call leaves the others decided.
        steps.left = share = left if number == len(calls) else left // 2
        try:
            error = validation.first_error(arguments, schemas[tool], texts[tool]) if tool in texts else None
        except UndecidedError as why:
            yield not_checked(str(why))
        else:
            yield None if error is None else _mismatch(format_path(tuple(error.absolute_path)), error.message)
        left -= share - max(steps.left, 0)


def not_checked(why: str) -> Misfit:
    return Misfit("schema_not_checked", f"was not checked against its tool's schema, because {why}")


def _mismatch(place: str, message: str) -> Misfit:
    at = f"at {excerpt(place, 100)}, " if place else ""
    return Misfit("schema_mismatch", f"breaks its tool's schema: {at}{excerpt(message, 300)}")


def _constrains(schema: Any) -> bool:
    if not isinstance(schema, dict):
        return bool(schema)
    return any(key not in _SAYS_NOTHING and (value or value is False) for key, value in schema.items())
