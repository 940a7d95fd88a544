"""One message, original or passage in full, a step at a time, and the pictures in a message."""

import re
from http import HTTPStatus
from typing import Any

from aiohttp import web

from toolwitness.services.transcript import TranscriptItem, TranscriptReader
from toolwitness.store.engine.database import Database
from toolwitness.store.reads.filters import FindingFilter
from toolwitness.store.reads.findings import select_findings
from toolwitness.store.reads.originals import StoredOriginal
from toolwitness.store.reads.timeline import EventRow, StoredTimeline
from toolwitness.web.async_store import AsyncStore
from toolwitness.web.pages.addresses import address, number_in
from toolwitness.web.pages.evidence import panels_of
from toolwitness.web.pages.finding_events import FindingEvents
from toolwitness.web.pages.media import decode
from toolwitness.web.pages.passages import readable
from toolwitness.web.pages.rendering import render
from toolwitness.web.pages.transcript import entry_of, media_shown, text_of
from toolwitness.web.refusals import Refusal

STEP_CHARS = 50_000
_BACK = "Back to the finding"
_A_FINDING = re.compile(r"(/p/[\w-]+)?/findings/\w+(\?[!-~]*)?")


async def get_message(store: AsyncStore, request: web.Request) -> web.Response:
    """Without `part`, the whole original."""

    def page(database: Database) -> web.Response:
        stored, place = _original(database, request), number_in(request.query, "part")
        row = EventRow(0, stored.id, stored.digest.hex(), stored.type, stored.time, len(stored.original))
        back = "Back to the conversation", address("/conversation", name=stored.conversation, event=row.id, part=place)
        values: dict[str, Any] = {"name": stored.conversation, "row": row, "back": _back(request) or back}
        if place is None:
            text, is_exact = stored.original.decode(errors="replace"), "exact" in request.query
            return _step(request, f"Event {row.id}", text if is_exact else readable(text), is_exact=is_exact, **values)
        entry = entry_of(item := _item(stored, place), row)
        return _step(request, f"{entry.title} {entry.label}", text_of(item), entry=entry, **values)

    return await store.run(page)


async def get_picture(store: AsyncStore, request: web.Request) -> web.Response:
    def picture(database: Database) -> web.Response:
        item = _item(_original(database, request), number_in(request.query, "part") or 0)
        index = number_in(request.query, "index") or 0
        for media in media_shown(item)[index : index + 1]:
            if media.picture_type and (body := decode(media.data)):
                return web.Response(body=body, content_type=media.picture_type)
        raise Refusal(HTTPStatus.NOT_FOUND, "That message has no such picture.")

    return await store.run(picture)


async def get_passage(store: AsyncStore, request: web.Request) -> web.Response:
    def page(database: Database) -> web.Response:
        place = number_in(request.query, "number") or 0
        for finding in list(select_findings(database, FindingFilter(ids=[request.match_info["id"]]), limit=1)):
            own, mending = panels_of(FindingEvents(database, finding))
            for passage in [each for panel in own + mending for each in panel.passages][place : place + 1]:
                text = passage.whole or "".join(span.text for span in passage.spans)
                return _step(request, passage.label, text, back=_back(request) or (_BACK, f"/findings/{finding.id}"))
        raise Refusal(HTTPStatus.NOT_FOUND, "There is no such passage. A later event may have changed its finding.")

    return await store.run(page)


def _back(request: web.Request) -> tuple[str, str] | None:
    """The finding that led here, with its filters."""
    return (_BACK, given) if _A_FINDING.fullmatch(given := request.query.get("back", "")) else None


def _original(database: Database, request: web.Request) -> StoredOriginal:
    if stored := StoredTimeline(database, request.query.get("name", "")).original(request.query.get("digest", "")):
        return stored
    raise Refusal(HTTPStatus.NOT_FOUND, "That conversation has no event with that digest.")


def _item(stored: StoredOriginal, place: int) -> TranscriptItem:
    if item := next(
        (each for each in TranscriptReader().items(stored.record()) if each.place == place and each.part), None
    ):
        return item
    raise Refusal(HTTPStatus.NOT_FOUND, "That event has no such message.")


def _step(request: web.Request, title: str, text: str, **values: Any) -> web.Response:
    start = min(number_in(request.query, "from") or 0, max(0, len(text) - 1))
    end = min(start + STEP_CHARS, len(text))

    def link(at: int, is_wanted: bool) -> str | None:
        return str(request.rel_url.update_query({"from": max(0, at)})) if is_wanted else None

    links = {
        "First": link(0, start > 0),
        "Earlier": link(start - STEP_CHARS, start > 0),
        "Later": link(end, end < len(text)),
        "Last": link(len(text) - STEP_CHARS, end < len(text)),
    }
    values = {
        "entry": None,
        "row": None,
        "is_exact": False,
        "title": title,
        "links": links,
        "length": len(text),
        **values,
    }
    return render(request, "full_text.html", text=text[start:end], start=start, end=end, **values)
