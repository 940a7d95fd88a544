"""A whole conversation with its findings, a page at a time.

A page is a window of events. One event can hold thousands of messages, so a window is shown in sheets of entries.
"""

from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any

from aiohttp import web

from toolwitness.events.times import to_micros
from toolwitness.events.values import excerpt
from toolwitness.findings.finding import VERDICTS, Finding
from toolwitness.readers.validation import as_time
from toolwitness.store.engine.database import Database
from toolwitness.store.reads.filters import FindingFilter
from toolwitness.store.reads.findings import count_findings, select_findings
from toolwitness.store.reads.timeline import EventRow, StoredTimeline
from toolwitness.store.reads.words import Words
from toolwitness.web.async_store import AsyncStore
from toolwitness.web.pages.addresses import address, number_in
from toolwitness.web.pages.rendering import render
from toolwitness.web.pages.transcript import PARTS_JUDGED, Entry, ThreadNames, TranscriptView
from toolwitness.web.refusals import Refusal

EVENTS_PER_PAGE = 100
ENTRIES_PER_SHEET = 300

_LEAD = 5  # events before the one that a link names
_FAULTS_PER_PAGE = 5000


async def get_conversation(store: AsyncStore, request: web.Request) -> web.Response:
    def page(database: Database) -> web.Response:
        return render(request, "conversation.html", **_ConversationPage(database, request.query).values())

    return await store.run(page)


