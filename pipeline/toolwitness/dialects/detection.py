"""Detecting the dialect from a URL, or from the shape of a request, a message or a reply."""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from toolwitness.dialects.base import Dialect, Match
from toolwitness.dialects.blocks import OWNERS, type_of
from toolwitness.dialects.fields import Json, known_role, sequence
from toolwitness.dialects.providers.rules import maker_of
from toolwitness.dialects.registry import DEFAULT, DIALECTS
from toolwitness.dialects.requests import is_redacted

_BY_TOOL_BLOCK = {kind: dialect for dialect in DIALECTS.values() for kind in dialect.tool_block_types}
_UNTYPED = next(dialect for dialect in DIALECTS.values() if dialect.has_untyped_blocks)
_LONGEST_URL = 2048


class Address(NamedTuple):
    host: str
    dialect: Dialect | None
    model: str | None


class Clues(NamedTuple):
    """What one message shows of its history's dialect, from the strongest sign to the weakest."""

    by_shape: Dialect | None = None
    by_tools: Dialect | None = None
    by_blocks: Dialect | None = None
    is_redacted: bool = False  # a logger has replaced its content


def read_url(url: str | None) -> Address:
    # The query is dropped before the cache sees it: it may hold a key.
    return _address((url or "")[:_LONGEST_URL].partition("?")[0].strip())


@lru_cache(maxsize=256)
def _address(url: str) -> Address:
    try:
        parts = urlsplit(url if "://" in url or url.startswith("/") else f"//{url}")
        host, path = parts.hostname or "", parts.path.rstrip("/")
    except ValueError:
        return Address("unreadable", None, None)
    dialect = next(
        (each for each in DIALECTS.values() if each.endpoint and re.search(each.endpoint, path.lower())), None
    )
    model = re.search(r"/models/([^/:]+):|/model/(.+)/(?:converse|invoke)", path)
    return Address(host.rstrip("."), dialect, unquote(model[1] or model[2]) if model else None)


def looks_like_messages(value: Any) -> bool:
    """Whether the value is a non-empty list of messages or Responses items, in any dialect."""
    if not isinstance(value, list) or not all(isinstance(item, dict) for item in value):
        return False
    known = [_is_message(item) for item in value]
    # Providers add roles and item types, so up to half of the items may be of an unknown kind.
    unknown = [item for item, is_known in zip(value, known, strict=True) if not is_known]
    return (
        any(known) and len(unknown) * 2 <= len(value) and all(item.keys() & {"role", "type", "id"} for item in unknown)
    )


def _is_message(item: Json) -> bool:
    if known_role(item.get("role")) and not item.keys().isdisjoint(("content", "parts", "tool_calls", "function_call")):
        return True
    return any(dialect.is_message(item) for dialect in DIALECTS.values())


def clues_in(message: Any) -> Clues:
    if not isinstance(message, dict):
        return Clues()
    by_tools = by_blocks = None
    for block in sequence(message.get("content")):
        if isinstance(block, dict):
            kind = type_of(block)
            by_tools = by_tools or _BY_TOOL_BLOCK.get(kind)
            by_blocks = by_blocks or (_UNTYPED if "type" not in block else next(iter(OWNERS.get(kind, ())), None))
    return Clues(_best(lambda dialect: dialect.match_message(message)), by_tools, by_blocks, is_redacted(message))


def is_envelope(message: Any) -> bool:
    """Whether it is a framework's message."""
    return isinstance(message, dict) and any(dialect.is_envelope(message) for dialect in DIALECTS.values())


def history_dialect(clues: Iterable[Clues], model: str | None = None) -> Dialect:
    """The dialect of a history, given its messages' clues in order. It stops at the first that is decisive."""
    by_tools = by_blocks = None
    for each in clues:
        if each.by_shape:
            return each.by_shape
        by_tools, by_blocks = by_tools or each.by_tools, by_blocks or each.by_blocks
    if by_tools:
        return by_tools
    # Without calls, the model's name says more than a stray block does, since histories move between providers.
    maker = maker_of(model)
    if maker == "openai" or by_blocks is DEFAULT:
        return DEFAULT
    if by_blocks and (by_blocks.tool_block_types or not model):
        return by_blocks
    return DIALECTS["anthropic"] if maker == "anthropic" else DEFAULT


def declared_dialect(request: Json) -> Dialect | None:
    """The dialect that a request's other fields show. They outrank its history, which may be mixed."""
    return _best(lambda dialect: dialect.match_request(request))


def reply_dialect(body: Json) -> Dialect | None:
    """Detect the dialect of a response or a chunk. With a gateway or a framework, it may differ from the request's."""
    return _best(lambda dialect: dialect.match_reply(body))


def _best(match: Callable[[Dialect], Match]) -> Dialect | None:
    best, best_match = None, Match.NO
    for dialect in DIALECTS.values():
        if (found := match(dialect)) > best_match:
            best, best_match = dialect, found
    return best
