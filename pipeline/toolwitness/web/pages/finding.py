"""The page on which a person decides whether a finding is right."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from http import HTTPStatus
from typing import Any, NamedTuple

from aiohttp import web

from toolwitness.errors import NotFound
from toolwitness.events.values import counted, excerpt
from toolwitness.findings.catalogue import CAUSES, OWN_REASONS, REASONS
from toolwitness.findings.finding import Finding
from toolwitness.findings.review import MAX_NOTE_CHARS, Review, outcome_of
from toolwitness.services.caller import Caller
from toolwitness.services.findings import finding_named
from toolwitness.store.engine.database import Database
from toolwitness.store.reads.causes import story_of
from toolwitness.store.reads.reviews import reviews_of, reviews_of_withdrawn
from toolwitness.web.access import identity_of
from toolwitness.web.async_store import AsyncStore
from toolwitness.web.pages.confirmations import take_confirmation
from toolwitness.web.pages.evidence import facts_of, panels_of
from toolwitness.web.pages.finding_events import FindingEvents
from toolwitness.web.pages.queue import position
from toolwitness.web.pages.rendering import render
from toolwitness.web.pages.transcript import Entry, ThreadNames, TranscriptView, abridged, gap
from toolwitness.web.refusals import Refusal

_ENTRIES_AROUND, _MARKS_SHOWN = 20, 5
_OPEN_BEFORE, _OPEN_AFTER = 4, 8  # entries around the mark that are not folded


class ShownReview(NamedTuple):
    review: Review
    replaced: bool  # its reviewer has decided again since


async def get_finding(store: AsyncStore, request: web.Request) -> web.Response:
    def page(database: Database) -> web.Response:
        name, caller = request.match_info["id"], Caller(identity_of(request).name, database, store.clock())
        with suppress(NotFound):
            values = _page_values(caller, finding_named(caller, name), request.query)
            return render(request, "finding.html", confirmation=take_confirmation(request), **values)
        if reviews := reviews_of_withdrawn(database, name):
            return render(request, "withdrawn.html", seen=reviews[-1].seen, reviews=_shown_reviews(reviews))
        raise Refusal(
            HTTPStatus.NOT_FOUND,
            f"There is no finding {excerpt(name, 80)}. Check the address; a later event may also have withdrawn it.",
        )

    return await store.run(page)


def _page_values(caller: Caller, finding: Finding, query: Mapping[str, str]) -> dict[str, Any]:
    case = FindingEvents(database := caller.database, finding)
    panels, mending = panels_of(case)
    reviews = reviews_of(database, [finding]).get(finding.id, [])
    return {
        "section": finding.verdict,
        "finding": finding,
        "reason": REASONS.get((finding.check, finding.reason), OWN_REASONS[finding.verdict]),
        "cause": CAUSES.get(finding.evidence.get("cause", "")),
        "story": story_of(database, finding),
        "panels": panels,
        "facts": facts_of(finding),
        "mending": mending,
        "originals": [reading.row for reading in case.readings],
        "total": case.timeline.total(),
        "numbers": [row.number for row, _ in case.window],
        "timeline": _folded(_entries(case)),
        "reviews": _shown_reviews(reviews),
        "outcome": outcome_of(reviews),
        "position": position(database, query, finding),
        "note": next((each.note for each in reversed(reviews) if each.reviewer == caller.name and not each.stale), ""),
        "note_limit": MAX_NOTE_CHARS,
    }


def _entries(case: FindingEvents) -> list[Entry]:
    """The conversation around the finding's subject."""
    view, previous = TranscriptView(ThreadNames(case.timeline, [row for row, _ in case.window]), case.subject), None
    for row, record in case.window:
        if previous and row.number > previous + 1:
            view.entries.append(gap(counted(row.number - previous - 1, "event")))
        view.add(row, record)
        previous = row.number
    if case.window and not any(each.marked for each in view.entries):
        for entry in filter(None, [view.entry_of_event(case.finding.events[0])]):
            entry.marked = True
    marks = [place for place, entry in enumerate(view.entries) if entry.marked][:_MARKS_SHOWN]
    near = (place + step for place in marks for step in range(-_ENTRIES_AROUND, _ENTRIES_AROUND + 1))
    return abridged(view.entries, near, lambda hidden: counted(len(hidden), "step"))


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
