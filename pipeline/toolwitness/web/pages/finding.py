"""The page on which a person decides whether a finding is right."""

from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any, NamedTuple

from aiohttp import web

from toolwitness.events.values import excerpt
from toolwitness.findings.catalogue import CAUSES, OWN_REASONS, REASONS
from toolwitness.findings.finding import Finding
from toolwitness.findings.review import MAX_NOTE_CHARS, Review, outcome_of
from toolwitness.store.causes import story_of
from toolwitness.store.database import Database
from toolwitness.store.queries import FindingFilter, select_findings
from toolwitness.store.repairs import repair_of
from toolwitness.store.reviews import reviews_of, reviews_of_withdrawn
from toolwitness.store.timeline import window_around
from toolwitness.web.async_store import AsyncStore
from toolwitness.web.pages.evidence import FindingEvidence, repair_panels
from toolwitness.web.pages.queue import decided_notice, position
from toolwitness.web.pages.rendering import render
from toolwitness.web.pages.transcript import Entry, ShownEvent, TranscriptView
from toolwitness.web.refusals import Refusal

_EVENTS_BEFORE, _EVENTS_AFTER = 16, 8
_PARTS_PER_EVENT = 30
_OPEN_BEFORE, _OPEN_AFTER = 4, 8  # entries around the mark that are not folded
_CHECKS_OF_HISTORIES = ("pairing", "arguments", "history", "response")


class ShownReview(NamedTuple):
    review: Review
    replaced: bool  # its reviewer has decided again since


async def get_finding(store: AsyncStore, request: web.Request) -> web.Response:
    def page(database: Database) -> web.Response:
        name = request.match_info["id"]
        if finding := next(iter(list(select_findings(database, FindingFilter(ids=[name]), limit=1))), None):
            return render(request, "finding.html", **_page_values(database, finding, request.query))
        if reviews := reviews_of_withdrawn(database, name):
            return render(request, "withdrawn.html", seen=reviews[-1].seen, reviews=_shown_reviews(reviews))
        raise Refusal(
            HTTPStatus.NOT_FOUND,
            f"There is no finding {excerpt(name, 80)}. Check the address; a later event may also have withdrawn it.",
        )

    return await store.run(page)


def _page_values(database: Database, finding: Finding, query: Mapping[str, str]) -> dict[str, Any]:
    window = window_around(database, finding.conversation, finding.events, before=_EVENTS_BEFORE, after=_EVENTS_AFTER)
    readings = ShownEvent.all_of(window.previews)
    case = FindingEvidence(finding, readings)
    reviews = reviews_of(database, [finding]).get(finding.id, [])
    mendable = finding.verdict == "blocked" and finding.check in _CHECKS_OF_HISTORIES and finding.events
    repair = repair_of(database, finding.conversation, finding.events[0]) if mendable else None
    return {
        "section": finding.verdict,
        "finding": finding,
        "reason": REASONS.get((finding.check, finding.reason), OWN_REASONS[finding.verdict]),
        "cause": CAUSES.get(finding.evidence.get("cause", "")),
        "story": story_of(database, finding),
        "panels": case.panels(),
        "facts": case.facts(),
        "mending": list(repair_panels(repair)) if repair else [],
        "originals": [reading.preview for reading in case.readings],
        "window": window,
        "timeline": _folded(TranscriptView(readings, case.subject, parts_per_event=_PARTS_PER_EVENT).entries),
        "reviews": _shown_reviews(reviews),
        "outcome": outcome_of(reviews),
        "position": position(database, query, finding),
        "notice": decided_notice(query),
        "note_limit": MAX_NOTE_CHARS,
    }


def _folded(entries: list[Entry]) -> tuple[list[Entry], list[Entry], list[Entry]]:
    """Split the entries into those folded before the marked ones, those shown, and those folded after.

    A single entry is never folded.
    """
    marks = [place for place, entry in enumerate(entries) if entry.marked] or [0]
    start, end = marks[0] - _OPEN_BEFORE, marks[-1] + _OPEN_AFTER
    start, end = start if start > 1 else 0, end if end < len(entries) - 1 else len(entries)
    return entries[:start], entries[start:end], entries[end:]


def _shown_reviews(reviews: Sequence[Review]) -> list[ShownReview]:
    """Newest first."""
    latest = {review.reviewer: review for review in reviews if not review.stale}
    return [
        ShownReview(review, not review.stale and latest[review.reviewer] is not review) for review in reversed(reviews)
    ]
