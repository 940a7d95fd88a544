"""The OpenAPI document. openapi.yaml has the routes, and this adds what the code defines: filters, events, findings."""

from functools import cache
from importlib.resources import files
from typing import Any

import orjson
import yaml
from aiohttp import web

from toolwitness import __version__
from toolwitness.events.schemas import event_schemas, finding_schema
from toolwitness.findings.finding import Finding
from toolwitness.store.reads.filters import FILTERS, Filter
from toolwitness.web.api.requests import json_response

PATH = "/api/v1/openapi.json"


@cache
def document() -> dict[str, Any]:
    whole: dict[str, Any] = yaml.safe_load(files(__package__).joinpath("openapi.yaml").read_text(encoding="utf-8"))
    whole["info"]["version"] = __version__
    components, events = whole["components"], event_schemas()
    for name, schema in (events | {"Finding": finding_schema(Finding)}).items():
        own = {key: value for key, value in schema.items() if key not in ("$id", "$schema")}
        moved = orjson.dumps(own).replace(b'"#/$defs/', f'"#/components/schemas/{name}/$defs/'.encode())
        components["schemas"][name] = orjson.loads(moved)
    components["schemas"]["Event"] = {"anyOf": [{"$ref": f"#/components/schemas/{name}"} for name in events]}
    components["parameters"] |= {name: _parameter(each) for name, each in FILTERS.items()}
    for path, operations in whole["paths"].items():
        for operation in operations.values():
            if operation.pop("x-filters", False):
                filters = [{"$ref": f"#/components/parameters/{name}"} for name in FILTERS]
                operation["parameters"] = [*operation.get("parameters", ()), *filters]
            if path.startswith("/api/") and path != PATH:
                operation["responses"]["default"] = {"$ref": "#/components/responses/Refusal"}
        if not path.startswith("/api/") or path == PATH:
            operations["servers"] = whole["servers"][:1]
    return whole


def _parameter(each: Filter) -> dict[str, Any]:
    schema: dict[str, Any] = {"type": "string"} | ({"enum": list(each.choices)} if each.choices else {})
    schema = {"type": "array", "items": schema} if each.name == "label" else schema
    return {"name": each.name, "in": "query", "description": f"{each.help}.", "schema": schema}


async def get_document(request: web.Request) -> web.Response:
    return json_response(document())
