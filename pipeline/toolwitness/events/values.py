"""Reading and writing JSON, including what agents write by mistake: NaN, or half a surrogate pair."""

import json
import re
from hashlib import sha256
from typing import Any, NoReturn

import orjson

_ESCAPES = re.compile(r"(?i)(?<!\\)\\{1,8}(?-i:u)(?:d[89ab][0-9a-f]{2}\\{1,8}(?-i:u)d[c-f][0-9a-f]{2}|[0-9a-f]{4})")
_SURROGATE = re.compile("[\ud800-\udfff]")


class TooDeepError(ValueError):
    """JSON that is nested too deeply to be parsed at all."""


class IllFormedText(str):
    """Text that held half a surrogate pair, for which it now has U+FFFD. Some providers refuse such a request."""

    __slots__ = ()


def loads(text: bytes | str, *, strict: bool = False) -> Any:
    """Parse JSON, or raise ValueError. Half a surrogate pair reads as U+FFFD, so no later step can trip on it.

    NaN and Infinity are accepted unless `strict`.
    """
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:
        pass
    try:
        decoded = text if isinstance(text, str) else text.decode(errors="surrogatepass")
        value = json.loads(decoded, parse_int=_integer, parse_constant=_refuse if strict else None)
        return _without_surrogates(value) if _SURROGATE.search(json.dumps(value, ensure_ascii=False)) else value
    except RecursionError:
        raise TooDeepError("nested too deeply") from None


def well_formed(text: str) -> str | None:
    """The text with U+FFFD for each half of a surrogate pair, or None if it never had one."""
    if isinstance(text, IllFormedText) or _SURROGATE.search(text):
        joined = text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
        if isinstance(text, IllFormedText) or _SURROGATE.search(joined):
            return _SURROGATE.sub("\ufffd", str(joined))
    return None


def exact_json(value: Any) -> bytes:
    """Compact JSON that also tells an IllFormedText from an equal text."""
    try:
        return orjson.dumps(value, default=lambda text: [None, str(text)], option=orjson.OPT_PASSTHROUGH_SUBCLASS)
    except TypeError:  # an agent's own objects, which are not always JSON
        return ascii(value).encode()


def canonical(value: Any) -> bytes:
    """The same bytes for the same value, whatever its spacing and key order were."""
    return _dumps(value, orjson.OPT_SORT_KEYS)


def digest_of(value: Any) -> str:
    """A short digest of a value that is the same in every release, because finding ids are built on it."""
    return sha256(canonical(value)).hexdigest()[:16]


def as_text(value: Any) -> str:
    """Text as it is; anything else as compact JSON."""
    return value if isinstance(value, str) else _dumps(value).decode()


def unescaped(text: str) -> str:
    r"""For reading: `\uadfc` as its letter. An escape of ASCII, or of what cannot be seen, stays as it was written."""
    return _ESCAPES.sub(_decoded, text) if "\\u" in text else text


def _decoded(escape: re.Match[str]) -> str:
    letter = bytes.fromhex(re.sub(r"\\+u", "", escape[0])).decode("utf-16-be", "surrogatepass")
    return letter if letter.isprintable() and not letter.isascii() else escape[0]


def shortened(name: str, limit: int = 60) -> str:
    """By its middle, since names that are alike differ most often at their ends."""
    return name if len(name) <= limit else f"{name[: limit // 2]}…{name[-(limit // 2) :]}"


def excerpt(text: str, limit: int = 200) -> str:
    return text if len(text) <= limit else f"{text[:limit]}… ({len(text):,} characters)"


def _dumps(value: Any, option: int | None = None) -> bytes:
    try:
        return orjson.dumps(value, option=option)
    except orjson.JSONEncodeError:  # a value that the guards were handed has not been through `loads`
        return orjson.dumps(_without_surrogates(value), option=option)


def _without_surrogates(value: Any) -> Any:
    if isinstance(value, dict):
        return {_SURROGATE.sub("\ufffd", key): _without_surrogates(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(_without_surrogates, value))
    has_half = isinstance(value, str) and _SURROGATE.search(value)
    return IllFormedText(_SURROGATE.sub("\ufffd", value)) if has_half else value


def _integer(digits: str) -> int | float:
    # An integer beyond 64 bits becomes a float, as it does in orjson, which could not write it back otherwise.
    return int(digits) if len(digits) <= 20 and -(2**63) <= int(digits) < 2**64 else float(digits)


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not JSON")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
