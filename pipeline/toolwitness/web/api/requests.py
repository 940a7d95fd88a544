"""Reading the API's requests, and writing its answers."""

from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any

import orjson
from aiohttp import web

from toolwitness.events.values import excerpt
from toolwitness.store.reads.filters import FILTERS
from toolwitness.web.access import identity_of
from toolwitness.web.auth.visitors import read_body
from toolwitness.web.refusals import Refusal

FILTER_PARAMETERS = (*FILTERS, *(each.alias for each in FILTERS.values() if each.alias))


def refuse_unknown(request: web.Request, known: Sequence[str]) -> None:
    query = request.query
    for name in query:  # one that was ignored would give a wrong total without a word
        if name not in known or (len(query.getall(name)) > 1 and name != "label"):
            raise bad_request(f"{excerpt(name, 40)!r} is unknown or repeated. Give any of {', '.join(known)} once.")


def reviewer_in(request: web.Request, body: Mapping[str, str]) -> str:
    identity = identity_of(request)
    reviewer = body.get("reviewer", identity.name)
    if identity.is_named and reviewer != identity.name:
        raise Refusal(HTTPStatus.FORBIDDEN, f"This token reviews as {identity.name}. Leave `reviewer` out.")
    return reviewer


async def object_in(request: web.Request, fields: Sequence[str], key: str, choices: Sequence[str]) -> dict[str, Any]:
    """The body: an object of texts, whose `key` is one of `choices`."""
    # No other site's page can send this type without a preflight, which is never granted.
    if request.content_type != "application/json":
        raise Refusal(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, "Send the body with `Content-Type: application/json`.")
    try:
        body = orjson.loads((await read_body(request)).decode("utf-8-sig"))
    except ValueError as error:
        raise bad_request(f"The body is not JSON in UTF-8: {error}.") from None
    if not isinstance(body, dict) or body.get(key) not in choices:
        raise bad_request(f"The body must be an object whose `{key}` is one of {', '.join(choices)}.")
    for name, value in body.items():
        if name not in fields or not isinstance(value, str | None):
            raise bad_request(f"{excerpt(name, 40)!r} is unknown or not text. The body takes {', '.join(fields)}.")
    return {name: value for name, value in body.items() if value is not None}


def json_response(value: object, status: int = HTTPStatus.OK) -> web.Response:
    return web.Response(body=orjson.dumps(value), status=status, content_type="application/json")


def bad_request(message: str) -> Refusal:
    return Refusal(HTTPStatus.BAD_REQUEST, message)
