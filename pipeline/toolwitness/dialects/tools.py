"""The tools that a request offers, in any provider's spelling."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from toolwitness.dialects.fields import Json, identifier, mapping, objects, word

# Parts of a history through which further tools reach the model.
ADDING_TOOLS = re.compile(
    r"tool_?search|additional_tools|tool_addition|mcp_list_tools|mcp_tool_listing|configuration_update"
)

_SCHEMA_KEYS = ("parameters", "input_schema", "parametersJsonSchema", "parameters_json_schema", "inputSchema")
_READ_KEYS = ("description", *_SCHEMA_KEYS)
_GROUP_KEYS = ("functionDeclarations", "function_declarations")
_ELSEWHERE = ("prompt", "cachedContent", "cached_content", "mcp_servers", "agent", "thread", "promptVariables")
_CALL_MARKUP = re.compile(
    r"<(?:\w+:)?(?:tool_call|tool_use|tool_code|function_calls?)>|<(?:\w+:)?invoke name=|<function=|\[TOOL_CALLS\]"
    r"|<[|｜](?:tool[_▁]calls?[_▁](?:section_)?begin|python_tag|DSML)[|｜]|\bto=functions\."
)
_CODE = re.compile(r"(?s)```.*?(?:```|\Z)|`[^`\n]*`")
_CLOSED = re.compile(r"(?:</[\w:|｜]+>|end[|｜]>)\s*\Z")
_NAME_REACH = 300  # characters after the markup


class OfferedTools(NamedTuple):
    schemas: dict[str, Any]  # by name; None where a tool has none
    is_complete: bool  # false if the model may also have tools that are hosted, deferred or kept on the server
    are_allowed: bool


def offered_tools(request: Json) -> OfferedTools | None:
    """None if the record shows none."""
    schemas: dict[str, Any] = {}
    is_complete = not any(map(request.get, _ELSEWHERE))
    for entry, group, tools in _entries(request):
        for tool in tools:
            name = identifier(tool.get("name"))
            if (
                name is None
                or "tools" in tool
                or tool.get("defer_loading")
                or ADDING_TOOLS.search(word(tool.get("type")))
            ):
                is_complete = is_complete and tool.keys() == {"cachePoint"}
            if name is not None:
                schema = next(filter(None, map(tool.get, _SCHEMA_KEYS)), None)
                schemas[name] = None if name in schemas else mapping(schema).get("json", schema)
        is_complete = is_complete and not (group and len(entry) > 1 and sum(map(bool, entry.values())) > 1)
    return OfferedTools(schemas, is_complete, not _forbids_calls(request)) if schemas else None


def tool_texts(request: Json) -> list[Any]:
    """The descriptions and schemas, which the model reads, and not how a hosted tool is reached."""
    tools = (tool for _, _, each in _entries(request) for tool in each)
    return [tool[key] for tool in tools for key in _READ_KEYS if key in tool]


def _entries(request: Json) -> Iterator[tuple[Json, Any, list[Json]]]:
    """Each entry of the list of tools, its group of declarations if it is one, and its tools."""
    config = mapping(request.get("toolConfig") or request.get("config"))
    listed = request.get("tools") or request.get("functions") or config.get("tools")
    for _, entry in objects([listed] if isinstance(listed, dict) else listed):
        group = next(filter(None, map(entry.get, _GROUP_KEYS)), None)
        tools = group or [entry.get("function") or entry.get("toolSpec") or entry.get("custom") or entry]
        yield entry, group, [tool for _, tool in objects(tools)]


def call_markup(text: str, tools: OfferedTools) -> str | None:
    """The start of a call that the model wrote as text. Markup inside code or quoted in passing is none."""
    if not _CALL_MARKUP.search(text) or not (found := _CALL_MARKUP.search(text := _CODE.sub("", text))):
        return None
    near = text[found.start() : found.end() + _NAME_REACH]
    names_a_tool = any(re.search(rf"""(?:[=>\]"'.]|^)\s*{re.escape(name)}\b""", near) for name in tools.schemas)
    return near if names_a_tool or _CLOSED.search(text[-100:]) else None


def _forbids_calls(request: Json) -> bool:
    choice = request.get("tool_choice") or request.get("function_call")
    config = mapping(request.get("toolConfig") or request.get("tool_config"))
    mode = mapping(config.get("functionCallingConfig") or config.get("function_calling_config")).get("mode")
    return "none" in (choice, mapping(choice).get("type"), word(mode).lower())
