"""Whether a call's arguments are whole."""

import json
from typing import Any

from toolwitness.dialects.fields import decoded
from toolwitness.dialects.shape import Call
from toolwitness.events.bounds import MAX_PARTS, too_many_parts_in
from toolwitness.events.record import MAX_DEPTH
from toolwitness.events.values import loads

# What a logger leaves in place of text that the model got whole.
_LOGGING_DAMAGE = ("litellm_truncated", "truncated by litellm", "redacted-by-litellm", "__REDACTED__")


def argument_fault(call: Call) -> str | None:
    """What is wrong with a call's arguments, as a phrase that follows "its arguments"."""
    value = call.arguments
    if call.free_text or isinstance(value, dict):
        return None
    if isinstance(value, str) and not call.parsed:
        if too_many_parts_in(value):
            return f"hold more than the limit of {MAX_PARTS:,} objects and arrays"
        try:
            value = loads(value, strict=True) if value.strip() else None
        except ValueError as error:
            return None if damaged_by_logger(call) else f"are not JSON ({_parse_error(error)})"
    if isinstance(value, dict) or (value is None and not call.null_input):
        return None
    return None if damaged_by_logger(call) else f"are {_json_type(value)}, not an object"


def damaged_by_logger(call: Call) -> bool:
    """A logger's mark stands where the arguments were, or in text that is no longer an object."""
    text = call.arguments
    if call.free_text or not isinstance(text, str) or not any(map(text.__contains__, _LOGGING_DAMAGE)):
        return False
    return not isinstance(decoded(text), dict)


def arguments_value(arguments: Any) -> Any:
    """Arguments as a value, so that one call is recognised whether it was reported as text or parsed."""
    if isinstance(arguments, str) and arguments.count("[") + arguments.count("{") <= MAX_DEPTH:
        try:
            arguments = loads(arguments) if arguments.strip() else None
        except ValueError:
            return arguments
    return {} if arguments is None else arguments


def _parse_error(error: ValueError) -> str:
    if not isinstance(error, json.JSONDecodeError):
        return str(error)
    end = len(error.doc.rstrip())
    if error.msg.startswith("Unterminated") or error.pos >= end:
        return f"unexpected end of data at character {end}"
    return f"{error.msg[0].lower()}{error.msg[1:].removesuffix(' at')} at character {error.pos + 1}"


def _json_type(value: Any) -> str:
    if value is None:
        return "null"
    return {list: "a list", str: "a string", bool: "a boolean"}.get(type(value), "a number")
