"""What is stored beside a conversation's new originals: their pieces, their messages' texts, and their repairs."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, field

from toolwitness.audit.store import AuditStore, StoredRepair
from toolwitness.events.models import Event, HistorySnapshot, ModelCall
from toolwitness.events.record import SMALLEST_SPLIT, Record
from toolwitness.events.values import canonical
from toolwitness.history.incremental.summariser import HistorySummary
from toolwitness.history.pieces import Piece, Splitter
from toolwitness.history.reading.exchange import Exchange
from toolwitness.history.transcript.texts import MessageText, NewTexts
from toolwitness.ledger.conversation import Conversation
from toolwitness.repair.excerpts import ExcerptMender

logger = logging.getLogger(__name__)


@dataclass
class NewRows:
    records: list[Record] = field(default_factory=list)
    pieces: list[Piece] = field(default_factory=list)
    messages: list[MessageText] = field(default_factory=list)
    repairs: list[StoredRepair] = field(default_factory=list)

    def write(self, store: AuditStore) -> None:
        """Messages and repairs go last, so that no view shows one of an event that a crash kept from being stored."""
        if self.pieces:
            store.write_pieces(self.pieces)
        store.write_records(self.records)
        self.write_texts(store)

    def write_texts(self, store: AuditStore) -> None:
        if self.repairs:
            store.write_repairs(self.repairs)
        if self.messages:
            store.write_messages(self.messages)


class RowDeriver:
    """One conversation's. It remembers what it has derived, so that nothing is written twice."""

    def __init__(self, stored_pieces: Iterable[bytes] = (), *, mends: bool = True) -> None:
        self._splitter = Splitter(stored_pieces)
        self._mender = ExcerptMender() if mends else None
        self._texts: dict[str, NewTexts] = {}  # by thread
        self._text_memory = 0

    @property
    def memory(self) -> int:
        return self._splitter.memory + self._text_memory + (self._mender.memory if self._mender else 0)

    def add(self, conversation: Conversation, record: Record, rows: NewRows) -> None:
        """Give the conversation a record. If it is new, add it to `rows` with all that is derived from it."""
        if self.add_texts(conversation, record, rows):
            is_long = len(record.original) >= SMALLEST_SPLIT
            record.pieces = self._splitter.keys_of(record, rows.pieces) if is_long else b""
            rows.records.append(record)

    def add_texts(self, conversation: Conversation, record: Record, rows: NewRows) -> bool:
        """As `add`, but `rows` gets only the messages and repairs. Tells whether the record is new."""

        def on_exchange(event: ModelCall | HistorySnapshot, exchange: Exchange, summary: HistorySummary | None) -> None:
            self._note_texts(record, event, exchange, rows)
            if self._mender and summary and summary.has_block:
                rows.repairs += _repair(self._mender, record, event, exchange, summary)

        if is_new := conversation.add(record, on_exchange):
            for event in () if record.is_plain else record.events:
                self._note_texts(record, event, None, rows)
        return is_new

    def _note_texts(self, record: Record, event: Event, exchange: Exchange | None, rows: NewRows) -> None:
        thread = event.thread or event.agent or ""
        if (texts := self._texts.get(thread)) is None:
            texts = self._texts[thread] = NewTexts(record.conversation, thread)
        before = texts.memory
        rows.messages += texts.of_exchange(exchange, record.time) if exchange else texts.of_event(event, record.time)
        self._text_memory += texts.memory - before


def _repair(
    mender: ExcerptMender,
    record: Record,
    event: ModelCall | HistorySnapshot,
    exchange: Exchange,
    summary: HistorySummary,
) -> list[StoredRepair]:
    """The repair follows from the record alone, so the order of arrival changes nothing. Never raises."""
    try:
        repair = mender.mend(event, exchange, summary)
        stored = StoredRepair(
            conversation=record.conversation,
            event=event.id,
            digest=record.digest.hex(),
            time=record.time,
            dialect=repair.dialect or "",
            edits=[
                {"action": e.action, "path": e.path, "call_id": e.call_id, "detail": e.detail} for e in repair.edits
            ],
            patch=list(repair.patch),
            unmended=[each._asdict() for each in repair.unmended],
            warnings=list(repair.warnings),
        )
        canonical(tuple(stored))  # what cannot be written must fail here, not in the batch's insert
    except Exception:
        logger.exception("Event %r of conversation %r is stored without a repair.", event.id, record.conversation)
        return []
    return [stored] if stored.edits or stored.unmended else []
