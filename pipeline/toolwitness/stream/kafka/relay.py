"""From a Collector's topics to the events topic, where each span finds its conversation's partition."""

import logging
import threading
from itertools import islice
from typing import Any

from confluent_kafka import KafkaException

from toolwitness.audit.auditor import wall_clock
from toolwitness.audit.batches import BATCH_BYTES, BATCH_RECORDS
from toolwitness.events.losses import LOSS_REASON
from toolwitness.events.record import MAX_EVENT_BYTES, Record
from toolwitness.events.times import LATEST, Micros, to_rfc3339
from toolwitness.events.values import canonical
from toolwitness.kafka.sender import Sender, TooLarge
from toolwitness.kafka.settings import BrokerUnavailable, KafkaSettings
from toolwitness.masking.masker import Masker
from toolwitness.readers.filed import read_filed
from toolwitness.readers.masked import MaskedExportReader
from toolwitness.readers.otlp import exports, protobuf
from toolwitness.readers.otlp.exports import ExportError, ExportTooLargeError, Item
from toolwitness.readers.otlp.records import MAX_ITEMS
from toolwitness.readers.parsing import Unparsed, parse
from toolwitness.readers.records import read_record
from toolwitness.stream.kafka.messages import record_message
from toolwitness.stream.kafka.subscription import Subscription
from toolwitness.stream.telemetry import Telemetry

logger = logging.getLogger(__name__)

_POLL_SECONDS = 0.25
_PAUSE_SECONDS = 1.0
_TOO_LARGE_PAUSE_SECONDS = 60.0  # each try delivers the rest of the batch once more
_TOO_LARGE = f"over the limit of {MAX_EVENT_BYTES // 2**20} MiB for one record"


class Relay:
    """An offset is committed only once the events topic has all that its message held."""

    def __init__(
        self, settings: KafkaSettings, sender: Sender, telemetry: Telemetry, masker: Masker | None = None
    ) -> None:
        self._masker = masker
        self._settings = settings
        self._sender = sender
        self._telemetry = telemetry

    def run(self, stop: threading.Event) -> None:
        settings = self._settings
        config = settings.consumer()
        # A group of its own, so that these topics' rebalances leave the audit alone.
        member = Subscription(settings, config | {"group.id": f"{config['group.id']}.otlp"}, settings.otlp_topics)
        try:
            while not stop.is_set():
                records, taken = self._gather(member)
                if taken and self._forward(records, stop):
                    try:
                        member.consumer.commit(asynchronous=False)
                    except KafkaException as error:
                        logger.warning("OTLP offsets were not committed, so spans may come again: %s", error.args[0])
        finally:
            member.close()

    def _gather(self, member: Subscription) -> tuple[list[Record], int]:
        records: list[Record] = []
        taken = size = 0
        while max(len(records), taken) < BATCH_RECORDS and size < BATCH_BYTES:
            if (message := member.poll(0 if taken else _POLL_SECONDS)) is None:
                break
            records += (split := self._split(message))
            # Each span repeats its resource, so what must fit the producer's buffer can be far more than came.
            taken, size = taken + 1, size + max(len(message), sum(len(each.original) for each in split))
        return records, taken

    def _split(self, message: Any) -> list[Record]:
        value, now = message.value() or b"", wall_clock()
        reading = MaskedExportReader(self._masker)
        try:
            items = _items_of(value)
            records = list(reading.records(items, _place(message), now))
        except ExportError as error:
            return _unread(message, error, now, self._masker)
        if items:
            self._telemetry.skipped(items[0].signal.form, reading.skipped)
        if reading.oversize:
            detail = f"{reading.oversize:,} of its spans or log records were not kept, being {_TOO_LARGE}."
            records.append(_report(message, LOSS_REASON, detail, now))
        return records

    def _forward(self, records: list[Record], stop: threading.Event) -> bool:
        outgoing = [record_message(self._settings.topic, record) for record in records]
        while True:
            try:
                self._sender.send(outgoing).result()
            except (BrokerUnavailable, TooLarge) as error:  # a topic's limit can be raised, so nothing is dropped
                if self._sender.failure:
                    raise self._sender.failure from error
                logger.error("%s. Trying again.", str(error).rstrip("."))
                if stop.wait(_TOO_LARGE_PAUSE_SECONDS if isinstance(error, TooLarge) else _PAUSE_SECONDS):
                    return False
            else:
                self._telemetry.forwarded(len(outgoing))
                return True


def _items_of(value: bytes) -> list[Item]:
    export = parse(value) if value.lstrip()[:1] == b"{" else None
    if type(export) is Unparsed and export.too_many:
        raise ExportTooLargeError(f"it is {export.cause}")
    if export is None or type(export) is Unparsed:
        items, is_empty = protobuf.items_of(value, protobuf.signal_of(value)), not value
    else:
        items, is_empty = exports.items_of(export), export == {} or exports.is_export(export)
    if not (found := list(islice(items, MAX_ITEMS + 1))) and not is_empty:
        raise ExportError("it holds no span or log record")
    return found


def _unread(message: Any, error: ExportError, now: Micros, masker: Masker | None) -> list[Record]:
    """Kept whole if it can be, so that a wrong encoding shows as a finding. That finding cannot name a limit."""
    if len(value := message.value()) > MAX_EVENT_BYTES:
        return [_report(message, LOSS_REASON, f"It was not read, since {error}; nor kept, being {_TOO_LARGE}.", now)]
    kept = read_filed(value, None, _place(message), now, masker)
    if not isinstance(error, ExportTooLargeError):
        return [kept]
    detail = f"It is kept as {kept.conversation}, but not judged, since {error}. Lower the Collector's batch size."
    return [kept, _report(message, "export_not_read", detail, now)]


def _report(message: Any, reason: str, detail: str, now: Micros) -> Record:
    """A Collector cannot be answered, so a finding says it. It is the same event each time the message is read."""
    place, milliseconds = _place(message), message.timestamp()[1]
    logger.error("%s: %s", place, detail)
    event = {
        "id": f"{place}@{milliseconds}",  # offsets begin again in a topic that is made anew
        "type": "check.result",
        "time": to_rfc3339(milliseconds * 1000 if 0 < milliseconds * 1000 < LATEST else 0),
        "conversation": "toolwitness-relay",
        "name": "toolwitness.relay",
        "subject": place,
        "verdict": "unobservable",
        "reason": reason,
        "detail": detail,
    }
    return read_record(canonical(event), place, now)


def _place(message: Any) -> str:
    return f"{message.topic()}/{message.partition()}:{message.offset()}"
