"""A batch of records in; originals, findings and deadlines out, in an order that survives a crash at any point."""

import time
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

from toolwitness.audit.cache import ConversationCache, shared_cache
from toolwitness.audit.derived import NewRows
from toolwitness.audit.filing.spans import SpanFiling
from toolwitness.audit.partitions import Partitions
from toolwitness.audit.receipt import Receipt
from toolwitness.audit.store import AuditStore, Revision
from toolwitness.audit.stored_conversation import StoredConversation
from toolwitness.audit.working_set import WorkingSet
from toolwitness.audit.writer import BatchWriter
from toolwitness.events.record import Record
from toolwitness.events.times import Micros
from toolwitness.findings.policy import Policy
from toolwitness.tokenizer import load_counter


def wall_clock() -> Micros:
    return time.time_ns() // 1000


class _Arrival(NamedTuple):
    records: Sequence[Record]
    imported: bool
    watermarks: Mapping[int, Micros]
    recheck: Collection[str] = ()
    are_moving: bool = False  # they are copies of stored spans, and have been given their conversation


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
        self._clock = clock
        self._partition_of = partition_of
        self._conversations = WorkingSet(store, policy, cache or shared_cache(), partition_of)
        self._writer = BatchWriter(store, clock, publish, partitions)
        self._spans = SpanFiling(store, self._conversations, self._writer, partition_of, partitions)

    def adopt(self, partitions: Collection[int]) -> None:
        """Take over the partitions' open waits, and whatever a crash left unjudged."""
        self._conversations.adopt(partitions)
        self._spans.misfiled.update(name for name in self._store.misfiled() if self._partition_of(name) in partitions)

    def release(self, partitions: Collection[int]) -> None:
        self._conversations.release(partitions)
        self._spans.misfiled = {name for name in self._spans.misfiled if self._partition_of(name) not in partitions}

    @property
    def is_reloading(self) -> bool:
        return self._conversations.is_reloading

    def due(self, watermarks: Mapping[int, Micros]) -> list[str]:
        """As many conversations with a wait to end as one batch should take, and those with other work left."""
        return [*self._spans.misfiled, *self._conversations.due(watermarks)]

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
        receipt = take(_Arrival(records, imported, watermarks or {}, recheck))
        return receipt.plus(self.refile(())) if self._spans.misfiled else receipt

    def refile(self, conversations: Collection[str]) -> Receipt:
        """Move the spans that belong elsewhere out of these conversations. Safe to repeat."""
        return self._spans.move(
            conversations, lambda copies, imported: self._take_all(_Arrival(copies, imported, {}, are_moving=True))
        )

    def _take_all(self, batch: _Arrival) -> Receipt:
        """Still in turns, so that not all the conversations that it reloads are in memory at once."""
        receipt = self._take(batch)
        while self.is_reloading:
            later = self._take(batch._replace(records=receipt.postponed, recheck=()))
            receipt = receipt._replace(postponed=()).plus(later)
        return receipt

    def _take(self, batch: _Arrival) -> Receipt:
        conversations = self._conversations
        names = dict.fromkeys([*conversations.due(batch.watermarks), *batch.recheck])
        if not (names or batch.records):
            return Receipt(0, 0, [])
        conversations.forget(batch.recheck)
        try:
            with self._store.exclusive():
                self._writer.mark_unjudged(batch.recheck)
                filed = self._spans.file(batch.records, imported=batch.imported, are_moving=batch.are_moving)
                receiving = dict.fromkeys(record.conversation for record in filed.records)
                names = receiving | names
                held, reloaded = conversations.check_out(names, receiving) if names else ({}, {})
                receipt = self._settle(held, batch._replace(records=filed.records))
        except BaseException:
            conversations.forget(names)  # memory may be ahead of the store
            self._writer.forget_policies()
            raise
        conversations.check_in(held, reloaded)
        self._spans.note_misfiled(filed.misfiled, are_moving=batch.are_moving)
        return receipt._replace(dropped=receipt.dropped + filed.dropped, reloads=len(reloaded))

    def _settle(self, held: dict[str, StoredConversation], batch: _Arrival) -> Receipt:
        now, rows, postponed, dropped = self._clock(), NewRows(), [], 0
        for record in batch.records:
            if (entry := held.get(record.conversation)) is None:  # it is still being reloaded
                postponed.append(record)
            elif entry.erasure and entry.erasure.covers(record):
                dropped += 1
            else:
                record.received = record.received or now
                entry.add(record, rows)
                if batch.imported and record.received > entry.settled_until:
                    entry.settled_until = record.received
        revisions, changed = list[Revision](), []
        for name, entry in held.items():
            if batch.watermarks and (clock := batch.watermarks.get(self._partition_of(name))) is not None:
                entry.settled_until = max(entry.settled_until, clock - entry.conversation.policy.wait)
            revisions += (changes := entry.revise(now, "import" if batch.imported else "intake"))
            if changes or entry.is_ahead_of_its_row:
                changed.append(entry)
        if changed:
            self._writer.write(changed, revisions, before=lambda: rows.write(self._store))
        known = len(batch.records) - len(postponed) - dropped - len(rows.records)
        return Receipt(len(rows.records), known, revisions, dropped, postponed)
