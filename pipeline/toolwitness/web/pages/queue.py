"""The lists: blocks to review, what was unobservable, and a sample of the passes."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from aiohttp import web

from toolwitness.audit.auditor import wall_clock
from toolwitness.events.times import Micros
from toolwitness.findings.finding import Finding
from toolwitness.findings.review import outcome_of
from toolwitness.store.engine.database import Database
from toolwitness.store.reads.filters import FILTERS, NONE, PERIODS
from toolwitness.store.reads.queue import MAX_GROUPS, Group, count_of, groups_of, left_and_next, list_of, read_listed
from toolwitness.store.reads.reviews import reviews_of
from toolwitness.store.reads.totals import extent
from toolwitness.web.async_store import AsyncStore
from toolwitness.web.pages.confirmations import take_confirmation
from toolwitness.web.pages.marks import MAX_DECIDED_TOGETHER, write_marks
from toolwitness.web.pages.rendering import render
from toolwitness.web.selection import Selection

PAGE_ROWS = 50
_FACETS = ("agent", "tool", "check", "reason")
_GROUPS_SHOWN = 6


class Position(NamedTuple):
    """Where a finding stands in the list that led to it."""

    left: int
    queue_url: str
    skip_url: str | None
    form_action: str


def position(database: Database, query: Mapping[str, str], finding: Finding) -> Position:
    # A link from elsewhere has no filters, so continue with the list of findings that have the same verdict.
    selection = Selection.of(query, verdict=finding.verdict)
    left, following = left_and_next(database, selection.to_filter(wall_clock()), finding)
    page = page_asked(query)
    skip_url = following and selection.url(f"/findings/{following}", page=page)
    return Position(left, selection.url(page=page), skip_url, selection.url("/decisions", then="next", page=page))


def page_asked(query: Mapping[str, str]) -> int | None:
    """Return None for the first page, which an address leaves out."""
    asked = query.get("page", "")
    return int(asked) if re.fullmatch("[1-9][0-9]{0,5}", asked) and asked != "1" else None


async def get_queue(store: AsyncStore, request: web.Request) -> web.Response:
    selection, now = Selection.of(request.query), store.clock()
    page = page_asked(request.query) or 1
    listed = await store.run(lambda database: _list(database, selection, page, now))
    return render(
        request,
        "queue.html",
        section=selection.verdict,
        selection=selection,
        now=now,
        confirmation=take_confirmation(request),
        periods=PERIODS,
        review_states=FILTERS["review"].choices,
        **listed,
    )


def _list(database: Database, selection: Selection, page: int, now: Micros) -> dict[str, Any]:
    wanted = selection.to_filter(now)
    groups, similar, total, muted = _count(database, selection, now)
    start = min(page - 1, max(total - 1, 0) // PAGE_ROWS) * PAGE_ROWS
    # The rows, the count and "All" come from one query, so that they agree while findings arrive.
    # A list that is too long for one decision is offered in batches, and this is the one that holds the page.
    before = start - start % MAX_DECIDED_TOGETHER
    batch = list_of(database, wanted, offset=before, limit=MAX_DECIDED_TOGETHER) if total else []
    total = max(total if len(batch) == MAX_DECIDED_TOGETHER else 0, before + len(batch))
    findings = read_listed(database, batch[start - before :][:PAGE_ROWS])
    reviews = reviews_of(database, findings)
    return {
        "muted": muted if selection.hides_muted else 0,
        "total": total,
        "page": start // PAGE_ROWS + 1,
        "pages": max(1, -(-total // PAGE_ROWS)),
        "batch": {"before": before, "size": len(batch), "marks": write_marks(batch)},
        "rows": [(each, outcome_of(reviews.get(each.id, ())), each.id in reviews) for each in findings],
        "facets": {name: _choices(groups, selection, name) for name in _FACETS},
        "similar": [group for group in similar[:_GROUPS_SHOWN] if 1 < group.size < total],
        "store_is_empty": not groups and extent(database) is None,
    }


def _count(database: Database, selection: Selection, now: Micros) -> tuple[list[Group], list[Group], int, int]:
    """All groups, those that match, how many findings do, and how many more are muted."""
    wanted = selection.to_filter(now)
    counted = [
        group._replace(agent=group.agent or NONE, tool=group.tool or NONE)
        for group in groups_of(database, selection.wide().to_filter(now))
    ]
    groups, is_whole = [group for group in counted if group.size], len(counted) < MAX_GROUPS
    similar = [group for group in groups if _matches(group, selection)]
    total = sum(group.size for group in similar) if is_whole else count_of(database, wanted)
    muted = sum(group.muted for group in counted if _matches(group, selection))
    if selection.hides_muted and not is_whole:
        muted = count_of(database, replace(wanted, muted=True))
    return groups, similar, total, muted


def _matches(group: Group, selection: Selection, *, but: str = "") -> bool:
    return all(getattr(selection, name) in ("", getattr(group, name)) for name in _FACETS if name != but)


def _choices(groups: list[Group], selection: Selection, name: str) -> list[tuple[str, int]]:
    """Return each value of one filter, with the number of findings that match it and the other filters."""
    counts = Counter({chosen: 0} if (chosen := getattr(selection, name)) else {})
    for group in groups:
        if _matches(group, selection, but=name):
            counts[getattr(group, name)] += group.size
    return sorted(counts.items())
