"""Which of some conversations' stored spans belong elsewhere, and what is left of them without those."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from toolwitness.audit.derived import NewRows, RowDeriver
from toolwitness.audit.store import AuditStore, Move
from toolwitness.audit.stored_conversation import StoredConversation
from toolwitness.audit.traces import TraceEntry, entry_of, is_unnamed, traces_of
from toolwitness.events.record import Record
from toolwitness.events.times import HOUR
from toolwitness.memory import budget


class _Placed(NamedTuple):
    """What is kept of a record."""

    hour: int
    entry: object  # the key of its trace's entry, if it names no conversation


@dataclass
class Departure:
    """One conversation's records, by their ids and digests."""

    entries: list[TraceEntry] = field(default_factory=list)  # of its unnamed spans, as they are stored
    records: dict[tuple[str, bytes], _Placed] = field(default_factory=dict)
    leaving: dict[tuple[str, bytes], str] = field(default_factory=dict)  # some of those, with where they belong

    @property
    def staying(self) -> list[_Placed]:
        return [each for key, each in self.records.items() if key not in self.leaving]

    @property
    def hours(self) -> set[int]:
        """In which it can have a finding."""
        return {each.hour for each in self.staying} | {entry.time // HOUR for entry in self.entries}

    @property
    def is_due(self) -> bool:
        """Whether something is to leave, or a crash has interrupted its leaving."""
        return any(
            new.state == "gone" != old.state for old, new in zip(self.entries, self.marked(is_over=True), strict=True)
        ) or bool(self.leaving)

    def marked(self, *, is_over: bool) -> Iterator[TraceEntry]:
        """Its entries, as they are to be written before the move and after it."""
        staying = {each.entry for each in self.staying}
        for entry in self.entries:
            if entry.key in staying:
                yield entry._replace(state="filed")
            else:
                yield entry._replace(state="gone" if is_over else "leaving")


class Departures(dict[str, Departure]):
    """Of those conversations that have ever held a span that names none.

    A move goes over their records several times. They are kept if they are few, and else read again each time.
    """

    def __init__(self, store: AuditStore, names: Collection[str]) -> None:
        self._store = store
        self._kept: list[Record] | None = []
        for entry in (entries := store.unnamed_entries(names)):
            self.setdefault(entry.conversation, Departure()).entries.append(entry)
        if not entries:
            return
        traces = traces_of(store.trace_entries({each.trace for each in entries}))
        movable, room = {each.key for each in entries}, budget().reading
        for record in store.records(self):
            departure, key = self[record.conversation], (record.id, record.digest)
            own = entry_of(record) if is_unnamed(record) else None
            departure.records[key] = _Placed(record.time // HOUR, own and own.key)
            if own and own.key in movable and (home := traces[own.trace].home(own.span)) != record.conversation:
                departure.leaving[key] = home
            if (room := room - 3 * len(record.original)) < 0:  # with what was parsed from it
                self._kept = None
            elif self._kept is not None:
                self._kept.append(record)

    def limit_to(self, copied: "Departures") -> None:
        """Let only those leave that have been copied."""
        for name, departure in self.items():
            departure.leaving = {key: home for key, home in departure.leaving.items() if key in copied[name].leaving}

    def leaving(self, names: Collection[str]) -> Iterator[Record]:
        for record in self._records([name for name in names if self[name].leaving]):
            # One that is read again may have lost its pieces to an erasure.
            if (record.id, record.digest) in self[record.conversation].leaving and is_unnamed(record):
                yield record

    def move_of(self, record: Record) -> Move:
        return Move(record, self[record.conversation].leaving[record.id, record.digest])

    def fill(self, remainders: Mapping[str, StoredConversation]) -> dict[str, NewRows]:
        """Give new conversations the records that stay. Returns their messages, and after a crash their repairs."""
        derivers = {name: RowDeriver(mends=not each.progress.judged) for name, each in remainders.items()}
        rows = {name: NewRows() for name in remainders}
        for record in self._records([name for name in remainders if self[name].staying]):
            name, key = record.conversation, (record.id, record.digest)
            if key not in self[name].records or key in self[name].leaving:
                continue
            if record.is_plain:
                remainders[name].conversation.add(record)
            else:
                derivers[name].add_texts(remainders[name].conversation, record, rows[name])
        return rows

    def _records(self, names: Collection[str]) -> Iterator[Record]:
        if self._kept is None and names:
            return self._store.records(names)
        chosen = set(names)
        return (record for record in self._kept or () if record.conversation in chosen)
