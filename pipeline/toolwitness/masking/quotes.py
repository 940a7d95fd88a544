"""A quote may begin or end inside a value, or leave out the name by which its passage's value was found."""

from collections.abc import Callable
from typing import Any

import orjson

from toolwitness.events.quotes import is_quoted_from, normalised
from toolwitness.events.values import canonical, loads


def with_matching_quote(clear: bytes, masked: bytes, mask: Callable[[bytes], bytes]) -> bytes:
    """The masked event. If only masking parted its quote from its passage, the quote is cut from the masked passage."""
    try:
        before, after = loads(clear), loads(masked)
    except ValueError:
        return masked
    if not (keys := _keys(before)) or keys != _keys(after):
        return masked
    quote, passage = keys
    if is_quoted_from(after[quote], after[passage]) or not is_quoted_from(before[quote], before[passage]):
        return masked
    wanted, whole = normalised(before[quote]).encode(), normalised(before[passage])
    start = whole.encode().find(wanted)
    after[passage] = orjson.loads(mask(orjson.dumps(whole)))
    after[quote] = after[passage].encode()[start : start + len(wanted)].decode(errors="ignore")
    return canonical(after)


def _keys(event: Any) -> tuple[str, str] | None:
    """Of the quote and its passage, in whichever case they are spelled."""
    if not isinstance(event, dict):
        return None
    texts = {"".join(filter(str.isalpha, key.lower())): key for key, each in event.items() if isinstance(each, str)}
    return (texts["quote"], texts["sourcetext"]) if {"quote", "sourcetext"} <= texts.keys() else None
