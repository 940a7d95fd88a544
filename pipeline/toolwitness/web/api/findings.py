"""The JSON API: findings, their reviews, and originals."""

import re
from http import HTTPStatus
from typing import Any
from urllib.parse import quote

from aiohttp import hdrs, web

from toolwitness.errors import Conflict, Withdrawn
from toolwitness.findings.review import DECISIONS
from toolwitness.services.caller import Caller
from toolwitness.services.explaining import explain, read_transcript, repair_for
from toolwitness.services.findings import decide, finding_named, reviewed_page, with_reviews
from toolwitness.services.originals import download, download_example
from toolwitness.store.reads.filters import FILTERS
from toolwitness.web.api.requests import (
    FILTER_PARAMETERS,
    bad_request,
    json_response,
    object_in,
    refuse_unknown,
    reviewer_in,
)
from toolwitness.web.async_store import AsyncStore
from toolwitness.web.projects import ProjectRoute
from toolwitness.web.search import find_hits
from toolwitness.web.selection import Selection

DEFAULT_LIMIT = 100
MAX_LIMIT = 1000


_REVIEW_FIELDS = ("decision", "note", "verdict", "reason", "reviewer")
_CURSOR = re.compile("([0-9]{1,18})-([0-9a-f]{32})")


async def _list_findings(store: AsyncStore, request: web.Request) -> web.Response:
    query = request.query
    refuse_unknown(request, (*FILTER_PARAMETERS, "limit", "after"))
    given = query.get("limit", str(DEFAULT_LIMIT))
    if not re.fullmatch("[0-9]{1,9}", given) or not 1 <= (limit := int(given)) <= MAX_LIMIT:
        raise bad_request(f"limit must be a number from 1 to {MAX_LIMIT}.")
    after = None
    if "after" in query:
        if not (cursor := _CURSOR.fullmatch(query["after"])):
            raise bad_request("after cannot be read. Follow `next` of the page before.")
        after = int(cursor[1]), cursor[2]
    wanted = Selection.of(query).to_filter(store.clock())
    total, page = await store.ask(request, reviewed_page, wanted, limit + 1, after)
    onward = None
    if len(page) > limit:
        last = page[limit - 1].finding
        onward = str(request.rel_url.update_query(after=f"{last.time}-{last.id}"))
    return json_response({"total": total, "findings": [each.to_json() for each in page[:limit]], "next": onward})


async def _get_finding(store: AsyncStore, request: web.Request) -> web.Response:
    reviewed = await store.ask(
        request, lambda caller: with_reviews(caller, finding_named(caller, request.match_info["id"]))
    )
    return json_response(reviewed.to_json())


async def _get_explanation(store: AsyncStore, request: web.Request) -> web.Response:
    return json_response(await store.ask(request, explain, request.match_info["id"]))


async def _get_repair(store: AsyncStore, request: web.Request) -> web.Response:
    return json_response(await store.ask(request, repair_for, request.match_info["id"]))


async def _get_example(store: AsyncStore, request: web.Request) -> web.Response:
    example = await store.ask(request, download_example, request.match_info["id"])
    headers = {hdrs.CONTENT_DISPOSITION: f'attachment; filename="{example.finding.id[:8]}.jsonl"'}
    return web.Response(body=example.text, content_type="application/octet-stream", headers=headers)


async def _get_transcript(store: AsyncStore, request: web.Request) -> web.Response:
    refuse_unknown(request, ("conversation", "from"))
    conversation, start = request.query.get("conversation"), request.query.get("from", "1")
    if conversation is None or not re.fullmatch("[1-9][0-9]{0,8}", start):
        raise bad_request("Give `conversation`, and as `from` the number of an event, from 1.")
    return json_response(await store.ask(request, read_transcript, conversation, int(start)))


async def _add_review(store: AsyncStore, request: web.Request) -> web.Response:
    body = await object_in(request, _REVIEW_FIELDS, "decision", DECISIONS)

    def add(caller: Caller) -> dict[str, Any]:
        try:
            finding = finding_named(caller, request.match_info["id"])
        except Withdrawn as error:
            raise Conflict(str(error)) from None
        if any(name in body and body[name] != getattr(finding, name) for name in ("verdict", "reason")):
            now = f"{finding.verdict}, for {finding.reason}"
            raise Conflict(f"The finding is now {now}. Nothing was recorded; look at it again.")
        return decide(caller, [finding], body["decision"], body.get("note", ""))[0].to_json()

    return json_response(await store.ask(reviewer_in(request, body), add), HTTPStatus.CREATED)


async def _list_conversations(store: AsyncStore, request: web.Request) -> web.Response:
    if not {"q", "page", *FILTER_PARAMETERS}.issuperset(request.query):  # or the list would be wrong without a word
        raise bad_request(f"A parameter is unknown. Give any of q, page, {', '.join(FILTERS)}.")
    found = await find_hits(store, request)
    hits = [hit.to_json() for hit in found.hits]
    return json_response({"conversations": hits, "notice": found.notice, "next": found.next})


async def _get_original(store: AsyncStore, request: web.Request) -> web.Response:
    conversation, digest = request.query.get("conversation"), request.query.get("digest", "").lower()
    if conversation is None or not re.fullmatch("[0-9a-f]{64}", digest):
        raise bad_request("Give `conversation`, and as `digest` the event's SHA-256 in hex.")
    stored = await store.ask(request, download, conversation, digest)
    # Only letters and digits of the agent's names are kept, so that they can name no path and end no header.
    name = "_".join(re.sub(r"\W+", "-", each)[:40].strip("-") for each in (conversation, stored.id, digest[:8]))
    plain = re.sub(r"[^\w-]", "-", name, flags=re.ASCII)
    disposition = {
        hdrs.CONTENT_DISPOSITION: f"attachment; filename=\"{plain}.json\"; filename*=UTF-8''{quote(name)}.json"
    }
    return web.Response(body=stored.original, content_type="application/octet-stream", headers=disposition)


FINDING_ROUTES = [
    ProjectRoute("GET", "/api/v1/findings", "viewer", _list_findings),
    ProjectRoute("GET", "/api/v1/findings/{id}", "viewer", _get_finding),
    ProjectRoute("GET", "/api/v1/findings/{id}/explanation", "viewer", _get_explanation),
    ProjectRoute("GET", "/api/v1/findings/{id}/repair", "viewer", _get_repair),
    ProjectRoute("GET", "/api/v1/findings/{id}/example", "admin", _get_example),
    ProjectRoute("GET", "/api/v1/transcript", "viewer", _get_transcript),
    ProjectRoute("POST", "/api/v1/findings/{id}/reviews", "reviewer", _add_review),
    ProjectRoute("GET", "/api/v1/conversations", "viewer", _list_conversations),
    ProjectRoute("GET", "/api/v1/originals", "admin", _get_original),
]
