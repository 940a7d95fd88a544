"""Filing the spans that name no conversation as they arrive, and noticing those that a later span shows to be misfiled.

Each writer first writes its spans' entries and then reads their traces. So of two that race, one sees both.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from copy import copy
from typing import NamedTuple

from toolwitness.audit.erasure import Erasure
from toolwitness.audit.partitions import Partitions
from toolwitness.audit.store import AuditStore, Move, Progress
from toolwitness.audit.traces import ERASED, TraceEntry, entry_of, is_unnamed, traces_of
from toolwitness.events.record import LINK, Record


class Filed(NamedTuple):
    records: Sequence[Record]  # to be stored here
    dropped: int = 0  # since their conversation was erased
    misfiled: Collection[str] = ()  # conversations that hold spans which belong elsewhere


class _Placing:
    """Where a batch's spans go. It is decided before anything is written."""

    def __init__(self, erasures: Mapping[str, Erasure], partition_of: Callable[[str], int]) -> None:
        self.entries: list[TraceEntry] = []  # of the spans that name a conversation, or are dropped
        self.staying: list[Record] = []  # under their trace's id, with no entry
        self.here: list[Record] = []
        self.elsewhere: list[Record] = []  # for other partitions
        self.passed_on: list[Move] = []
        self.dropped = 0
        self._erasures = erasures
        self._partition_of = partition_of

    def note_named(self, records: Iterable[Record]) -> None:
        for record in records:
            entry, is_erased = entry_of(record), self._erasures and self._is_erased(record, record.conversation)
            self.entries.append(entry._replace(conversation=ERASED, user="") if is_erased else entry)

    def place(
        self, unnamed: list[Record], known: list[TraceEntry], older: Collection[str], *, are_moving: bool
    ) -> None:
        own = list(map(entry_of, unnamed))
        names = {entry.trace for entry in own}
        traces = traces_of([*known, *(entry for entry in self.entries if entry.trace in names), *own])
        for record, entry in zip(unnamed, own, strict=True):
            home = record.conversation if are_moving else traces[entry.trace].home(entry.span)
            # It was moved here, and may be sealed where it came from. The note of that move names this conversation.
            if record.conversation not in (entry.trace, home):
                self.passed_on.append(Move(copy(record), ERASED if self._is_erased(record, home) else home))
            if entry.trace in older and record.conversation == entry.trace:
                self.staying.append(record)
            else:
                self._send(record, entry, home)

    def _send(self, record: Record, entry: TraceEntry, home: str) -> None:
        if self._is_erased(record, entry.trace):
            self.dropped += 1
        elif self._is_erased(record, home):
            self.dropped += 1
            self.entries.append(entry._replace(conversation=ERASED, state="gone", user=""))  # its children follow it
        elif self._partition_of(home) == self._partition_of(record.conversation):
            record.file_under(home)
            self.here.append(record)
        else:
            self.elsewhere.append(copy(record))  # if the batch is tried again, it must still be seen to leave
            self.elsewhere[-1].file_under(home)

    def _is_erased(self, record: Record, conversation: str) -> bool:
        return conversation == ERASED or (
            conversation in self._erasures and self._erasures[conversation].covers(record)
        )


def _begun_before_entries(traces: set[str], rows: Mapping[str, Progress], known: list[TraceEntry]) -> set[str]:
    """Formats before 9 kept no entries. What they filed under a trace's id stays there, and so does its like."""
    begun = {name for name in traces if name in rows and rows[name].events}
    return begun - {entry.trace for entry in known if entry.conversation == entry.trace}


class Filer:
    def __init__(self, store: AuditStore, partition_of: Callable[[str], int], partitions: Partitions | None) -> None:
        self._store = store
        self._partition_of = partition_of
        self._partitions = partitions

    def file(self, records: Sequence[Record], *, imported: bool, are_moving: bool = False) -> Filed:
        """Call it before the records are stored. Those that are moving have been given their conversation."""
        placed = [record for record in records if record.place]
        if not placed:
            return Filed(records)
        unnamed = list(filter(is_unnamed, placed))
        traces = {entry_of(record).trace for record in unnamed}
        rows, erased = self._store.look_up({record.conversation for record in placed} | traces)
        known = self._store.trace_entries(traces) if traces else []
        plan = _Placing(self._store.erasures(erased) if erased else {}, self._partition_of)
        plan.note_named(record for record in placed if not is_unnamed(record))
        plan.place(unnamed, known, _begun_before_entries(traces, rows, known), are_moving=are_moving)
        self._store.note_moves(plan.passed_on)
        self._store.write_trace_entries(plan.entries)  # before the next owner looks for them
        here = plan.here + self.not_forwarded(plan.elsewhere, imported=imported)
        self._admit(list(map(entry_of, here)), known)
        misfiled = self._misfiled({record.place.trace for record in placed if record.place})
        named = [record for record in records if record.type != LINK and not is_unnamed(record)]
        return Filed(named + plan.staying + here, plan.dropped, misfiled)

    def not_forwarded(self, records: list[Record], *, imported: bool) -> list[Record]:
        """Send them to their conversations' partitions, and return those that have to be stored from here."""
        return [] if records and self._partitions and self._partitions.forward(records, imported=imported) else records

    def _admit(self, entries: Sequence[TraceEntry], known: Sequence[TraceEntry]) -> None:
        # One that comes back would stay hidden behind the row that says that it left.
        left = {entry.key for entry in known if entry.state != "filed"}
        if returned_to := {entry.conversation for entry in entries if entry.key in left}:
            self._store.sweep(returned_to)
        self._store.write_trace_entries(entries)

    def _misfiled(self, names: Collection[str]) -> set[str]:
        entries = self._store.trace_entries(names, only_with_unnamed=True)
        traces = traces_of(entries)
        leaving = [
            entry
            for entry in entries
            if not entry.named and entry.state != "gone" and traces[entry.trace].home(entry.span) != entry.conversation
        ]
        self._store.write_trace_entries([each._replace(state="leaving") for each in leaving if each.state == "filed"])
        return {entry.conversation for entry in leaving}
