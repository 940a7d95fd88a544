"""Reading fields of recorded JSON, in which any value may have any type."""

from typing import Any, TypeAlias

from toolwitness.dialects.shape import Role
from toolwitness.events.bounds import too_many_parts_in
from toolwitness.events.values import as_text, loads

Json: TypeAlias = dict[str, Any]

_ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "human": "user",
    "assistant": "assistant",
    "model": "assistant",
    "ai": "assistant",
    "tool": "tool",
    "function": "tool",
}


def mapping(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def sequence(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def objects(value: Any) -> list[tuple[int, Json]]:
    """The objects in a list, each with its index."""
    return [(n, item) for n, item in enumerate(value) if isinstance(item, dict)] if isinstance(value, list) else []


def without_nulls(**fields: Any) -> Json:
    return {name: value for name, value in fields.items() if value is not None}


def first_tool(request: Json) -> Json:
    return next((tool for tool in sequence(request.get("tools")) if isinstance(tool, dict)), {})


def word(value: Any) -> str:
    return value if isinstance(value, str) else ""


def identifier(value: Any) -> str | None:
    """Read an id or a name. An integer becomes its digits, and an empty string counts as absent."""
    if isinstance(value, str):
        return str(value) or None  # a plain str, even for a subclass
    return str(value) if type(value) is int else None


def call_id_of(block: Json) -> str | None:
    """For a block in an export's own spelling."""
    return next(
        filter(None, (identifier(block.get(key)) for key in ("tool_call_id", "toolCallId", "id", "call_id"))), None
    )


def known_role(value: Any) -> Role | None:
    return _ROLES.get(value) or _ROLES.get(value.lower()) if isinstance(value, str) else None


def role_of(message: Json) -> Role:
    return known_role(message.get("role")) or "user"


def token_sum(usage: Any, *keys: str) -> int | None:
    """Add up the token counts under `keys`. A sum of zero gives None, because servers that do not count report 0."""
    counts = [mapping(usage).get(key) for key in keys]
    return sum(count for count in counts if type(count) is int and 0 < count < 2**50) or None


def compact(value: Any) -> str | None:
    """Return the value as text, or None if it is nested too deeply to be written."""
    try:
        return as_text(value)
    except TypeError:
        return None


def decoded(value: Any) -> Any:
    """Parse the value if it is the JSON text of an object or a list. Return anything else unchanged."""
    if not isinstance(value, str):
        return value
    text = value.removeprefix("\ufeff").lstrip()
    if not text.startswith(("{", "[")) or too_many_parts_in(text):
        return value
    try:
        parsed = loads(text)
    except ValueError:
        return value
    # The limit on an event's depth does not see inside strings, so leave unparsed what is too deep to write back.
    return value if text.count("[") + text.count("{") > 200 and compact(parsed) is None else parsed
