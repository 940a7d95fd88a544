"""From a Collector's topics to the events topic, where each span finds its conversation's partition."""

import logging
import threading
from typing import Any

from confluent_kafka import Consumer, KafkaException

from toolwitness.audit.auditor import wall_clock
from toolwitness.audit.batches import BATCH_BYTES, BATCH_RECORDS
from toolwitness.events.record import Record
from toolwitness.readers.otlp import exports, protobuf
from toolwitness.readers.otlp.exports import ExportError, ExportTooLargeError
from toolwitness.readers.otlp.records import Reading
from toolwitness.readers.parsing import Unparsed, parse
from toolwitness.readers.records import read_record
from toolwitness.stream.kafka.consumer import is_message
from toolwitness.stream.kafka.messages import record_message
from toolwitness.stream.kafka.sender import Sender
from toolwitness.stream.kafka.settings import BrokerUnavailable, KafkaSettings
from toolwitness.stream.kafka.topics import open_client
from toolwitness.stream.telemetry import Telemetry

logger = logging.getLogger(__name__)

_POLL_SECONDS = 0.25
_PAUSE_SECONDS = 1.0


class Relay:
    """An offset is committed only once the events topic has all that its message held."""

    def __init__(self, settings: KafkaSettings, sender: Sender, telemetry: Telemetry) -> None:
        self._settings = settings
        self._sender = sender
        self._telemetry = telemetry

    def run(self, stop: threading.Event) -> None:
        settings = self._settings
        config = settings.consumer()
        # A group of its own, so that these topics' rebalances leave the audit alone.
        consumer = open_client(Consumer, config | {"group.id": f"{config['group.id']}.otlp"}, settings)
        try:
            consumer.subscribe(list(settings.otlp_topics))
            while not stop.is_set():
                records, taken = self._gather(consumer)
                if taken and self._forward(records, stop):
                    try:
                        consumer.commit(asynchronous=False)
                    except KafkaException as error:
                        logger.warning("OTLP offsets were not committed, so spans may come again: %s", error.args[0])
        finally:
            consumer.close()

    def _gather(self, consumer: Consumer) -> tuple[list[Record], int]:
        records: list[Record] = []
        taken = size = 0
        while max(len(records), taken) < BATCH_RECORDS and size < BATCH_BYTES:
            message = consumer.poll(0 if taken else _POLL_SECONDS)
            if message is None:
                break
            if is_message(message, self._settings):
                records += self._split(message)
                taken, size = taken + 1, size + len(message)
        return records, taken

    def _split(self, message: Any) -> list[Record]:
        value, now = message.value() or b"", wall_clock()
        source = f"{message.topic()}/{message.partition()}:{message.offset()}"
        export = parse(value) if value.lstrip()[:1] == b"{" else None
        reading = Reading()
        try:
            if export is None or type(export) is Unparsed:
                items = list(protobuf.items_of(value, protobuf.signal_of(value)))
            else:
                items = list(exports.items_of(export))
            records = list(reading.records(items, source, now))
        except ExportTooLargeError:
            return [read_record(value, source, now)]
        except ExportError:
            items = []
        if not items:  # it is kept, so that a wrong encoding shows as a finding
            is_empty = not value or export == {} or (isinstance(export, dict) and exports.is_export(export))
            return [] if is_empty else [read_record(value, source, now)]
        self._telemetry.skipped(items[0].signal.form, reading.skipped)
        if reading.oversize:
            logger.error("%s: %d spans are over the limit for one event, and were not kept.", source, reading.oversize)
        return records

    def _forward(self, records: list[Record], stop: threading.Event) -> bool:
        outgoing = [record_message(self._settings.topic, record) for record in records]
        while True:
            try:
                self._sender.send(outgoing).result()
            except BrokerUnavailable as error:
                logger.error("%s. Trying again.", str(error).rstrip("."))
                if stop.wait(_PAUSE_SECONDS):
                    return False
            else:
                self._telemetry.forwarded(len(outgoing))
                return True
