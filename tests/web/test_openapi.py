"""The OpenAPI document is held to the routes, and to what they answer."""

from unittest.mock import Mock

from jsonschema import Draft202012Validator
from openapi_spec_validator import validate

from tests import builders as b
from tests.store.problems import store_events
from tests.web.sites import visiting
from tests.web.test_projects import ROUTES
from toolwitness.web.api.openapi import document
from toolwitness.web.app import probe_routes
from toolwitness.web.intake.routes import intake_routes

OPERATIONS = {
    (method.upper(), path): operation
    for path, item in document()["paths"].items()
    for method, operation in item.items()
    if method != "servers"
}


def test_it_is_valid_and_has_exactly_the_routes_for_programs():
    validate(document())
    routes = [*intake_routes(Mock()), *probe_routes(Mock(), Mock()), *(r for r in ROUTES if r.path.startswith("/api/"))]
    assert OPERATIONS.keys() == {(each.method, each.path) for each in routes} - {("POST", "/v1/records")}  # internal


def closed(schema):
    """A field that the document does not name must fail."""
    return schema | {"unevaluatedProperties": False} if "properties" in schema else schema


@visiting()
async def test_each_answer_fits_its_schema(client, database):
    store_events(database, b.events_of([b.request(b.QUESTION, b.asks("a"), b.NUDGE, **b.UNPAIRED)]))
    whole = await (await client.get("/api/v1/openapi.json")).json()
    schemas = whole["components"]["schemas"]
    schemas |= {name: closed(each) for name, each in schemas.items() if name != "Finding"}
    [finding] = (await (await client.get("/api/v1/findings?check=response")).json())["findings"]
    [(digest,)] = database.rows("SELECT digest FROM events")
    given = {"conversation": "trip", "digest": digest, "q": "ferry", "review": "any"}
    bodies = {"addReview": {"decision": "correct"}, "addStatus": {"status": "muted", "until": "7d"}}
    for (method, path), operation in sorted(OPERATIONS.items(), reverse=True):
        if not path.startswith("/api/"):
            continue
        names = [each.get("name") or each["$ref"].rpartition("/")[2] for each in operation.get("parameters", ())]
        address = path.format(id=finding["problem" if "/problems" in path else "id"])
        query = {name: given[name] for name in names if name in given}
        answer = await client.request(method, address, params=query, json=bodies.get(operation["operationId"]))
        content = operation["responses"][str(answer.status)]["content"][answer.content_type]
        if "schema" in content:
            Draft202012Validator(whole | content["schema"]).validate(await answer.json())
