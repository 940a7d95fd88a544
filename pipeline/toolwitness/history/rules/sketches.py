"""Small stand-ins for results and arguments, by which two records of one are compared without keeping either.

They ignore spelling: white space, punctuation, case, escapes and wrappers.
"""

import re
from array import array
from collections.abc import Iterator
from itertools import islice
from typing import Any
from zlib import crc32

from msgspec import Struct

from toolwitness.dialects.fields import Json, compact, decoded, mapping
from toolwitness.dialects.results import result_text
from toolwitness.events.values import loads
from toolwitness.history.reading.recent import shared_start

_ELLIPSIS = b"\x01"
_NO_LETTERS = bytes(code for code in range(128) if not chr(code).isalnum() and code != _ELLIPSIS[0])
_LOWER_CASE = bytes(range(256)).lower()
# About an eighth of any text, and the same eighth wherever a stretch of it stands.
_SAMPLED = b"cdmuw05" + _ELLIPSIS + bytes(range(0x80, 0xC0, 8))
_NOT_SAMPLED = bytes(code for code in range(256) if code not in _SAMPLED)
_NOTHING = (b"", b"null", b"none", b"undefined")
_WRAPPERS = 4  # one inside another
_LEADING_KEYS = re.compile(r"""(?:\s*\{\s*["'][\w -]{1,40}["']\s*:){1,4}""")
_TAGGED = re.compile(r"(?s)<(\w+)(?: [^<>]{0,200})?>(.*)</\1>")
_CODE_POINTS = re.compile(r"(?:(?<!\\)\\++u[0-9a-fA-F]{4})+")
_CONTROLS = re.compile(r"\\++[nrt]?")
_NOTICE_STEMS = ("trunc", "omitt", "shorten", "clipped", "elided")
_NOTICE_WORDS = ("cut", "more", "snip", "etc")
_NOTICE = re.compile(rf"\b(?:{'|'.join(_NOTICE_WORDS)})\b|[\[(<][a-z .]{{2,40}}[\])>]\Z")
_EDGE = 60  # characters
_SHORTEST_SAMPLE = 8  # a shorter one could match by chance
_LEAST_LOSS = 64  # letters; less could be a label
_MOST_OF_AN_END = 2 / 3
_MOST_VALUES = 1000
_NOTED = -1  # in place of a checksum
_ELIDED = re.compile(r"(?i)redacted|truncated|omitted|elided|\*\*\*")


class Sketch(Struct, frozen=True, gc=False):
    """Of a result's text."""

    signature: int  # equal for equal content, within this process only
    letters: int  # in bytes; 0 if it says nothing
    sample: bytes
    ends: str  # its first and last character
    has_notice: bool  # at either end; one that is longer shows in the sample anyway
    fields: int  # if it is an object
    has_empty_field: bool


def sketch_of(text: str) -> Sketch:
    text, fields = _unwrapped(text.strip())
    ends, has_notice = text[:1] + text[-1:], _has_notice(f"{text[:_EDGE]} {text[-_EDGE:]}".lower().rstrip())
    if keys := _LEADING_KEYS.match(text):  # a wrapper that was cut, or is Python's, cannot be parsed
        text = text[keys.end() :]
    if "\\" in text:
        text = _CONTROLS.sub("", _CODE_POINTS.sub(_decoded_escapes, text))
    spelled = text.replace("…", "...").encode(errors="replace").replace(b"...", _ELLIPSIS)
    letters = spelled.translate(_LOWER_CASE, _NO_LETTERS).replace(b"none", b"null")
    size = 0 if letters in _NOTHING else len(letters)
    sample, has_empty_field = letters.translate(None, _NOT_SAMPLED), any(each in ("", []) for each in fields.values())
    return Sketch(hash(letters), size, sample, ends, has_notice, len(fields), has_empty_field)


