"""A worker: consume, store, and only then commit."""

import asyncio
import logging
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from typing import TypeVar

from confluent_kafka import murmur2

from toolwitness.audit.auditor import Auditor, wall_clock
from toolwitness.audit.batches import load_of
from toolwitness.audit.store import AuditStore, Revision
from toolwitness.events.record import Record
from toolwitness.events.times import SECOND, Micros
from toolwitness.findings.policy import Policy
from toolwitness.kafka.sender import KafkaMessage, Sender, TooLarge
from toolwitness.kafka.settings import BrokerUnavailable, KafkaSettings
from toolwitness.logs import pool_of_one
from toolwitness.masking.masker import Masker
from toolwitness.readers.filed import read_filed
from toolwitness.store.errors import StoreUnavailable
from toolwitness.stream.grace import Grace
from toolwitness.stream.intake import is_set_within
from toolwitness.stream.kafka import messages
from toolwitness.stream.kafka.consumer import Fetched, Source
from toolwitness.stream.kafka.intents import Intents
from toolwitness.stream.processor import Batch, Processor
from toolwitness.stream.telemetry import Telemetry

logger = logging.getLogger(__name__)

_LONGEST_PAUSE_SECONDS = 5.0
_MOST_UNCOMMITTED = 100_000  # conversations; beyond this, reloads are finished first, so that offsets can be committed
_FOLLOW_UP_EVERY: Micros = 3 * SECOND
_RECOUNT_EVERY: Micros = 30 * SECOND

T = TypeVar("T")


class _Stopped(Exception):
    """Asked to stop during an outage. Nothing of the batch is committed, so the next owner gets it."""


@dataclass
class Delivery:
    """One turn's work."""

    batch: Batch
    strays: list[tuple[Record, bool]] = field(default_factory=list)  # on the wrong partition; and if imported


