"""Converts a result's content to the text that the checks measure, and reduced text back to content."""

import json
import re
from contextlib import suppress
from typing import Any

from toolwitness.dialects import result_text
from toolwitness.dialects.fields import compact
from toolwitness.events.record import MAX_DEPTH, MAX_EVENT_BYTES
from toolwitness.events.values import loads
from toolwitness.recorder.encoding import encode

_SURROGATE = re.compile("[\ud800-\udfff]")
_ROUNDED = re.compile(r"e\+?\d\d+[,\]}]")
_WRITABLE_DEPTH = 255  # orjson's
_ROOM_FOR_ENVELOPE = 64 * 1024


def text_of(content: Any) -> str:
    """Return the content as text. Raise if it cannot be written as JSON, as for a list that holds itself."""
    if content is None or isinstance(content, str):
        return _well_formed(content or "")
    written = encode(content)
    value = loads(written)
    text = result_text(value)
    if text is None:
        return written.decode()
    # `loads` rounds integers beyond 64 bits, and an id must reach the model as it was.
    if _ROUNDED.search(text) and text == compact(value):
        with suppress(ValueError):
            return as_json(json.loads(written))
    return text


def value_of(text: str) -> Any:
    """The object or list that the text holds, or else the text."""
    with suppress(ValueError, RecursionError):
        if isinstance(value := json.loads(text.removeprefix("\ufeff")), dict | list):
            return value
    return text


def as_json(value: Any) -> str:
    return _well_formed(json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":")))


def with_media(text: str, original: Any) -> Any:
    """Return the text with the original's media blocks, if it has any. Media is not counted, so it is never cut."""
    blocks = [block for block in original if isinstance(block, dict)] if isinstance(original, list | tuple) else []
    media = [block for block in blocks if "text" not in block and _has_no_text(block)]
    if not media:
        return text
    first = next((block for block in blocks if isinstance(block.get("text"), str)), {"type": "text"})
    if "type" not in first:
        return [{"text": text}, *media]
    return [{"type": "input_text" if first["type"] == "input_text" else "text", "text": text}, *media]


def recordable(content: Any, text: str) -> Any:
    """Return the content if an event can hold it, else its text, or None if that is too large as well."""
    nested = content
    for _ in range(_WRITABLE_DEPTH - MAX_DEPTH + 2):
        nested = [nested]
    for form in (text,) if content is None or compact(nested) is None else (content, text):
        if len(encode(form)) <= MAX_EVENT_BYTES - _ROOM_FOR_ENVELOPE:
            return form
    return None


def _has_no_text(block: dict[str, Any]) -> bool:
    try:
        return result_text(block) == ""
    except RecursionError:
        return False


def _well_formed(text: str) -> str:
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)
