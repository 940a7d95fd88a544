"""From an original to its JSON value, or to the cause of failure and whatever can still be read."""

import json
import re
from typing import Any, NamedTuple

from pydantic_core import from_json

from toolwitness.events.bounds import MAX_PARTS, has_too_many_parts
from toolwitness.events.record import MAX_DEPTH
from toolwitness.events.values import TooDeepError, loads

_TOO_DEEP = f"nested deeper than the limit of {MAX_DEPTH} levels"
_TOO_MANY = f"made of more than the limit of {MAX_PARTS:,} objects and arrays"
_CONTAINERS = frozenset({dict, list})
_SHALLOW_START = re.compile(rb"(?:[^\[{]*[\[{]){1,100}")


class Unparsed(NamedTuple):
    cause: str
    salvage: Any  # as much of the value as could be read, to file it by

    @property
    def too_deep(self) -> bool:
        return self.cause == _TOO_DEEP

    @property
    def too_many(self) -> bool:
        return self.cause == _TOO_MANY

    @property
    def past_limit(self) -> bool:
        """It may well be whole."""
        return self.too_deep or self.too_many


def parse(original: bytes) -> Any:
    """The value, or an Unparsed."""
    if len(original) > MAX_PARTS and has_too_many_parts(original):
        return Unparsed(_TOO_MANY, _salvage(original, ValueError()))
    try:
        value = loads(original)
    except ValueError as error:
        return Unparsed(_cause(error), _salvage(original, error))
    if type(value) is dict and _CONTAINERS.isdisjoint(map(type, value.values())):
        return value
    # Counting brackets is far cheaper than walking the value, and settles it for nearly every other event.
    if original.count(b"{") + original.count(b"[") > MAX_DEPTH and _is_too_deep(value):
        return Unparsed(_TOO_DEEP, value)
    return value


def _is_too_deep(value: Any) -> bool:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(MAX_DEPTH):
        level = [
            child
            for parent in level
            for child in (parent.values() if type(parent) is dict else parent)
            if type(child) is dict or type(child) is list
        ]
        if not level:
            return False
    return True


def _cause(error: ValueError) -> str:
    if isinstance(error, TooDeepError):
        return _TOO_DEEP
    if isinstance(error, UnicodeDecodeError):
        return f"not UTF-8: byte {error.start + 1} is 0x{error.object[error.start]:02x}; save the file as UTF-8"
    if not isinstance(error, json.JSONDecodeError):
        return f"not JSON: {error}"
    if "\0" in error.doc[:4]:
        return "not UTF-8: it holds zero bytes, as UTF-16 and binary files do; save the file as UTF-8"
    if error.pos >= len(error.doc.rstrip()) or error.msg.startswith("Unterminated"):
        return "not complete JSON: it ends too early, as if cut off"
    place = f"its line {error.lineno}, column {error.colno}" if "\n" in error.doc else f"column {error.colno}"
    return f"not JSON: {error.msg[0].lower()}{error.msg[1:].removesuffix(' at')} at {place}"


def _salvage(original: bytes, error: ValueError) -> Any:
    if not original.lstrip().startswith(b"{"):
        return None
    if isinstance(error, UnicodeDecodeError):
        parsed = parse(original.decode(errors="replace").encode())
        return parsed.salvage if type(parsed) is Unparsed else parsed
    if isinstance(error, json.JSONDecodeError):
        head = error.doc[: error.pos].encode(errors="replace")
    else:
        head = start[0] if (start := _SHALLOW_START.match(original)) else b""
    try:
        # A number at the very end may have lost digits, and would then be a wrong id or time.
        return from_json(head.rstrip(b"0123456789."), allow_partial=True)
    except ValueError:
        return None
