"""Classifying content blocks other than the dialect's own calls and results: their kind, and which dialect has them."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from toolwitness.dialects.base import Dialect
from toolwitness.dialects.fields import Json, word
from toolwitness.dialects.results import MEDIA_KEYS, MEDIA_TYPES
from toolwitness.dialects.shape import Block, BlockKind, Part, Path, Result, Turn

# The dialects that have each block type. A type that is not here is merely unknown: providers add them.
OWNERS: dict[str, list[Dialect]] = {}

# The types or keys of calls and results in all dialects. A dialect reads its own first, so any left are foreign.
TOOL_TYPES = frozenset(
    {"tool_use", "tool_result", "server_tool_use", "mcp_tool_use", "tool_call", "invalid_tool_call"}
    | {"function_call", "function_call_output", "custom_tool_call", "custom_tool_call_output", "tool_call_response"}
    | {"toolUse", "toolResult", "functionCall", "functionResponse", "function_response"}
)
_ARTIFACTS = frozenset(
    {"tool_call_chunk", "server_tool_call_chunk", "content_block_start", "content_block_stop", "message_start"}
    | {"message_stop", "contentBlockStart", "contentBlockDelta", "contentBlockStop"}
)
_TEXT = frozenset({"text", "input_text", "output_text", "refusal"})
_THINKING = frozenset(
    {"thinking", "redacted_thinking", "reasoning", "reasoningContent", "reasoning_content", "thought"}
)
# What looks like a call or a result in a spelling that no dialect has.
_TOOL_LIKE_TYPE = re.compile(
    r"(?i)(?:tool|function|action).?(?:call|use|req|result|resp|output|invoc|invoke|return|exec)"
    r"|^(?:(?:dynamic.)?tool|function|call|observation)$|_call(?:_output)?$|^tool-(?!approval)"
)
_TOOL_LIKE_KEY = re.compile(
    r"(?i)(?:tool|function).?(?:calls?|uses?|invocations?|results?|requests?|responses?)(?:.?id)?|call.?id"
)
_TOOL_LIKE_ROLE = re.compile(r"(?i)(?:tool|function).+|observation|ipython|environment")
_USUAL_ROLES = ("", "user", "assistant", "system", "tool", "function")
_APPROVALS = ("tool-approval-request", "tool-approval-response")
_KEYS = {*TOOL_TYPES, *_ARTIFACTS, *MEDIA_KEYS, "text"}  # those that name a block which has no `type`


def register_types(dialect: Dialect) -> None:
    """Called once for each dialect, by the registry."""
    for name in dialect.block_types:
        OWNERS.setdefault(name, []).append(dialect)
    _KEYS.update(dialect.block_types)


def type_of(block: Json) -> str:
    """Gemini and Bedrock have no `type`: they name a block by its key."""
    if kind := word(block.get("type")):
        return kind
    return next((key for key, value in block.items() if key in _KEYS and value is not None), next(iter(block), ""))


def read_block(block: Any, path: Path, dialect: Dialect) -> Block:
    if not isinstance(block, dict):
        return Block(path, "text", "text", block) if isinstance(block, str) else Block(path, "other", "", block)
    name = type_of(block)
    return Block(path, _kind(block, name, dialect), name, block, is_blank=block.get("text") == "")


def read_content(
    content: Any, path: Path, dialect: Dialect, read_tool: Callable[[Json, Path], Part | None] | None = None
) -> list[Part]:
    """A message's content: text, one block, or a list of both."""
    if not isinstance(content, list):
        if not content:
            return []
        return [
            (read_tool and isinstance(content, dict) and read_tool(content, path)) or read_block(content, path, dialect)
        ]
    parts: list[Part] = []
    for n, block in enumerate(content):
        at = (*path, n)
        part = read_tool(block, at) if read_tool and isinstance(block, dict) else None
        parts.append(part or read_block(block, at, dialect))
    return parts


def foreign_tools(message: Json, path: Path) -> list[Part]:
    """Calls and results that other dialects put on the message itself, or in its place."""
    if "role" not in message:
        kind = word(message.get("type"))
        return [Block(path, "foreign_tool", kind, message)] if kind in TOOL_TYPES else []
    if "tool_call_id" in message and message["role"] == "tool":
        return [Block(path, "foreign_tool", "tool", message)]
    if isinstance(calls := message.get("tool_calls"), list):
        return [Block((*path, "tool_calls", n), "foreign_tool", "tool_calls", call) for n, call in enumerate(calls)]
    return []


def unread_tools(message: Json, turn: Turn) -> list[Block]:
    """The signs, on the message itself, of calls or a result that its dialect did not read."""
    role = word(message.get("role"))
    if role not in _USUAL_ROLES and _TOOL_LIKE_ROLE.fullmatch(role):
        return [Block(turn.path, "unknown_tool", f"role {role}", message)]
    read = [each for each in turn.parts if not isinstance(each, Block) or "_tool" in each.kind or each.raw is message]
    # If any were read, only a result whose id is under an unknown key is left to doubt.
    if read and not (isinstance(read[0], Result) and not read[0].id and read[0].path == turn.path):
        return []
    keys = _tool_like_keys({key: value for key, value in message.items() if not _is_unfilled(value)})
    return [Block((*turn.path, key), "unknown_tool", key, message[key]) for key in keys]


def _is_unfilled(value: Any) -> bool:
    return value in ("[]", "null") or (isinstance(value, dict) and not any(value.values()))


def _kind(block: Json, name: str, dialect: Dialect) -> BlockKind:
    if _is_artifact(block, name):
        return "artifact"
    if not dialect.is_framework:
        if name in TOOL_TYPES:
            return "foreign_tool"
        if name in OWNERS and dialect not in OWNERS[name] and ("type" in block or name not in MEDIA_TYPES):
            return "foreign"
    if name in _THINKING or block.get("thought") is True:
        return "thinking"
    if name in _TEXT:
        return "text"
    if name in MEDIA_TYPES or name in MEDIA_KEYS:
        return "media"
    is_tool_like = name not in _APPROVALS and (_TOOL_LIKE_TYPE.search(name[:100]) or any(_tool_like_keys(block)))
    return "unknown_tool" if is_tool_like else "other"


def _tool_like_keys(fields: Json) -> Iterator[str]:
    return (key for key, value in fields.items() if value and _TOOL_LIKE_KEY.fullmatch(key))


def _is_artifact(block: Json, name: str) -> bool:
    if name in _TEXT:  # a call's chunk may have been merged into the text block with the same index
        return bool(block.get("name")) or block.get("args") is not None
    return name in _ARTIFACTS or name.endswith(("_delta", ".delta")) or name.startswith("incomplete_")
