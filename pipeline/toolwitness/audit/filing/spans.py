"""All that an auditor knows of spans' conversations: it files a batch, and later moves what turns out misfiled."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from copy import copy
from itertools import islice
from typing import TypeAlias

from toolwitness.audit.batches import batched
from toolwitness.audit.derived import NewRows
from toolwitness.audit.filing.departures import Departures
from toolwitness.audit.filing.filer import Filer
from toolwitness.audit.partitions import Partitions
from toolwitness.audit.receipt import Receipt
from toolwitness.audit.store import AuditStore, Progress
from toolwitness.audit.stored_conversation import StoredConversation
from toolwitness.audit.traces import ERASED
from toolwitness.audit.working_set import WorkingSet
from toolwitness.audit.writer import BatchWriter
from toolwitness.events.record import Record

TakeCopies: TypeAlias = Callable[[Sequence[Record], bool], Receipt]  # stores them; told whether their waits are over

_PER_BATCH = 200  # conversations


class SpanFiling:
    def __init__(
        self,
        store: AuditStore,
        conversations: WorkingSet,
        writer: BatchWriter,
        partition_of: Callable[[str], int],
        partitions: Partitions | None,
    ) -> None:
        self.misfiled: set[str] = set()  # the auditor's own conversations that spans have yet to leave
        self._store = store
        self._conversations = conversations
        self._writer = writer
        self._partitions = partitions
        self._filer = Filer(store, partition_of, partitions)
        self.file = self._filer.file

    def note_misfiled(self, names: Collection[str], *, are_moving: bool) -> None:
        """Call it with what `file` found, once the batch is stored."""
        if names and self._partitions:
            self._partitions.ask_to_refile(names)
        elif not are_moving:  # a copy tells nothing new of its trace
            self.misfiled.update(names)

    def move(self, also: Collection[str], take: TakeCopies) -> Receipt:
        self.misfiled.update(also)
        receipt = Receipt(0, 0, [])
        while names := list(islice(self.misfiled, _PER_BATCH)):
            self.misfiled.difference_update(names)
            try:
                receipt = receipt.plus(self._move_out_of(names, take))
            except BaseException:
                self.misfiled.update(names)
                self._writer.forget_policies()
                raise
        return receipt

    def _move_out_of(self, names: Collection[str], take: TakeCopies) -> Receipt:
        with self._store.exclusive():
            rows, departures = self._store.look_up(names)[0], Departures(self._store, names)
        if not departures:
            return Receipt(0, 0, [])
        # They are copied first, so a crash can leave a span in two conversations for a while, but never in none.
        receipt = self._copy(departures, rows, take)
        self._conversations.forget(names)
        with self._store.exclusive():
            # Those that have just taken in copies are read again, or they would be judged without them.
            if departures.keys() & set(receipt.moved_to):
                copied, departures = departures, Departures(self._store, departures)
                departures.limit_to(copied)
            if held := self._remainders(departures):
                receipt = receipt.plus(self._judge_without(departures, held))
            self._store.write_trace_entries([each for one in departures.values() for each in one.marked(is_over=True)])
        if any(ERASED in departure.leaving.values() for departure in departures.values()):
            with self._store.exclusive():
                self._store.purge_dropped()
        return receipt

    def _copy(self, departures: Departures, rows: Mapping[str, Progress], take: TakeCopies) -> Receipt:
        revisions, homes = [], set[str]()
        for batch in batched(departures.leaving(departures)):
            copies: defaultdict[bool, list[Record]] = defaultdict(list)  # by whether their waits are over
            for record, home in map(departures.move_of, batch):
                if home != ERASED:
                    name, moved = record.conversation, copy(record)
                    moved.file_under(home)
                    copies[name in rows and record.received <= rows[name].settled_until].append(moved)
                    homes.add(home)
            for imported, records in sorted(copies.items()):
                if own := self._filer.not_forwarded(records, imported=imported):
                    revisions += take(own, imported).revisions
        return Receipt(0, 0, revisions, moved_to=homes)

    def _remainders(self, departures: Departures) -> dict[str, StoredConversation]:
        """The conversations to judge anew. Each gets a new epoch, since it now has fewer events."""
        rows, erased = self._store.look_up(departures)
        return {
            name: self._conversations.open(row._replace(epoch=row.epoch + 1))
            for name, row in rows.items()
            if row.epoch >= erased.get(name, 0) and (departures[name].is_due or not row.judged)
        }

    def _judge_without(self, departures: Departures, held: dict[str, StoredConversation]) -> Receipt:
        store, texts = self._store, departures.fill(held)
        for revision in store.revisions(held, {hour for name in held for hour in departures[name].hours}):
            held[revision.finding.conversation].remember(revision)
        now, emptied = self._writer.clock(), {name for name in held if not departures[name].staying}
        revisions = [revision for entry in held.values() for revision in entry.revise(now, "intake")]
        store.write_trace_entries([each for name in held for each in departures[name].marked(is_over=False)])
        self._writer.write(list(held.values()), revisions, after=lambda: self._take_out(departures, texts, emptied))
        for entry in held.values():
            self._conversations.note_deadline(entry)
            entry.conversation.clear()
        return Receipt(0, 0, revisions, emptied=emptied)

    def _take_out(self, departures: Departures, texts: Mapping[str, NewRows], emptied: Collection[str]) -> None:
        for batch in batched(departures.leaving(texts)):
            self._store.write_moves([departures.move_of(record) for record in batch])
        self._store.write_remaining_messages({name: rows.messages for name, rows in texts.items()}, emptied)
        self._store.write_repairs([repair for rows in texts.values() for repair in rows.repairs])
