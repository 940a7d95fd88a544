"""The events that a finding rests on, read once for both its evidence and its conversation."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

from toolwitness.dialects.providers.pointers import pointers_in
from toolwitness.dialects.shape import Block, Path
from toolwitness.events.models import (
    CitationCheck,
    DraftDecision,
    HistorySnapshot,
    ModelCall,
)
from toolwitness.events.record import Record
from toolwitness.findings.finding import Finding
from toolwitness.history.reading.exchange import Exchange, read_exchange
from toolwitness.history.rules.blame import blame
from toolwitness.history.transcript.lines import parts_of
from toolwitness.store.engine.database import Database
from toolwitness.store.reads.filters import FindingFilter
from toolwitness.store.reads.findings import select_findings
from toolwitness.store.reads.timeline import EventRow, StoredTimeline
from toolwitness.web.pages.transcript import Highlight

E = TypeVar("E")

_EVENTS_BEFORE, _EVENTS_AFTER = 16, 8
_MOST_NAMED = 20
_MOST_CITATIONS = 1000


@dataclass
class NamedEvent:
    """An original that a finding rests on."""

    row: EventRow
    record: Record

    @property
    def event(self) -> ModelCall | HistorySnapshot | None:
        return next((each for each in self.record.events if isinstance(each, ModelCall | HistorySnapshot)), None)

    @cached_property
    def exchange(self) -> Exchange | None:
        return read_exchange(self.event) if self.event else None

    @property
    def text(self) -> str:
        return self.record.original.decode(errors="replace")


class FindingEvents:
    """A finding, the events that it rests on, and their neighbours."""

    def __init__(self, database: Database, finding: Finding) -> None:
        self.finding, self.evidence, self.database = finding, finding.evidence, database
        self.timeline = StoredTimeline(database, finding.conversation)
        rows = self.timeline.around(finding.events, before=_EVENTS_BEFORE, after=_EVENTS_AFTER)
        self.window = list(self.timeline.records(rows))
        self.readings = [NamedEvent(*each) for name in finding.events for each in self.window if each[0].id == name]
        self.events = [event for each in self.readings for event in each.record.events]
        refused = self.readings[0].exchange if self.readings and finding.check == "response" else None
        self.subject = Highlight(finding, _named_by_error(refused) if refused else ())

    def event(self, kind: type[E]) -> E | None:
        """Return the finding's event of this kind.

        An original may hold several calls, so the subject's is preferred.
        """
        events = (event for event in self.events if isinstance(event, kind))
        return max(events, key=lambda event: self.subject.is_call(getattr(event, "call_id", None)), default=None)

    def sound_citations(self, faulty: Sequence[CitationCheck]) -> list[CitationCheck]:
        """The latest checks of a draft's other citations, which its finding does not name."""
        decision, shown = self.event(DraftDecision), {each.citation for each in faulty}
        wanted = FindingFilter(
            conversations=[self.finding.conversation], checks=["citation"], until=self.finding.time + 1
        )
        latest: dict[str, str] = {}
        for each in list(select_findings(self.database, wanted, limit=_MOST_CITATIONS)) if decision else ():
            if decision and each.evidence.get("draft") == decision.draft and each.subject not in shown:
                latest.setdefault(each.subject, each.events[0])
        records = self.timeline.in_order(list(latest.values())[: max(0, _MOST_NAMED // 2 - len(faulty))])
        return [event for record in records for event in record.events if isinstance(event, CitationCheck)]

    def part(self, kind: type[E]) -> E | None:
        parts = (
            part
            for each in self.readings
            if each.exchange
            for half in (each.exchange.history, each.exchange.answer)
            for _, part in parts_of(half)
            if self.subject.is_part(each.row.id, part)
        )
        return next((part for part in parts if isinstance(part, kind)), None)


def _named_by_error(exchange: Exchange) -> list[Path]:
    """The parts that the provider's error points at, by their places or by their ids."""
    history, error = exchange.history, exchange.answer and exchange.answer.error
    if not (history and error):
        return []
    if (found := blame(exchange, ())) and found.path:
        return [found.path]
    pointers = pointers_in(error)
    paths: list[Path] = []
    if not (history.has_gaps or history.dialect.is_framework):  # else the provider counted other messages
        paths += [(history.key, index) for key, index, *_ in pointers.paths if key in ("", history.key)]
    halves = (part for _, part in parts_of(history) if not isinstance(part, Block))
    return paths + [half.path for half in halves if half.id in pointers.words][:_MOST_NAMED]
