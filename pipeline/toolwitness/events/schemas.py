"""The published JSON Schemas, and which changes to them would break a user. `schemas/generate.py` writes them."""

import ast
import dataclasses
import inspect
from collections.abc import Iterator
from itertools import pairwise
from math import inf
from typing import Any, NamedTuple, TypeAlias

from msgspec import Struct
from msgspec.structs import fields
from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import core_schema

from toolwitness.events.models import EVENT_MODELS, Model

Schema: TypeAlias = dict[str, Any]

_ANY_TYPE = frozenset({"null", "boolean", "integer", "number", "string", "array", "object"})
_LOWER_BOUNDS = ("minimum", "exclusiveMinimum", "minLength", "minItems")
_UPPER_BOUNDS = ("maximum", "exclusiveMaximum", "maxLength", "maxItems")


class _Untitled(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


class _AsAccepted(_Untitled):
    """Describes what a producer may send. pydantic's default describes the values after they have been converted."""

    def str_schema(self, schema: core_schema.StringSchema) -> Schema:
        return super().str_schema(schema) | {"type": ["string", "number"]}

    def datetime_schema(self, schema: core_schema.DatetimeSchema) -> Schema:
        # No `date-time` format, which would refuse a time with no zone.
        return {"type": ["string", "number"]}

    def model_schema(self, schema: core_schema.ModelSchema) -> Schema:
        """With each field's docstring. Pydantic's own setting for that reads the source whenever a command starts."""
        described = super().model_schema(schema)
        for model in (each for each in schema["cls"].__mro__ if issubclass(each, Model)):
            [definition] = ast.parse(inspect.getsource(model)).body
            for statements in pairwise(ast.iter_child_nodes(definition)):
                match statements:
                    case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(text)):
                        described["properties"][name]["description"] = text
        return described


def event_schemas() -> dict[str, Schema]:
    """Return the JSON Schema of each event, by event type."""
    schemas = {}
    for name, model in EVENT_MODELS.items():
        schema = model.model_json_schema(schema_generator=_AsAccepted)
        # The models default their `type` for the sake of Python callers; on the wire nothing else tells them apart.
        del schema["properties"]["type"]["default"]
        schemas[name] = _published(name, schema | {"required": ["type", *schema["required"]]})
    return schemas


def finding_schema(finding: type[Struct]) -> Schema:
    """The schema of `Finding.to_json`. The class is passed in because findings are a layer above events."""
    # Pydantic describes no Struct. A field that has a default is one that earlier releases did not print.
    own: list[Any] = [
        (each.name, each.type) if each.required else (each.name, each.type, dataclasses.field(default=None))
        for each in fields(finding)
    ]
    schema = TypeAdapter(dataclasses.make_dataclass("finding", own)).json_schema(schema_generator=_Untitled)
    for described in schema["properties"].values():
        described.pop("default", None)
    schema["properties"]["time"] = {"type": "string", "format": "date-time"}
    return _published("finding", schema | {"description": "One verdict, as `check --json` prints it."})


def _published(title: str, schema: Schema) -> Schema:
    return {"$schema": GenerateJsonSchema.schema_dialect, **schema, "title": title}


class _Allowed(NamedTuple):
    """What a schema allows at one path."""

    required: bool
    types: frozenset[str]
    words: frozenset[Any] | None  # None when any value of those types will do
    bounds: dict[str, float]


def breaking_changes(old: Schema, new: Schema, *, output: bool = False) -> list[str]:
    """List the changes from `old` to `new` that would break a user.

    An input schema may only become more permissive. An `output` schema, which users' programs read, may only become
    stricter.
    """
    before, after = dict(_paths(old, old, "$", True)), dict(_paths(new, new, "$", True))
    changes = [f"{path} is gone" for path in before if path not in after]
    for path, allowed in after.items():
        if path in before:
            wide, narrow = (allowed, before[path]) if output else (before[path], allowed)
            changes += [f"{path} changed {aspect}" for aspect in _narrowed(wide, narrow)]
        elif allowed.required and not output and path.rpartition(".")[0] in before:
            changes.append(f"{path} is new and required")
    return changes


def _narrowed(wide: _Allowed, narrow: _Allowed) -> Iterator[str]:
    if narrow.required and not wide.required:
        yield "whether it is required"
    if wide.types - narrow.types:
        yield "its types"
    if narrow.words is not None and (wide.words is None or wide.words - narrow.words):
        yield "its values"
    for bound, limit in narrow.bounds.items():
        if limit > wide.bounds.get(bound, -inf) if bound in _LOWER_BOUNDS else limit < wide.bounds.get(bound, inf):
            yield f"its {bound}"


def _paths(schema: Schema, root: Schema, path: str, required: bool) -> Iterator[tuple[str, _Allowed]]:
    options = [
        root["$defs"][option["$ref"].rpartition("/")[2]] if "$ref" in option else option
        for option in schema.get("anyOf", [schema])
    ]
    types: set[str] = set()
    for option in options:
        named = option.get("type", _ANY_TYPE)
        types |= {named} if isinstance(named, str) else set(named)
    if "number" in types:
        types.add("integer")
    choices = [
        [option["const"]] if "const" in option else option.get("enum", ())
        for option in options
        if option.get("type") != "null"
    ]
    words = frozenset(word for choice in choices for word in choice) if all(choices) else None
    bounds = {key: option[key] for option in options for key in (*_LOWER_BOUNDS, *_UPPER_BOUNDS) if key in option}
    yield path, _Allowed(required, frozenset(types), words, bounds)
    for option in options:
        for name, field in option.get("properties", {}).items():
            yield from _paths(field, root, f"{path}.{name}", name in option.get("required", ()))
        for key in ("items", "additionalProperties"):
            if isinstance(option.get(key), dict):
                yield from _paths(option[key], root, f"{path}[]", False)
