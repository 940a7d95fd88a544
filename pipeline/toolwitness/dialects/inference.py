"""Telling the dialect from a URL or from a shape."""

import re
from functools import lru_cache
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from toolwitness.dialects import langchain
from toolwitness.dialects.blocks import OWNERS, type_of
from toolwitness.dialects.fields import Json, known_role, mapping, objects, sequence, word
from toolwitness.dialects.openai_responses import ITEM_TYPES
from toolwitness.dialects.providers import maker_of
from toolwitness.events.models import DialectName

_ENDPOINTS: dict[str, DialectName] = {
    r"/chat/completions$": "openai-chat",
    r"/responses(/compact|/input_tokens)?$": "openai-responses",
    r"/v1/messages(/count_tokens)?$": "anthropic",
    r":(stream)?generatecontent$": "gemini",
    r"/converse(-stream)?$": "bedrock",
}
_TOOL_BLOCKS: dict[str, DialectName] = {
    **dict.fromkeys(("tool_use", "tool_result", "server_tool_use", "mcp_tool_use"), "anthropic"),
    **dict.fromkeys(("toolUse", "toolResult"), "bedrock"),
}
_LONGEST_URL = 2048


class Address(NamedTuple):
    host: str
    dialect: DialectName | None
    model: str | None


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
    dialect = next((name for ending, name in _ENDPOINTS.items() if re.search(ending, path.lower())), None)
    model = re.search(r"/models/([^/:]+):|/model/(.+)/(?:converse|invoke)", path)
    return Address(host.rstrip("."), dialect, unquote(model[1] or model[2]) if model else None)


def looks_like_messages(value: Any) -> bool:
    """A non-empty list of messages or Responses items, in any dialect."""
    if not isinstance(value, list) or not all(isinstance(item, dict) for item in value):
        return False
    known = [_is_message(item) for item in value]
    # Providers add roles and item types, so a few strangers among them change nothing.
    strangers = [item for item, is_known in zip(value, known, strict=True) if not is_known]
    return (
        any(known)
        and len(strangers) * 2 <= len(value)
        and all(item.keys() & {"role", "type", "id"} for item in strangers)
    )


def _is_message(item: Json) -> bool:
    if known_role(item.get("role")) and not item.keys().isdisjoint(("content", "parts", "tool_calls", "function_call")):
        return True
    if "role" not in item and item.keys() == {"parts"}:
        return bool(objects(item["parts"]))
    return word(item.get("type")) in ITEM_TYPES or langchain.unwrap(item) is not None


def request_dialect(request: Json, messages: list[Any], model: str | None) -> DialectName:
    """For a request whose history is under `messages`. Its other fields outrank the history, which may be mixed."""
    declared: DialectName | None = None
    tool = next((tool for _, tool in objects(request.get("tools"))), {})
    if "function" in tool or "functions" in request:
        declared = "openai-chat"
    elif "input_schema" in tool or "anthropic_version" in request:
        declared = "anthropic"
    elif "toolConfig" in request or "inferenceConfig" in request or "modelId" in request:
        declared = "bedrock"
    if declared and not is_wrapped(messages):
        return declared
    return history_dialect(messages, model)


def is_wrapped(messages: list[Any]) -> bool:
    """The messages are a framework's or the telemetry's, so the URL and the tools say nothing of their shape."""
    last = mapping(messages[-1]) if messages else {}
    return "parts" in last or ("type" in last and langchain.unwrap(last) is not None)


def history_dialect(messages: list[Any], model: str | None = None) -> DialectName:
    by_tools: DialectName | None = None
    by_blocks: DialectName | None = None
    for message in messages:
        if not isinstance(message, dict):
            continue
        if "type" in message:
            if langchain.unwrap(message):
                return "langchain"
            if word(message["type"]) in ITEM_TYPES:
                return "openai-responses"
        if message.get("tool_calls") or message.get("function_call") or "tool_call_id" in message:
            return "openai-chat"
        for _, part in objects(message.get("parts")):
            return "otel" if "type" in part else "gemini"
        if message.get("role") in ("tool", "function") and "parts" not in message:
            return "openai-chat"
        for block in () if by_tools else sequence(message.get("content")):
            if isinstance(block, dict):
                kind = type_of(block)
                by_tools = by_tools or _TOOL_BLOCKS.get(kind)
                by_blocks = by_blocks or ("bedrock" if "type" not in block else OWNERS.get(kind, (None,))[0])
    if by_tools:
        return by_tools
    maker = maker_of(model)
    if maker == "openai" or by_blocks == "openai-chat":
        return "openai-chat"
    if by_blocks in ("anthropic", "bedrock") or (by_blocks and not model):
        return by_blocks
    return "anthropic" if maker == "anthropic" else "openai-chat"


def reply_dialect(body: Json) -> DialectName | None:
    """Of a response or of one chunk. A gateway or a framework may answer in another dialect than it was asked in."""
    kind = word(body.get("type"))
    if "choices" in body:
        return "openai-chat"
    if kind.startswith("response.") or isinstance(body.get("output"), list):
        return "openai-responses"
    if kind.startswith(("message_", "content_block_")):
        return "anthropic"
    if not mapping(body.get("response") or body).keys().isdisjoint(("candidates", "usageMetadata", "promptFeedback")):
        return "gemini"
    if "stopReason" in body or "message" in mapping(body.get("output")):
        return "bedrock"
    if any(key.startswith(("messageSt", "contentBlock")) for key in body):
        return "bedrock"
    if langchain.unwrap(body):
        return "langchain"
    if "messages" in body:
        return "otel"
    return "anthropic" if isinstance(body.get("content"), list) and not body.get("tool_calls") else None
