"""Filing the spans that name no conversation as they arrive, and noticing those that a later span shows to be misfiled.

Each writer first writes its spans' entries and then reads their traces. So of two that race, one sees both.
"""

from collections.abc import Callable, Collection, Sequence
from copy import copy
from typing import NamedTuple, Protocol

from toolwitness.audit.filing.traces import ERASED, TraceEntry, entry_of, is_unnamed, traces_of
from toolwitness.audit.store import AuditStore, Move
from toolwitness.events.record import LINK, Record


class Partitions(Protocol):
    """The way to the owners of other conversations. What is sent is durable when a call returns."""

    def forward(self, records: Sequence[Record], *, imported: bool) -> bool:
        """False if they cannot be sent, and must be stored from here."""

    def ask_to_refile(self, conversations: Collection[str]) -> None: ...


class Filed(NamedTuple):
    records: Sequence[Record]  # to be stored here
    dropped: int = 0  # since their conversation was erased
    misfiled: Collection[str] = ()  # conversations that hold spans which belong elsewhere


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
        checkpoints, erased = self._store.look_up({record.conversation for record in placed} | traces)
        erasures = self._store.erasures(erased) if erased else {}

        def is_erased(record: Record, conversation: str) -> bool:
            return conversation == ERASED or (conversation in erasures and erasures[conversation].covers(record))

        links = [
            entry_of(record)._replace(conversation=ERASED, user="")
            if erasures and is_erased(record, record.conversation)
            else entry_of(record)
            for record in placed
            if not is_unnamed(record)
        ]
        kept = [record for record in records if record.type != LINK and not is_unnamed(record)]
        known = self._store.trace_entries(traces) if traces else []
        # Formats before 9 kept no entries. What they filed under a trace's id stays there, and so does its like.
        begun_earlier = {name for name in traces if name in checkpoints and checkpoints[name].events}
        begun_earlier -= {entry.trace for entry in known if entry.conversation == entry.trace}
        homes = traces_of([*known, *(link for link in links if link.trace in traces), *map(entry_of, unnamed)])
        here, elsewhere, dropped, passed_on = [], [], 0, []
        for record in unnamed:
            entry = entry_of(record)
            home = record.conversation if are_moving else homes[entry.trace].home(entry.span)
            # It was moved here, and may be sealed where it came from. The note of that move names this conversation.
            if record.conversation not in (entry.trace, home):
                passed_on.append(Move(copy(record), ERASED if is_erased(record, home) else home))
            if entry.trace in begun_earlier and record.conversation == entry.trace:
                kept.append(record)
            elif is_erased(record, entry.trace):
                dropped += 1
            elif is_erased(record, home):
                dropped += 1
                links.append(entry._replace(conversation=ERASED, state="gone", user=""))  # for its children to follow
            elif self._partition_of(home) == self._partition_of(record.conversation):
                record.file_under(home)
                here.append(record)
            else:
                elsewhere.append(copy(record))  # if the batch is tried again, it must still be seen to leave
                elsewhere[-1].file_under(home)
        self._store.note_moves(passed_on)
        self._store.write_trace_entries(links)  # before the next owner looks for them
        here += self.not_forwarded(elsewhere, imported=imported)
        self._admit(list(map(entry_of, here)), known)
        misfiled = self._misfiled({record.place.trace for record in placed if record.place})
        return Filed(kept + here, dropped, misfiled)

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