def _has_notice(edges: str) -> bool:
    """The pattern alone would take half of a sketch's time."""
    may_match = edges.endswith(("]", ")", ">")) or any(map(edges.__contains__, _NOTICE_WORDS))
    return any(map(edges.__contains__, _NOTICE_STEMS)) or (may_match and bool(_NOTICE.search(edges)))


def is_silent_cut(whole: Sketch, part: Sketch) -> bool:
    """Whether `part` is the start of `whole`, its end or both, and nothing else."""
    if part.has_notice or len(part.sample) < _SHORTEST_SAMPLE or whole.letters - part.letters < _LEAST_LOSS:
        return False
    if may_be_part_of(whole, part):
        return False
    start, end = (shared_start(whole.sample[::step], part.sample[::step]) for step in (1, -1))
    # A short start that is gone was more likely a header.
    most = len(whole.sample) * (_MOST_OF_AN_END if end == len(part.sample) > start else 1)
    return start + end >= len(part.sample) and len(part.sample) < most


def may_be_part_of(whole: Sketch, part: Sketch) -> bool:
    """Whether their shapes allow that `part` is a field or an item of `whole`, or some of its fields."""
    if part.ends == "{}":
        return whole.ends == "[]" or (whole.ends == "{}" and not 0 < part.fields == whole.fields)
    return whole.ends in ("[]", "{}") and part.ends[:1] not in (whole.ends[0], "{")


def values_of(arguments: Any) -> bytes | None:
    """A checksum of each innermost value with its key. None if there are too many, or one says that it was cut."""
    found = list(islice(_values(arguments, "", _WRAPPERS), _MOST_VALUES + 1))
    return array("I", found).tobytes() if len(found) <= _MOST_VALUES and _NOTED not in found else None


def keeps_values(written: bytes, replayed: bytes) -> bool:
    """It may have more, since frameworks fill in a schema's defaults."""
    return set(array("I", written)) <= set(array("I", replayed))


def _unwrapped(text: str) -> tuple[str, Json]:
    """And its fields, if it is an object."""
    for _ in range(_WRAPPERS):
        value: Any = decoded(text) if text.startswith(("{", '[{"t')) else None
        if isinstance(value, list):
            inner = result_text(value)
        elif len(keys := mapping(value).keys() - {"isError"}) == 1:
            inner = result_text(value[keys.pop()]) or ""
        elif text[:1] == text[-1:] == '"':
            inner = _string(text)
        else:
            inner = tagged[2] if text.endswith(">") and (tagged := _TAGGED.fullmatch(text)) else None
        if inner is None or inner == text:
            return text, mapping(value)
        text = inner.strip()
    return text, {}


def _string(text: str) -> str | None:
    try:
        return str(loads(text))
    except ValueError:
        return None


def _decoded_escapes(run: re.Match[str]) -> str:
    return bytes.fromhex(run[0].replace("\\", "").replace("u", "")).decode("utf-16-be", "replace")


def _values(value: Any, key: str, encodings: int) -> Iterator[int]:
    """`encodings` is how often more JSON may stand as text inside it."""
    pending = [(key, value)]
    while pending:
        key, value = pending.pop()
        if isinstance(value, dict):
            pending += value.items()
        elif isinstance(value, list):
            pending += ((key, each) for each in value)
        elif encodings and (inner := decoded(value)) is not value:
            yield from _values(inner, key, encodings - 1)
        elif isinstance(value, str) and _ELIDED.search(value[-2 * _EDGE :]):
            yield _NOTED
        elif value is not None and (text := "".join(_spelled(value).split())):
            yield crc32(f"{key.replace('_', '').lower()}:{text}".encode(errors="replace"))


def _spelled(value: Any) -> str:
    """A number or a truth value is the same whether it is quoted or not."""
    text = compact(value) or ""
    try:
        return f"{float(text):.15g}" if len(text) < 30 and not text.lstrip("-").isdecimal() else text
    except ValueError:
        return text.lower() if text in ("True", "False") else text
