"""The tools that a request offers, in any provider's spelling."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from toolwitness.dialects.fields import Json, identifier, mapping, objects, word
from toolwitness.dialects.shape import Path

# Parts of a history through which further tools reach the model.
ADDING_TOOLS = re.compile(
    r"tool_?search|additional_tools|tool_addition|mcp_list_tools|mcp_tool_listing|configuration_update"
)

_SCHEMA_KEYS = ("parameters", "input_schema", "parametersJsonSchema", "parameters_json_schema", "inputSchema")
_READ_KEYS = ("description", *_SCHEMA_KEYS)
_LISTS = (("tools",), ("functions",), ("toolConfig", "tools"), ("config", "tools"))
_WRAPPERS = ("function", "toolSpec", "custom")
_GROUP_KEYS = ("functionDeclarations", "function_declarations")
_NESTING = frozenset({*_WRAPPERS, *_GROUP_KEYS})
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


class ToolDefinition(NamedTuple):
    path: Path
    fields: Json  # with its name and its schema
    entry: Json  # of the list of tools: the same, a wrapper around it, or its group

    @property
    def name(self) -> str | None:
        return identifier(self.fields.get("name"))

    @property
    def schema_key(self) -> str | None:
        return next(filter(self.fields.get, _SCHEMA_KEYS), None)

    @property
    def schema(self) -> Any:
        schema = self.fields.get(self.schema_key or "")
        return mapping(schema).get("json", schema)


def offered_tools(request: Json) -> OfferedTools | None:
    """None if the record shows none. A tool in a namespace is listed as NAMESPACE.NAME."""
    schemas: dict[str, Any] = {}
    is_complete = not any(map(request.get, _ELSEWHERE))
    for tool in tool_definitions(request):
        name, fields, entry = tool.name, tool.fields, tool.entry
        is_deferred = fields.get("defer_loading") or ("type" in fields and ADDING_TOOLS.search(word(fields["type"])))
        if name is None or "tools" in fields or is_deferred:
            is_complete = is_complete and fields.keys() == {"cachePoint"}
        if entry is not fields and any(map(entry.get, _GROUP_KEYS)) and sum(map(bool, entry.values())) > 1:
            is_complete = False  # a hosted tool stands beside them
        if name is not None:
            schemas[name] = None if name in schemas else tool.schema
            for _, each in objects(fields["tools"]) if "tools" in fields else ():
                member = ToolDefinition((), each, each)
                schemas[f"{name}.{member.name}"] = member.schema
    return OfferedTools(schemas, is_complete, not forbids_calls(request)) if schemas else None


def tool_texts(request: Json) -> list[Any]:
    """The descriptions and schemas, which the model reads, and not how a hosted tool is reached."""
    return [tool.fields[key] for tool in tool_definitions(request) for key in _READ_KEYS if key in tool.fields]


def tool_definitions(request: Json) -> Iterator[ToolDefinition]:
    for place in _LISTS:
        if listed := (mapping(request.get(place[0])) if place[1:] else request).get(place[-1]):
            break
    for n, entry in objects([listed] if isinstance(listed, dict) else listed):
        path = place if entry is listed else (*place, n)
        if _NESTING.isdisjoint(entry):
            yield ToolDefinition(path, entry, entry)
        elif key := next(filter(entry.get, _GROUP_KEYS), None):
            yield from (ToolDefinition((*path, key, m), each, entry) for m, each in objects(entry[key]))
        else:
            yield ToolDefinition(path, mapping(next(filter(None, map(entry.get, _WRAPPERS)), entry)), entry)


def call_markup(text: str, tools: OfferedTools) -> str | None:
    """The start of a call that the model wrote as text. Markup inside code or quoted in passing is none."""
    if not _CALL_MARKUP.search(text) or not (found := _CALL_MARKUP.search(text := _CODE.sub("", text))):
        return None
    near = text[found.start() : found.end() + _NAME_REACH]
    names_a_tool = any(re.search(rf"""(?:[=>\]"'.]|^)\s*{re.escape(name)}\b""", near) for name in tools.schemas)
    return near if names_a_tool or _CLOSED.search(text[-100:]) else None


def forbids_calls(request: Json) -> bool:
    choice = request.get("tool_choice") or request.get("function_call")
    config = mapping(request.get("toolConfig") or request.get("tool_config"))
    mode = mapping(config.get("functionCallingConfig") or config.get("function_calling_config")).get("mode")
    return "none" in (choice, mapping(choice).get("type"), word(mode).lower())