class Worker:
    def __init__(
        self,
        settings: KafkaSettings,
        store: AuditStore,
        policy: Policy,
        telemetry: Telemetry,
        *,
        clock: Callable[[], Micros] = wall_clock,
        masker: Masker | None = None,
    ) -> None:
        self._masker = masker
        self._settings = settings
        self._telemetry = telemetry
        self._clock = clock
        self._grace = Grace(policy, clock)
        self._auditor = Auditor(
            store, policy, clock=clock, partition_of=self._partition_of, publish=self._publish, partitions=self
        )
        self._intents = Intents(store, clock)
        self._followed_up: Micros = 0
        self._thread = pool_of_one("kafka")
        self._postponed = Batch()  # the records that wait for their conversation to be reloaded
        self._written: set[str] = set()  # the conversations written to since the last commit
        self._partitions = 0
        self._counted: Micros = 0
        self._trouble: str | None = "starting"

    def trouble(self) -> str | None:
        return self._trouble or self._processor.trouble()

    async def run(self, stop: asyncio.Event) -> None:
        self._stop = stop
        self._processor = Processor(self._auditor, self._telemetry)
        with self._thread, Sender(self._settings) as self._sender:
            await self._on_kafka_thread(self._count_partitions)
            await self._on_kafka_thread(lambda: self._sender.partitions(self._settings.findings_topic))
            self._source = await self._on_kafka_thread(lambda: Source(self._settings, self._clock))
            try:
                async with self._processor.running(), self._relaying():
                    with suppress(_Stopped):
                        while not stop.is_set():
                            await self._deliver(await self._on_kafka_thread(self._collect))
                    await self._hand_over(set(self._written))
                    if not self._trouble:  # else a write may have been left half done
                        self._intents.settle()
                        await self._try_once(self._intents.close)
            except _Stopped:
                pass
            finally:
                self._trouble = "shutting down"
                await self._on_kafka_thread(self._source.close)

    @asynccontextmanager
    async def _relaying(self) -> AsyncIterator[None]:
        if not self._settings.otlp_topics:
            yield
            return
        # Imported here, since it loads protobuf.
        from toolwitness.stream.kafka.relay import Relay

        done = threading.Event()
        with pool_of_one("otlp-relay") as thread:
            relay = Relay(self._settings, self._sender, self._telemetry, self._masker)
            running = asyncio.wrap_future(thread.submit(relay.run, done))
            running.add_done_callback(lambda _: self._stop.set())  # its failure ends the worker, and is raised below
            try:
                yield
            finally:
                done.set()
                await running

    async def _deliver(self, delivery: Delivery) -> None:
        await self._store(delivery)
        await self._commit()
        if self._clock() - self._followed_up >= _FOLLOW_UP_EVERY:
            await self._try_once(self._intents.close)
            await self._try_once(lambda: self._intents.follow_up(self._ask))
            self._followed_up = self._clock()

    async def _try_once(self, work: Callable[[], None]) -> None:
        with suppress(StoreUnavailable, BrokerUnavailable):
            await self._on_kafka_thread(work)

    async def _store(self, delivery: Delivery) -> None:
        # A commit after this worker has rejoined its group proves nothing about the partitions that it lost before.
        if released := delivery.batch.released:
            await self._hand_over({name for name in self._written if self._partition_of(name) in released})
        unforwarded = await self._forward(delivery)
        receipt = await self._persist(lambda: self._processor.process(delivery.batch))
        batch, postponed = delivery.batch, set(map(id, receipt.postponed))
        self._keep_postponed(batch, lambda record: id(record) in postponed)
        self._written.update(record.conversation for record in (*batch.records, *batch.imported))
        self._written.update(batch.recheck, batch.refile)
        await self._ask_owners_to_recheck(unforwarded)

    def _keep_postponed(self, batch: Batch, is_kept: Callable[[Record], bool]) -> None:
        self._postponed = Batch(list(filter(is_kept, batch.records)), list(filter(is_kept, batch.imported)))

    async def _commit(self) -> None:
        if self._auditor.is_reloading or self._postponed.records or self._postponed.imported:
            return  # some of what was consumed is not yet in the store
        if (self._written or self._source.uncommitted) and not await self._on_kafka_thread(self._source.commit):
            await self._hand_over(set(self._written))
        self._written.clear()
        self._intents.settle()

    async def _hand_over(self, conversations: set[str]) -> None:
        """They may have had another owner while this worker wrote to them.

        Versions keep it from overwriting in the store. They do not keep it from having the last word on the findings
        topic, or from adding a finding that the owner, who knows more, never had a reason to withdraw.
        """
        await self._ask_owners_to_recheck(conversations)
        self._written -= conversations

    async def _forward(self, delivery: Delivery) -> set[str]:
        """Returns the conversations of strays that the topic would not take again, which join the batch instead."""
        if not delivery.strays:
            return set()
        topic, batch = self._settings.topic, delivery.batch
        forwards = [
            messages.record_message(topic, record, imported=imported, partition=self._partition_of(record.conversation))
            for record, imported in delivery.strays
        ]
        try:
            await self._persist(lambda: self._send(forwards))
        except TooLarge:
            batch.records = [*batch.records, *(record for record, _ in delivery.strays)]
            return {record.conversation for record, _ in delivery.strays}
        self._telemetry.forwarded(len(forwards))
        return set()

    async def _ask_owners_to_recheck(self, conversations: Collection[str]) -> None:
        if conversations:
            await self._persist(lambda: self._on_kafka_thread(lambda: self._ask(conversations)))

    async def _send(self, outgoing: Sequence[KafkaMessage]) -> None:
        await asyncio.wrap_future(self._sender.send(outgoing))

    async def _persist(self, attempt: Callable[[], Awaitable[T]]) -> T:
        """Retry for as long as an outage lasts. Nothing is consumed meanwhile, so memory stays flat."""
        pause, failed = 0.2, False
        while True:
            try:
                outcome = await attempt()
            except (StoreUnavailable, BrokerUnavailable) as error:
                if self._sender.failure:
                    raise self._sender.failure from error
                if not failed:
                    logger.error("%s Trying again until it passes.", str(error).rstrip(".") + ".")
                self._trouble, failed = str(error), True
                if await is_set_within(self._stop, pause):
                    raise _Stopped from error
                pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)
            else:
                if failed:
                    logger.info("The outage is over.")
                    self._grace.renew()
                return outcome

    def _collect(self) -> Delivery:
        fetched = self._source.collect()
        if fetched.released:  # what was postponed was never committed, so the partition's next owner gets it
            self._keep_postponed(
                self._postponed, lambda each: self._partition_of(each.conversation) not in fetched.released
            )
        self._trouble = self._source.trouble
        if self._trouble or fetched.adopted:
            self._grace.renew()
        self._telemetry.set_lag(self._source.lag)
        if not self._trouble and self._clock() - self._counted > _RECOUNT_EVERY:
            self._recount(fetched)
        watermarks = {number: self._grace.watermark(moment) for number, moment in fetched.watermarks.items()}
        batch = Batch(watermarks=watermarks, released=fetched.released, adopted=fetched.adopted)
        return self._sort(fetched, Delivery(batch))

    def _sort(self, fetched: Fetched, delivery: Delivery) -> Delivery:
        now, topic, batch = self._clock(), self._settings.topic, delivery.batch
        records = {False: list(self._postponed.records), True: list(self._postponed.imported)}
        batch.may_postpone = load_of([*records[False], *records[True]]) < 1 and len(self._written) < _MOST_UNCOMMITTED
        recheck, refile = set[str](), set[str]()
        for message in fetched.messages:
            headers, value, partition = messages.headers_of(message), message.value() or b"", message.partition()
            if not value and messages.RECHECK in headers:
                (refile if messages.REFILE in headers else recheck).add((message.key() or b"").decode(errors="replace"))
                continue
            source = f"{topic}/{partition}:{message.offset()}"
            record = read_filed(value, headers.get(messages.FILING), source, now, self._masker)
            record.masked |= messages.MASKED in headers
            record.clear_digest = record.clear_digest or headers.get(messages.CLEAR_DIGEST)
            record.received, imported = now, messages.IMPORTED in headers
            if self._partition_of(record.conversation) == partition:
                records[imported].append(record)
            else:
                delivery.strays.append((record, imported))
        batch.records, batch.imported, batch.recheck = records[False], records[True], recheck
        batch.refile = refile
        return delivery

    def _partition_of(self, conversation: str) -> int:
        return int(murmur2(conversation.encode(), self._partitions))

    def _count_partitions(self) -> None:
        self._partitions, self._counted = self._sender.partitions(self._settings.topic), self._clock()

    def _recount(self, fetched: Fetched) -> None:
        """More partitions move conversations between them, so every open wait is taken over afresh."""
        before = self._partitions
        try:
            self._count_partitions()
        except BrokerUnavailable:
            return
        if self._partitions != before:
            fetched.released |= set(range(self._partitions))
            fetched.adopted |= fetched.watermarks.keys()

    def forward(self, records: Sequence[Record], *, imported: bool) -> bool:
        """For the auditor, on its thread: spans go to the partition of the conversation that it has found for them."""
        topic = self._settings.topic
        forwards = [
            messages.record_message(topic, record, imported=imported, partition=self._partition_of(record.conversation))
            for record in records
        ]
        try:
            self._sender.send(forwards).result()
        except TooLarge:
            return False
        self._telemetry.forwarded(len(forwards))
        return True

    def ask_to_refile(self, conversations: Collection[str]) -> None:
        """For the auditor, on its thread."""
        self._ask(conversations, refile=True)

    def announce(self, conversations: Collection[str]) -> None:
        """For the auditor, on its thread."""
        self._intents.announce(conversations)

    def _ask(self, names: Collection[str], *, refile: bool = False) -> None:
        topic = self._settings.topic
        asks = [messages.recheck_message(topic, name, self._partition_of(name), refile=refile) for name in names]
        self._sender.send(asks).result()

    def _publish(self, revisions: Sequence[Revision]) -> None:
        self._written.update(each.finding.conversation for each in revisions)
        try:
            self._sender.send(list(messages.finding_messages(self._settings.findings_topic, revisions))).result()
        except TooLarge as error:
            logger.warning("A finding is in the store, but not on the findings topic. %s", error)

    async def _on_kafka_thread(self, work: Callable[[], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._thread, work)
