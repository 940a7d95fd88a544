"""Intake at scale: records go to the events topic, and workers judge them."""

import asyncio
import logging
from collections.abc import Iterable, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from typing import TYPE_CHECKING

from toolwitness.audit.batches import batched
from toolwitness.events.record import LINK, Record
from toolwitness.kafka.sender import Sender, TooLarge
from toolwitness.kafka.settings import BrokerError, KafkaSettings
from toolwitness.stream.intake import Busy, Oversize, is_set_within
from toolwitness.stream.kafka.messages import record_message
from toolwitness.stream.telemetry import Telemetry

if TYPE_CHECKING:
    from toolwitness.stream.processor import Timer

logger = logging.getLogger(__name__)

_PROBE_SECONDS = 2.0


def produce_all(settings: KafkaSettings, records: Iterable[Record]) -> int:
    """Returns how many there were, once all in-sync replicas have them."""
    count = refused = 0
    with Sender(settings) as sender:
        sender.partitions(settings.topic)
        for batch in batched(records):
            try:
                sender.send([record_message(settings.topic, record, imported=True) for record in batch]).result()
            except TooLarge as error:
                refused += error.count
            count += sum(record.type != LINK for record in batch)
    if refused:
        raise BrokerError(f"{Oversize(refused)} Raise max.message.bytes of the topic {settings.topic}, if you can.")
    return count


class KafkaIntake:
    def __init__(self, settings: KafkaSettings, telemetry: Telemetry, *, timers: Sequence["Timer"] = ()) -> None:
        self._timers = timers
        self._settings = settings
        self._sender: Sender | None = None
        self._under_way: set[asyncio.Future[None]] = set()
        self._trouble: str | None = "starting"

    def trouble(self) -> str | None:
        return self._trouble

    async def submit(self, records: Sequence[Record]) -> None:
        if self._sender is None:
            raise Busy("The server is not connected to Kafka.")
        sending = asyncio.ensure_future(self._send(self._sender, records))
        self._under_way.add(sending)
        sending.add_done_callback(self._under_way.discard)
        await sending

    async def run(self, stop: asyncio.Event) -> None:
        with Sender(self._settings) as sender:
            await asyncio.to_thread(sender.partitions, self._settings.topic)
            self._sender, self._trouble = sender, None
            try:
                async with self._timers_running():
                    while not await is_set_within(stop, _PROBE_SECONDS):
                        if sender.failure:
                            raise sender.failure
                        await self._probe(sender)
            finally:
                self._sender, self._trouble = None, "shutting down"
                await asyncio.gather(*self._under_way, return_exceptions=True)

    def _timers_running(self) -> AbstractAsyncContextManager[None]:
        from toolwitness.stream.processor import TimedApp  # `import` uses this module too, and needs no Faust

        return TimedApp(self._timers).running() if self._timers else nullcontext()

    async def _send(self, sender: Sender, records: Sequence[Record]) -> None:
        topic = self._settings.topic
        try:
            delivery = await asyncio.to_thread(lambda: sender.send([record_message(topic, each) for each in records]))
            await asyncio.wrap_future(delivery)
        except TooLarge as error:
            logger.warning("%s", error)
            raise Oversize(error.count) from error
        except BrokerError as error:
            logger.error("%s", error)
            raise Busy("Kafka did not take the events.") from error

    async def _probe(self, sender: Sender) -> None:
        try:
            await asyncio.to_thread(sender.partitions, self._settings.topic, _PROBE_SECONDS)
            self._trouble = None
        except BrokerError as error:
            self._trouble = str(error)
