"""The JSON API: findings, their reviews, and originals."""

import re
from collections.abc import Mapping, Sequence
from functools import partial
from http import HTTPStatus
from typing import Any
from urllib.parse import quote

import orjson
from aiohttp import hdrs, web

from toolwitness.events.values import excerpt
from toolwitness.findings.finding import Finding
from toolwitness.findings.review import DECISIONS
from toolwitness.store.engine.database import Database
from toolwitness.store.reads.exports import Reviewed, page_of
from toolwitness.store.reads.filters import FILTERS
from toolwitness.store.reads.findings import FindingFilter, count_findings, select_findings
from toolwitness.store.reads.reviews import ReviewError, add_reviews, reviews_of, reviews_of_withdrawn
from toolwitness.store.reads.timeline import StoredTimeline
from toolwitness.web.app import Route
from toolwitness.web.async_store import AsyncStore
from toolwitness.web.auth.access import Rule, identity_of
from toolwitness.web.auth.visitors import read_body
from toolwitness.web.pages.search import get_hits
from toolwitness.web.refusals import Refusal
from toolwitness.web.selection import Selection

DEFAULT_LIMIT = 100
MAX_LIMIT = 1000

FILTER_PARAMETERS = (*FILTERS, *(each.alias for each in FILTERS.values() if each.alias))

_REVIEW_FIELDS = ("decision", "note", "verdict", "reason", "reviewer")
_CURSOR = re.compile("([0-9]{1,18})-([0-9a-f]{32})")


def api_routes(store: AsyncStore, rule: Rule) -> list[Route]:
    return [
        Route("GET", "/api/v1/findings", rule, partial(_list_findings, store)),
        Route("GET", "/api/v1/findings/{id}", rule, partial(_get_finding, store)),
        Route("POST", "/api/v1/findings/{id}/reviews", rule, partial(_add_review, store)),
        Route("GET", "/api/v1/conversations", rule, partial(get_hits, store)),
        Route("GET", "/api/v1/originals", rule, partial(_get_original, store)),
    ]


async def _list_findings(store: AsyncStore, request: web.Request) -> web.Response:
    query = request.query
    refuse_unknown(request, (*FILTER_PARAMETERS, "limit", "after"))
    given = query.get("limit", str(DEFAULT_LIMIT))
    if not re.fullmatch("[0-9]{1,9}", given) or not 1 <= (limit := int(given)) <= MAX_LIMIT:
        raise _bad(f"limit must be a number from 1 to {MAX_LIMIT}.")
    after = None
    if "after" in query:
        if not (cursor := _CURSOR.fullmatch(query["after"])):
            raise _bad("after cannot be read. Follow `next` of the page before.")
        after = int(cursor[1]), cursor[2]
    wanted = Selection.of(query).to_filter(store.clock())
    total, page = await store.run(
        lambda database: (count_findings(database, wanted).total(), page_of(database, wanted, limit + 1, after))
    )
    onward = None
    if len(page) > limit:
        last = page[limit - 1].finding
        onward = str(request.rel_url.update_query(after=f"{last.time}-{last.id}"))
    return json_response({"total": total, "findings": [each.to_json() for each in page[:limit]], "next": onward})


async def _get_finding(store: AsyncStore, request: web.Request) -> web.Response:
    def read(database: Database) -> Reviewed:
        finding = _standing(database, request.match_info["id"], HTTPStatus.GONE)
        return Reviewed(finding, reviews_of(database, [finding]).get(finding.id, []))

    return json_response((await store.run(read)).to_json())


async def _add_review(store: AsyncStore, request: web.Request) -> web.Response:
    body = await object_in(request, _REVIEW_FIELDS, "decision", DECISIONS)
    reviewer = reviewer_in(request, body)

    def add(database: Database) -> dict[str, Any]:
        finding = _standing(database, request.match_info["id"], HTTPStatus.CONFLICT)
        if any(name in body and body[name] != getattr(finding, name) for name in ("verdict", "reason")):
            now = f"{finding.verdict}, for {finding.reason}"
            raise Refusal(HTTPStatus.CONFLICT, f"The finding is now {now}. Nothing was recorded; look at it again.")
        decision, note = body["decision"], body.get("note", "")
        [review] = add_reviews(database, [finding], reviewer=reviewer, decision=decision, note=note, now=store.clock())
        return review.to_json()

    try:
        return json_response(await store.run(add), HTTPStatus.CREATED)
    except ReviewError as error:
        raise _bad(str(error)) from None


def refuse_unknown(request: web.Request, known: Sequence[str]) -> None:
    query = request.query
    for name in query:  # one that was ignored would give a wrong total without a word
        if name not in known or (len(query.getall(name)) > 1 and name != "label"):
            raise _bad(f"{excerpt(name, 40)!r} is unknown or repeated. Give any of {', '.join(known)} once.")


def reviewer_in(request: web.Request, body: Mapping[str, str]) -> str:
    identity = identity_of(request)
    reviewer = body.get("reviewer", identity.name)
    if identity.kind == "reviewer" and reviewer != identity.name:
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
        raise _bad(f"The body is not JSON in UTF-8: {error}.") from None
    if not isinstance(body, dict) or body.get(key) not in choices:
        raise _bad(f"The body must be an object whose `{key}` is one of {', '.join(choices)}.")
    for name, value in body.items():
        if name not in fields or not isinstance(value, str | None):
            raise _bad(f"{excerpt(name, 40)!r} is unknown or not text. The body takes {', '.join(fields)}.")
    return {name: value for name, value in body.items() if value is not None}


async def _get_original(store: AsyncStore, request: web.Request) -> web.Response:
    conversation, digest = request.query.get("conversation"), request.query.get("digest", "").lower()
    if conversation is None or not re.fullmatch("[0-9a-f]{64}", digest):
        raise _bad("Give `conversation`, and as `digest` the event's SHA-256 in hex.")
    stored = await store.run(lambda database: StoredTimeline(database, conversation).original(digest))
    if stored is None:
        raise Refusal(HTTPStatus.NOT_FOUND, "That conversation has no event with that digest.")
    # Only letters and digits of the agent's names are kept, so that they can name no path and end no header.
    name = "_".join(re.sub(r"\W+", "-", each)[:40].strip("-") for each in (conversation, stored.id, digest[:8]))
    plain = re.sub(r"[^\w-]", "-", name, flags=re.ASCII)
    disposition = {
        hdrs.CONTENT_DISPOSITION: f"attachment; filename=\"{plain}.json\"; filename*=UTF-8''{quote(name)}.json"
    }
    return web.Response(body=stored.original, content_type="application/octet-stream", headers=disposition)


def _standing(database: Database, name: str, if_withdrawn: HTTPStatus) -> Finding:
    for finding in list(select_findings(database, FindingFilter(ids=[name.lower()]), limit=1)):
        return finding
    if reviews_of_withdrawn(database, name.lower()):
        raise Refusal(if_withdrawn, "This finding was withdrawn. `toolwitness export` still has its reviews.")
    raise Refusal(HTTPStatus.NOT_FOUND, "There is no finding with this id. It must have all 32 characters.")


def json_response(value: object, status: int = HTTPStatus.OK) -> web.Response:
    return web.Response(body=orjson.dumps(value), status=status, content_type="application/json")


def _bad(message: str) -> Refusal:
    return Refusal(HTTPStatus.BAD_REQUEST, message)