class _ConversationPage:
    def __init__(self, database: Database, query: Mapping[str, str]) -> None:
        self._database, self._query, self._name = database, query, query.get("name", "")
        self._timeline = timeline = StoredTimeline(database, self._name)
        start, end = number_in(query, "from", least=1), number_in(query, "to", least=1)
        self._total = timeline.total()
        if not self._total:
            raise Refusal(HTTPStatus.NOT_FOUND, f"There is no conversation {excerpt(self._name)!r} in this store.")
        self._finding, self._named = self._linked()
        self._alone = self._named is not None and "whole" in query
        # `_window` is what a link needs to come back to these same events.
        self._window: dict[str, object]
        if self._named and self._alone:
            self._rows, self._window = [self._named], {"event": self._named.id, "whole": 1}
        elif end:
            self._rows, self._window = timeline.ending(end, EVENTS_PER_PAGE), {"to": end}
        else:
            is_led = self._named is not None and not start
            first = self._named.number if self._named and is_led else start or 1
            lead = _LEAD if is_led else number_in(query, "lead", most=_LEAD) or 0
            self._rows = timeline.starting(first, EVENTS_PER_PAGE, lead=lead)
            self._window = {"from": first, "lead": lead or None}
        if not self._rows:
            raise Refusal(
                HTTPStatus.NOT_FOUND, f"The conversation {excerpt(self._name)!r} ends at event {self._total:,}."
            )

    def values(self) -> dict[str, Any]:
        rows, events = self._rows, {row.id for row in self._rows}
        faults = self._timeline.faults(events, limit=_FAULTS_PER_PAGE)
        is_crowded = len(faults) == _FAULTS_PER_PAGE
        if self._finding and self._finding not in faults:
            faults.append(self._finding)
        view = self._view(faults)
        blocks = self._blocks(view.entries)
        target, block = self._target(view, blocks)
        sheets = max(1, -(-len(view.entries) // ENTRIES_PER_SHEET))
        sheet = min(number_in(self._query, "sheet", least=1) or (sheets if "to" in self._query else 1), sheets)
        if target:
            sheet = view.entries.index(target) // ENTRIES_PER_SHEET + 1
        skipped = (sheet - 1) * ENTRIES_PER_SHEET
        entries = view.entries[skipped : skipped + ENTRIES_PER_SHEET]
        calls = {entry.label for entry in entries if entry.kind in ("call", "result")}
        for finding in self._timeline.passes(events, calls, PARTS_JUDGED):
            if finding != self._finding:
                view.place(finding)
        verdicts = dict.fromkeys(VERDICTS, 0)
        for (verdict, _, _), count in count_findings(self._database, FindingFilter(conversations=[self._name])).items():
            verdicts[verdict] += count
        if block:
            ahead = blocks[[each for each, _ in blocks].index(block) + 1 :]
        else:
            onward = set(view.entries[view.entries.index(target) if target else skipped :])
            ahead = [each for each in blocks if each[1] in onward]
        return {
            "name": self._name,
            "rows": rows,
            "total": self._total,
            "alone": self._alone,
            "entries": entries,
            "target": target,
            "sheet": sheet,
            "sheets": sheets,
            "verdicts": verdicts,
            "is_crowded": is_crowded,
            "links": self._links(sheet, sheets),
            "jump": self._jump(ahead) if verdicts["blocked"] else None,
        }

    def _linked(self) -> tuple[Finding | None, EventRow | None]:
        """The finding and the event that the address names."""
        query, finding, event = self._query, None, self._query.get("event")
        if "finding" in query:
            wanted = FindingFilter(ids=[query["finding"]], conversations=[self._name])
            finding = next(
                (each for each in list(select_findings(self._database, wanted, limit=1)) if each.events), None
            )
            event = finding.events[0] if finding else event
        if event is not None:
            if (row := self._timeline.with_id(event)) is None:
                raise Refusal(HTTPStatus.NOT_FOUND, f"This conversation has no event {excerpt(event, 80)!r}.")
            return finding, row
        if "at" not in query:
            return None, None
        try:
            return None, self._timeline.at(to_micros(as_time(query["at"])))
        except ValueError:
            raise Refusal(HTTPStatus.BAD_REQUEST, "`at` must be a time, such as 2026-03-01T09:30:00Z.") from None

    def _view(self, faults: Sequence[Finding]) -> TranscriptView:
        timeline, rows = self._timeline, self._rows
        text = self._query.get("text", "").strip()
        view = TranscriptView(ThreadNames(timeline, rows), sought=Words(text) if text else None)
        if not self._alone and any(row.type in ("model.call", "history.snapshot") for row in rows):
            for _, record in timeline.records(timeline.repeated_at(rows[0].number)):
                view.skip(record)
        by_event: dict[str, list[Finding]] = {}
        for finding in faults:
            by_event.setdefault(finding.events[0], []).append(finding)
        place = number_in(self._query, "part")
        for row, record in timeline.records(rows):
            view.add(row, record, by_event.pop(row.id, ()), linked=place if row == self._named else None)
        return view

    def _blocks(self, entries: Sequence[Entry]) -> list[tuple[Finding, Entry]]:
        """In the order of the events that show them, which is the same from whichever window they are seen."""
        numbers = {row.id: row.number for row in reversed(self._rows)}
        blocks = [(each, entry) for entry in entries for each in entry.findings if each.verdict == "blocked"]
        return sorted(blocks, key=lambda block: numbers.get(block[0].events[0], 0))

    def _target(
        self, view: TranscriptView, blocks: Sequence[tuple[Finding, Entry]]
    ) -> tuple[Entry | None, Finding | None]:
        """The entry to scroll to, and the block on it that the address names."""
        named, query = self._named, self._query
        if finding := self._finding:
            entry = next((entry for entry in view.entries if finding in entry.findings), None)
            return entry, finding if entry and finding.verdict == "blocked" and (finding, entry) in blocks else None
        if named is None or "sheet" in query or (self._alone and "part" not in query):
            return None, None
        if "block" in query and (first := next((each for each in blocks if each[0].events[0] == named.id), None)):
            return first[1], first[0]
        return view.linked or _sought(view.entries, named, query), None

    def _links(self, sheet: int, sheets: int) -> dict[str, str | None]:
        first, last = self._rows[0].number, self._rows[-1].number
        earlier = self._address(to=first - 1) if first > 1 and not self._alone else None
        later = self._address(**{"from": last + 1}) if last < self._total and not self._alone else None
        end = self._address(to=self._total) if later else self._address(**self._window, sheet=sheets)
        earlier = self._address(**self._window, sheet=sheet - 1) if sheet > 1 else earlier
        later = self._address(**self._window, sheet=sheet + 1) if sheet < sheets else later
        start = self._address(**self._window, sheet=1) if self._alone else self._address()
        return {"First": earlier and start, "Earlier": earlier, "Later": later, "Last": later and end}

    def _jump(self, ahead: Sequence[tuple[Finding, Entry]]) -> tuple[str, str] | None:
        if ahead:
            return "Next block", self._address(**self._window, finding=ahead[0][0].id)
        for label, after in (("Next block", self._rows[-1].number), ("First block", 0)):
            if row := self._timeline.next_blocked(after):
                return label, self._address(event=row.id, block=1)
        return None

    def _address(self, **values: object) -> str:
        return address("/conversation", name=self._name, **values)


def _sought(entries: Sequence[Entry], named: EventRow, query: Mapping[str, str]) -> Entry | None:
    """Events can share a time, so a message is also looked for in those that follow the named one."""
    later = [entry for entry in entries if entry.row and entry.row.number >= named.number]
    by_call = [entry for entry in later if entry.label == query.get("call")]
    by_text = [entry for entry in by_call or later if entry.parts]
    return next(iter(by_text or by_call or later), None)
