"""Which of a conversation's stored spans belong elsewhere, and what is left of it without them."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from toolwitness.audit.derived import NewRows, RowDeriver
from toolwitness.audit.store import AuditStore, Move
from toolwitness.audit.stored_conversation import StoredConversation
from toolwitness.audit.traces import TraceEntry, entry_of, is_unnamed, traces_of
from toolwitness.events.record import Record
from toolwitness.events.times import HOUR


@dataclass
class Departure:
    """One conversation's records, sorted into those that stay and those that leave."""

    entries: list[TraceEntry] = field(default_factory=list)  # of its unnamed spans, as they are stored
    staying: list[Record] = field(default_factory=list)
    leaving: list[Move] = field(default_factory=list)

    @property
    def hours(self) -> set[int]:
        """In which it can have a finding."""
        return {record.time // HOUR for record in self.staying} | {entry.time // HOUR for entry in self.entries}

    @property
    def is_due(self) -> bool:
        """Whether something is to leave, or a crash has interrupted its leaving."""
        return any(
            new.state == "gone" != old.state for old, new in zip(self.entries, self.marked(is_over=True), strict=True)
        ) or bool(self.leaving)

    def limited_to(self, copied: Collection[Move]) -> "Departure":
        """With only those leaving that have been copied."""
        digests = {move.record.digest for move in copied}
        staying = self.staying + [move.record for move in self.leaving if move.record.digest not in digests]
        return Departure(self.entries, staying, [move for move in self.leaving if move.record.digest in digests])

    def marked(self, *, is_over: bool) -> Iterator[TraceEntry]:
        """Its entries, as they are to be written before the move and after it."""
        staying = {entry_of(record).key for record in self.staying if is_unnamed(record)}
        for entry in self.entries:
            if entry.key in staying:
                yield entry._replace(state="filed")
            else:
                yield entry._replace(state="gone" if is_over else "leaving")

    def fill(self, remainder: StoredConversation) -> NewRows:
        """Give a new conversation the records that stay. Returns their messages, and after a crash their repairs."""
        deriver, rows = RowDeriver(mends=not remainder.checkpoint.judged), NewRows()
        for record in self.staying:
            if record.is_plain:
                remainder.conversation.add(record)
            else:
                deriver.add_texts(remainder.conversation, record, rows)
        return rows


def departures_from(store: AuditStore, names: Collection[str]) -> dict[str, Departure]:
    """Of those conversations that have ever held a span that names none."""
    departures: dict[str, Departure] = {}
    for entry in (entries := store.unnamed_entries(names)):
        departures.setdefault(entry.conversation, Departure()).entries.append(entry)
    if not departures:
        return {}
    traces, movable = traces_of(store.trace_entries({each.trace for each in entries})), {each.key for each in entries}
    for record in store.records(departures):
        home = record.conversation
        if is_unnamed(record) and (entry := entry_of(record)).key in movable:
            home = traces[entry.trace].home(entry.span)
        if home == record.conversation:
            departures[home].staying.append(record)
        else:
            departures[record.conversation].leaving.append(Move(record, home))
    return departures
