"""Encodes an event as one line of JSON, whatever objects an agent puts in it."""

import dataclasses
import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import orjson


def encode(value: Any) -> bytes:
    try:
        return orjson.dumps(value, default=_plain, option=orjson.OPT_NON_STR_KEYS | orjson.OPT_SERIALIZE_NUMPY)
    except TypeError:  # orjson refuses half a surrogate pair or a huge integer, but they must be recorded
        return json.dumps(value, default=_plain, separators=(",", ":")).encode()


def fields_of(line: bytes) -> dict[str, Any]:
    """Parse an encoded event. Return an empty dict if the line is damaged."""
    for loads in (orjson.loads, json.loads):  # the second reads whatever `encode` writes
        with suppress(ValueError, TypeError, RecursionError):
            return dict(loads(line))
    return {}


def _plain(value: Any) -> Any:
    if hasattr(value, "model_dump") and not isinstance(value, type):
        return value.model_dump()
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, set | frozenset | tuple):
        return list(value)
    if isinstance(value, bytes | bytearray):
        return value.decode(errors="backslashreplace")
    if isinstance(value, BaseException):
        return f"{type(value).__name__}: {value}"
    return str(value)
