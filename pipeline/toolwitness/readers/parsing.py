"""From an original to its JSON value, or to the cause of failure and whatever can still be read."""

import json
import re
from contextlib import suppress
from typing import Any, NamedTuple

from pydantic_core import from_json

from toolwitness.events.bounds import MAX_PARTS, has_too_many_parts, is_deeper_than
from toolwitness.events.record import MAX_DEPTH
from toolwitness.events.values import TooDeepError, loads

_TOO_DEEP = f"nested deeper than the limit of {MAX_DEPTH} levels"
_TOO_MANY = f"made of more than the limit of {MAX_PARTS:,} objects and arrays"
_LARGEST_EXACT = 2**63
_NAME_FIELD = re.compile(r"(?i)(id|conversation|agent|thread|round|retry.?of|draft|citation|subject|key)\s*$")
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
    if type(value) is dict:
        types = list(map(type, value.values()))
        if types.count(float) > (type(value.get("time")) is float):
            _restore_long_names(value, original)
        if _CONTAINERS.isdisjoint(types):
            return value
    # Counting brackets is far cheaper than walking the value, and settles it for nearly every other event.
    if original.count(b"{") + original.count(b"[") > MAX_DEPTH and is_deeper_than(value, MAX_DEPTH):
        return Unparsed(_TOO_DEEP, value)
    return value


def _restore_long_names(fields: dict[str, Any], original: bytes) -> None:
    """An integer of over 64 bits is parsed as a float, which would give two different ids the same value."""
    rounded = [key for key, value in fields.items() if type(value) is float and abs(value) >= _LARGEST_EXACT]
    if names := [key for key in rounded if _NAME_FIELD.search(key)]:
        with suppress(ValueError, RecursionError):
            exact = json.loads(original, parse_int=str)
            fields.update((key, exact[key]) for key in names if isinstance(exact.get(key), str))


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
