"""The images, audio and files in a message. Only what the record itself holds is shown; an address is never fetched."""

import re
from base64 import b64decode
from collections.abc import Iterator
from typing import Any, NamedTuple

from toolwitness.dialects.blocks import type_of
from toolwitness.dialects.results import is_media
from toolwitness.events.values import excerpt

_DEEPEST = 6
_DATA_URL = re.compile(r"data:([^;,]{0,100})[^,]{0,100};base64,")
_DATA_KEYS = ("data", "base64", "bytes", "content", "file_data", "image")
_TYPE_KEYS = ("media_type", "mime_type", "mimeType", "mediaType", "format")
_NAME_KEYS = ("filename", "title", "name", "url", "image_url", "uri", "fileUri", "file_uri", "file_url", "file_id")
# Told by their first bytes and never by the stated type, so that nothing which can hold a script is served.
_PICTURES = {
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"(?s)RIFF....WEBP",
}


class Media(NamedTuple):
    description: str
    picture_type: str | None  # set if a browser can safely show it
    data: str  # in base64; empty if the record only refers to it


def media_in(value: Any, depth: int = 0) -> Iterator[Media]:
    if isinstance(value, dict) and is_media(value):
        yield media_of(value)
    elif isinstance(value, dict | list) and depth < _DEEPEST:
        for each in value.values() if isinstance(value, dict) else value:
            if isinstance(each, dict | list):
                yield from media_in(each, depth + 1)


def media_of(block: dict[str, Any]) -> Media:
    fields = dict(_texts(block))
    stated = next(filter(None, map(fields.get, _TYPE_KEYS)), "")
    data = next((text for key in _DATA_KEYS if "://" not in (text := fields.get(key, "://"))[:12]), "")
    for text in fields.values():
        if url := _DATA_URL.match(text):
            stated, data = url[1], text[url.end() :]
    names = (fields.get(key, "") for key in (*_NAME_KEYS, *_DATA_KEYS))
    name = next((text for text in names if text and text is not data and not text.startswith("data:")), "")
    size = f"{len(data.rstrip('=')) * 3 // 4:,} bytes" if data else "not in the record"
    facts = (excerpt(type_of(block), 40), excerpt(stated, 60), excerpt(name), size)
    start = decode(data[:16])
    picture_type = next((kind for kind, magic in _PICTURES.items() if re.match(magic, start)), None)
    return Media(", ".join(filter(None, facts)), picture_type, data)


def decode(data: str) -> bytes:
    """Empty if it is not base64."""
    try:
        return b64decode(data + "==", altchars=b"-_")
    except ValueError:
        return b""


def _texts(block: dict[str, Any], depth: int = 0) -> Iterator[tuple[str, str]]:
    for key, value in block.items():
        if isinstance(value, str):
            yield key, value
        elif isinstance(value, dict) and depth < _DEEPEST:
            yield from _texts(value, depth + 1)
