"""A batch of records in; originals, findings and deadlines out, in an order that survives a crash at any point."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from copy import copy
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from toolwitness.audit.batches import batched
from toolwitness.audit.cache import ConversationCache, shared_cache
from toolwitness.audit.deadlines import Deadlines
from toolwitness.audit.derived import NewRows
from toolwitness.audit.filing.departures import Departures
from toolwitness.audit.filing.filer import Filer, Partitions
from toolwitness.audit.filing.traces import ERASED
from toolwitness.audit.reloads import Reloads
from toolwitness.audit.store import AuditStore, Checkpoint, Revision
from toolwitness.audit.stored_conversation import StoredConversation
from toolwitness.events.record import Record
from toolwitness.events.times import Micros
from toolwitness.findings.finding import Finding
from toolwitness.findings.policy import Policy
from toolwitness.ledger.conversation import Conversation
from toolwitness.tokenizer import TokenizerError, load_counter

logger = logging.getLogger(__name__)

_DUE_PER_BATCH = 2_000
_REFILED_PER_BATCH = 200  # conversations


def wall_clock() -> Micros:
    return time.time_ns() // 1000


class Receipt(NamedTuple):
    new: int
    known: int
    revisions: list[Revision]
    dropped: int = 0  # events of erased conversations
    postponed: Sequence[Record] = ()  # not taken, since their conversation is still being reloaded
    moved_to: Collection[str] = ()  # the conversations that stored spans have moved to
    emptied: Collection[str] = ()  # those that all their spans have left
    reloads: int = 0

    def plus(self, other: "Receipt") -> "Receipt":
        return Receipt(
            new=self.new + other.new,
            known=self.known + other.known,
            revisions=self.revisions + other.revisions,
            dropped=self.dropped + other.dropped,
            postponed=[*self.postponed, *other.postponed],
            moved_to={*self.moved_to, *other.moved_to},
            emptied={*self.emptied, *other.emptied},
            reloads=self.reloads + other.reloads,
        )

    @property
    def findings(self) -> list[Finding]:
        return [revision.finding for revision in self.revisions if not revision.withdrawn]


class Auditor:
    """Owns the conversations of some Kafka partitions; embedded, all are in partition 0. Not thread-safe."""

    def __init__(
        self,
        store: AuditStore,
        policy: Policy,
        *,
        clock: Callable[[], Micros] = wall_clock,
        partition_of: Callable[[str], int] = lambda conversation: 0,
        publish: Callable[[Sequence[Revision]], None] = lambda revisions: None,
        partitions: Partitions | None = None,
        cache: ConversationCache | None = None,
    ) -> None:
        load_counter(policy.tokenizer)  # fail now, not at the first result
        self._store = store
        self._policy = policy
        self._clock = clock
        self._partition_of = partition_of
        self._publish = publish
        self._partitions = partitions
        self._filer = Filer(store, partition_of, partitions)
        self._misfiled: set[str] = set()  # its own conversations that spans have yet to leave
        self._cache = cache or shared_cache()
        self._owner = object()  # stands for this auditor in the cache
        self._policies: dict[str, Policy] = {}  # those known to be in the store
        self._reloads = Reloads(store)
        self._deadlines: defaultdict[int, Deadlines] = defaultdict(Deadlines)

    def adopt(self, partitions: Collection[int]) -> None:
        """Take over the partitions' open waits, and whatever a crash left unjudged."""
        for checkpoint in self._store.unfinished():
            if (partition := self._partition_of(checkpoint.conversation)) in partitions:
                self._deadlines[partition].set(checkpoint.conversation, checkpoint.deadline if checkpoint.judged else 0)
        self._misfiled.update(name for name in self._store.misfiled() if self._partition_of(name) in partitions)

    def release(self, partitions: Collection[int]) -> None:
        for partition in partitions:
            self._deadlines.pop(partition, None)
        self._misfiled = {name for name in self._misfiled if self._partition_of(name) not in partitions}
        known = *self._cache.names(self._owner), *self._reloads.names
        self._forget([name for name in known if self._partition_of(name) in partitions])

    @property
    def is_reloading(self) -> bool:
        return bool(self._reloads.names)

    def due(self, watermarks: Mapping[int, Micros]) -> list[str]:
        """As many conversations with a wait to end as one batch should take, and those with other work left."""
        return [*self._misfiled, *self._due_to_be_judged(watermarks)]

    def _due_to_be_judged(self, watermarks: Mapping[int, Micros]) -> list[str]:
        due = list(self._reloads.names)
        for partition, clock in watermarks.items():
            due += self._deadlines[partition].due(clock, _DUE_PER_BATCH - len(due))
        return due

    def audit(
        self,
        records: Sequence[Record],
        *,
        imported: bool = False,
        watermarks: Mapping[int, Micros] | None = None,
        recheck: Collection[str] = (),
        may_postpone: bool = False,
    ) -> Receipt:
        """Store and judge the records. If this raises, nothing is lost: call it again with the same ones.

        `watermarks` is, for each partition, the time up to which all its input has been seen; waits end by that clock.
        `imported` ends the records' waits at once. `recheck` names conversations to reload and judge again, because a
        worker that no longer owned them may have written to them. With `may_postpone`, a long conversation is reloaded
        over several calls, and until then its records are handed back in the receipt.
        """
        take = self._take if may_postpone else self._take_all
        receipt = take(records, imported, watermarks or {}, recheck)
        return receipt.plus(self.refile(())) if self._misfiled else receipt

    def refile(self, conversations: Collection[str]) -> Receipt:
        """Move the spans that belong elsewhere out of these conversations. Safe to repeat."""
        self._misfiled.update(conversations)
        receipt = Receipt(0, 0, [])
        while names := list(islice(self._misfiled, _REFILED_PER_BATCH)):
            self._misfiled.difference_update(names)
            try:
                receipt = receipt.plus(self._move_out_of(names))
            except BaseException:
                self._misfiled.update(names)
                raise
        return receipt

    def _move_out_of(self, names: Collection[str]) -> Receipt:
        with self._store.exclusive():
            checkpoints, departures = self._store.look_up(names)[0], Departures(self._store, names)
        if not departures:
            return Receipt(0, 0, [])
        # They are copied first, so a crash can leave a span in two conversations for a while, but never in none.
        receipt = self._copy(departures, checkpoints)
        self._forget(names)
        with self._store.exclusive():
            # Those that have just taken in copies are read again, or they would be judged without them.
            if departures.keys() & set(receipt.moved_to):
                copied, departures = departures, Departures(self._store, departures)
                departures.limit_to(copied)
            receipt = receipt.plus(self._retire(departures))
        if any(ERASED in departure.leaving.values() for departure in departures.values()):
            with self._store.exclusive():
                self._store.purge_dropped()
        return receipt

    def _copy(self, departures: Departures, checkpoints: Mapping[str, Checkpoint]) -> Receipt:
        revisions, homes = [], set[str]()
        for batch in batched(departures.leaving(departures)):
            copies: defaultdict[bool, list[Record]] = defaultdict(list)  # by whether their waits are over
            for record, home in map(departures.move_of, batch):
                if home != ERASED:
                    name, moved = record.conversation, copy(record)
                    moved.file_under(home)
                    copies[name in checkpoints and record.received <= checkpoints[name].settled_until].append(moved)
                    homes.add(home)
            for imported, records in sorted(copies.items()):
                if own := self._filer.not_forwarded(records, imported=imported):
                    revisions += self._take_all(own, imported, {}, (), are_moving=True).revisions
        return Receipt(0, 0, revisions, moved_to=homes)

    def _retire(self, departures: Departures) -> Receipt:
        """Judge the conversations without what has left them, under a new epoch, since they now have fewer events."""
        store = self._store
        checkpoints, erased = store.look_up(departures)
        held = {
            name: self._open(checkpoint._replace(epoch=checkpoint.epoch + 1))
            for name, checkpoint in checkpoints.items()
            if checkpoint.epoch >= erased.get(name, 0) and (departures[name].is_due or not checkpoint.judged)
        }
        texts = departures.fill(held)
        for revision in store.revisions(held, {hour for name in held for hour in departures[name].hours}):
            held[revision.finding.conversation].remember(revision)
        now, emptied = self._clock(), {name for name in held if not departures[name].staying}
        revisions = [revision for entry in held.values() for revision in entry.revise(now, "intake")]
        if held:
            doubted = [name for name, entry in held.items() if not entry.checkpoint.judged]
            store.write_trace_entries([each for name in held for each in departures[name].marked(is_over=False)])
            store.write_checkpoints([entry.next_checkpoint(now, judged=False) for entry in held.values()])
            self._write_findings(revisions, doubted)
            for batch in batched(departures.leaving(held)):
                store.write_moves([departures.move_of(record) for record in batch])
            store.write_remaining_messages({name: rows.messages for name, rows in texts.items()}, emptied)
            store.write_repairs([repair for rows in texts.values() for repair in rows.repairs])
            store.write_checkpoints([entry.next_checkpoint(self._clock(), judged=True) for entry in held.values()])
        store.write_trace_entries(
            [each for departure in departures.values() for each in departure.marked(is_over=True)]
        )
        for name, entry in held.items():
            self._deadlines[self._partition_of(name)].set(name, entry.checkpoint.deadline)
            entry.conversation.clear()
        return Receipt(0, 0, revisions, emptied=emptied)

    def _take_all(
        self,
        records: Sequence[Record],
        imported: bool,
        clocks: Mapping[int, Micros],
        recheck: Collection[str],
        are_moving: bool = False,
    ) -> Receipt:
        """Still in turns, so that not all the conversations that it reloads are in memory at once."""
        receipt = self._take(records, imported, clocks, recheck, are_moving)
        while self.is_reloading:
            later = self._take(receipt.postponed, imported, clocks, (), are_moving)
            receipt = receipt._replace(postponed=()).plus(later)
        return receipt

    def _take(
        self,
        records: Sequence[Record],
        imported: bool,
        clocks: Mapping[int, Micros],
        recheck: Collection[str],
        are_moving: bool = False,
    ) -> Receipt:
        names = dict.fromkeys([*self._due_to_be_judged(clocks), *recheck])
        if not (names or records):
            return Receipt(0, 0, [])
        self._forget(recheck)
        try:
            with self._store.exclusive():
                self._mark_unjudged(recheck)
                records, dropped, misfiled = self._filer.file(records, imported=imported, are_moving=are_moving)
                receiving = dict.fromkeys(record.conversation for record in records)
                names = receiving | names
                held, reloaded = self._check_out(names, receiving) if names else ({}, {})
                postponed = []
                if self.is_reloading:
                    postponed = [record for record in records if record.conversation not in held]
                    records = [record for record in records if record.conversation in held]
                receipt = self._settle(held, records, clocks, imported)
        except BaseException:
            self._forget(names)  # memory may be ahead of the store
            self._policies.clear()
            raise
        self._check_in(held, reloaded)
        if misfiled and self._partitions:
            self._partitions.ask_to_refile(misfiled)
        elif not are_moving:  # a copy tells nothing new of its trace
            self._misfiled.update(misfiled)
        return receipt._replace(postponed=postponed, dropped=receipt.dropped + dropped, reloads=len(reloaded))

    def _settle(
        self,
        held: dict[str, StoredConversation],
        records: Sequence[Record],
        clocks: Mapping[int, Micros],
        imported: bool,
    ) -> Receipt:
        now = self._clock()
        arrived = len(records)
        if erasures := {name: entry.erasure for name, entry in held.items() if entry.erasure}:
            records = [
                record
                for record in records
                if record.conversation not in erasures or not erasures[record.conversation].covers(record)
            ]
        rows = NewRows()
        for record in records:
            entry = held[record.conversation]
            record.received = record.received or now
            entry.add(record, rows)
            if imported and record.received > entry.settled_until:
                entry.settled_until = record.received
        revisions: list[Revision] = []
        moved = []
        for name, entry in held.items():
            conversation, checkpoint = entry.conversation, entry.checkpoint
            if clocks and (clock := clocks.get(self._partition_of(name))) is not None:
                entry.settled_until = max(entry.settled_until, clock - conversation.policy.wait)
            changes = entry.revise(now, "import" if imported else "intake")
            revisions += changes
            unchanged = (checkpoint.events, checkpoint.deadline) == (conversation.events, conversation.deadline)
            if changes or not unchanged or not checkpoint.judged:
                moved.append(entry)
        if moved:
            self._write(moved, rows, revisions)
        return Receipt(len(rows.records), len(records) - len(rows.records), revisions, arrived - len(records))

    def _write(self, held: list[StoredConversation], rows: NewRows, revisions: list[Revision]) -> None:
        if self._policy.id not in self._policies:
            self._store.write_policy(self._policy)
            self._policies[self._policy.id] = self._policy
        # The first row says that writing has begun. Without it, a crash would leave events in a conversation that
        # still looks new, and its next events would be judged without them.
        now, doubted = self._clock(), [entry.conversation.name for entry in held if not entry.checkpoint.judged]
        self._store.write_checkpoints([entry.next_checkpoint(now, judged=False) for entry in held])
        rows.write(self._store)
        self._write_findings(revisions, doubted)
        now = self._clock()
        self._store.write_checkpoints([entry.next_checkpoint(now, judged=True) for entry in held])

    def _write_findings(self, revisions: list[Revision], doubted: Collection[str]) -> None:
        """After a crash or a stale writer, there is no telling what was published, so withdrawals are repeated too."""
        self._store.write_revisions(revisions)
        withdrawals = self._store.withdrawals(doubted) if doubted and self._partitions else ()
        self._publish([*revisions, *(replace(each, was_flagged=True) for each in withdrawals)])

    def _mark_unjudged(self, names: Collection[str]) -> None:
        """As a crash would leave them, so that all their findings are written and published again."""
        if names and (rows := self._store.look_up(names)[0].values()):
            self._store.write_checkpoints([row._replace(judged=False, revision=row.revision + 1) for row in rows])

    def _check_out(
        self, names: Collection[str], receiving: Collection[str]
    ) -> tuple[dict[str, StoredConversation], dict[str, Micros]]:
        """Each conversation: from memory if nobody else has written to it, else from the store.

        Also those whose reload has ended, each with the time of its previous write.
        """
        checkpoints, erased = self._store.look_up(names)
        # An unfinished erasure is finished first, or what it left would become part of the new beginning.
        if leftovers := [name for name in erased if name in checkpoints and checkpoints[name].epoch < erased[name]]:
            self._store.purge(leftovers)
            for name in leftovers:
                del checkpoints[name]
        # The tombstones of a conversation that all its spans have left would hide what it is given next.
        if emptied := [name for name, row in checkpoints.items() if not row.events and name in receiving]:
            self._store.sweep(emptied)
        held, reloads, once_erased = {}, [], []
        for name in names:
            checkpoint, entry = checkpoints.get(name), self._cache.take(self._owner, name) or self._reloads.entry(name)
            if entry is None or entry.checkpoint != checkpoint:
                self._reloads.cancel(name)
                if entry:
                    entry.conversation.clear()
                epoch = erased.get(name, 0)
                entry = self._open(checkpoint or Checkpoint(name, self._policy.id, epoch))
                if epoch:
                    once_erased.append(name)
                if checkpoint:
                    reloads.append(name)
            held[name] = entry
        for name, erasure in self._store.erasures(once_erased).items() if once_erased else ():
            held[name].erasure = erasure
        reloading = [*self._reloads.names, *reloads]
        self._reloads.begin({name: held[name] for name in reloads})
        self._reloads.advance()
        for name in self._reloads.names:
            del held[name]
        return held, {name: held[name].checkpoint.revision for name in reloading if name in held}

    def _check_in(self, held: dict[str, StoredConversation], reloaded: Mapping[str, Micros]) -> None:
        for name, entry in held.items():
            self._deadlines[self._partition_of(name)].set(name, entry.checkpoint.deadline)
            entry.pack()
        self._cache.put(self._owner, held, reloaded)

    def _open(self, checkpoint: Checkpoint) -> StoredConversation:
        """A conversation keeps the policy that it began under."""
        policy = self._policy if checkpoint.policy == self._policy.id else self._policies.get(checkpoint.policy)
        if policy is None:
            policy = self._policies[checkpoint.policy] = self._store.policy(checkpoint.policy)
        try:
            count_tokens = load_counter(policy.tokenizer)
        except TokenizerError as error:
            logger.warning("Conversation %r is judged without its tokenizer. %s", checkpoint.conversation, error)
            count_tokens = None
        return StoredConversation(Conversation(checkpoint.conversation, policy, count_tokens), checkpoint)

    def _forget(self, names: Collection[str]) -> None:
        self._cache.drop(self._owner, names)
        for name in names:
            self._reloads.cancel(name)
