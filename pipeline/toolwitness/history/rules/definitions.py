"""What a request's provider refuses in the definitions of its tools."""

from collections.abc import Iterator
from re import fullmatch
from typing import NamedTuple

from toolwitness.dialects.fields import Json, mapping, objects, sequence
from toolwitness.dialects.providers.rules import ToolRules
from toolwitness.dialects.shape import Path, format_path
from toolwitness.dialects.tools import ToolDefinition, tool_definitions
from toolwitness.events.values import excerpt

_OF_SCHEMAS = ("properties", "$defs", "definitions")
_LISTS_OF_SCHEMAS = ("anyOf", "any_of", "oneOf", "allOf", "prefixItems")


class DefinitionFault(NamedTuple):
    reason: str
    path: Path
    tool: str | None
    detail: str


def definition_faults(request: Json, rules: ToolRules) -> Iterator[DefinitionFault]:
    tools, first = list(tool_definitions(request)), dict[str, Path]()
    if rules.most and len(tools) > rules.most:
        detail = f"The request offers {len(tools):,} tools; this provider takes {rules.most}."
        yield DefinitionFault("too_many_tools", tools[rules.most].path, None, detail)
    if rules.forced_call_stops_thinking and _forces_while_thinking(request):
        detail = "`tool_choice` forces a call while thinking is `enabled`; this provider takes only one of the two."
        yield DefinitionFault("invalid_tool_choice", ("tool_choice",), None, detail)
    for tool in tools:
        if (name := tool.name) is None:  # a hosted one
            continue
        this = f"The tool {excerpt(name, 100)!r} at {format_path(tool.path)}"
        if rules.unique and (earlier := first.setdefault(name, tool.path)) != tool.path:
            yield DefinitionFault("duplicate_tool", tool.path, name, f"{this} is at {format_path(earlier)} too.")
        if rules.name and not fullmatch(rules.name.pattern, name):
            yield DefinitionFault("invalid_tool_name", tool.path, name, f"{this} needs a name of {rules.name.wanted}.")
        if fault := next(_schema_faults(tool, rules), None):
            yield DefinitionFault("invalid_tool_schema", tool.path, name, f"{this} has {fault}.")


def _forces_while_thinking(request: Json) -> bool:
    choice, thinking = (mapping(request.get(key)).get("type") for key in ("tool_choice", "thinking"))
    return thinking == "enabled" and choice in ("any", "tool")


def _schema_faults(tool: ToolDefinition, rules: ToolRules) -> Iterator[str]:
    root, is_strict = mapping(tool.schema), rules.has_strict_mode and tool.fields.get("strict") is True
    keywords = rules.keywords if tool.schema_key == "parameters" else None
    yield from (f"`{key}` at the root of its schema" for key in rules.not_at_root if key in root)
    for path, schema in _schemas(root):
        where = f"at {excerpt(format_path(path), 200)}" if path else "at the root"
        types = sequence(schema.get("type")) or [schema.get("type")]
        for key in schema if keywords else ():
            if keywords and schema[key] is not None and key.lower().replace("_", "") not in keywords:
                yield f"`{excerpt(key, 100)}` {where} of `parameters`, which only `parametersJsonSchema` takes"
        if rules.needs_items and "array" in types and "items" not in schema:
            yield f"an array without `items` {where} of its schema"
        if is_strict and "object" in types:
            yield from (f"{lack} {where} of its strict schema" for lack in _not_strict(schema))


def _not_strict(schema: Json) -> Iterator[str]:
    if schema.get("additionalProperties") is not False:
        yield "an object without `additionalProperties: false`"
    required = {name for name in sequence(schema.get("required")) if isinstance(name, str)}
    for name in mapping(schema.get("properties")):
        if name not in required:
            yield f"the property {excerpt(name, 100)!r} left out of `required`"


def _schemas(schema: Json, path: Path = ()) -> Iterator[tuple[Path, Json]]:
    """It, and all within it."""
    yield path, schema
    inner: list[tuple[Path, object]] = [(("items",), schema.get("items"))]
    inner += [((key, name), each) for key in _OF_SCHEMAS for name, each in mapping(schema.get(key)).items()]
    inner += [((key, n), each) for key in _LISTS_OF_SCHEMAS for n, each in objects(schema.get(key))]
    for steps, each in inner:
        if isinstance(each, dict):
            yield from _schemas(each, (*path, *steps))
