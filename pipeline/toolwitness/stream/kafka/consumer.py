"""Consuming and committing. Every call is made on one thread, and rebalances happen only inside `collect`."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from confluent_kafka import OFFSET_BEGINNING, OFFSET_END, KafkaException, TopicPartition

from toolwitness.audit.batches import BATCH_BYTES, BATCH_RECORDS
from toolwitness.events.times import SECOND, Micros
from toolwitness.kafka.settings import KafkaSettings
from toolwitness.kafka.topics import unavailable
from toolwitness.stream.kafka.subscription import Subscription

logger = logging.getLogger(__name__)

_GATHER_SECONDS = 0.25
_PROBE_EVERY: Micros = SECOND
_ASK_SECONDS = 3.0


@dataclass
class _Partition:
    position: int | None = None  # of the next message
    consumed: bool = False  # since it was assigned; until then the consumer's own position may be an old one
    committed: int | None = None
    end: int = 0
    goal: tuple[int, Micros] | None = None  # an end offset, and the moment before it was asked for
    watermark: Micros = 0


@dataclass
class Fetched:
    messages: list[Any] = field(default_factory=list)
    released: set[int] = field(default_factory=set)
    adopted: set[int] = field(default_factory=set)
    watermarks: dict[int, Micros] = field(default_factory=dict)


class Source:
    """The events topic, as one member of the group sees it.

    A partition's watermark reaches a moment once everything that it held at that moment has been consumed. That
    needs no record's timestamp, which a producer may set to anything, and it stands still while the consumer lags or
    the broker is away.
    """

    def __init__(self, settings: KafkaSettings, clock: Callable[[], Micros]) -> None:
        self.trouble: str | None = None
        self._settings = settings
        self._clock = clock
        self._partitions: dict[int, _Partition] = {}
        self._fetched = Fetched()
        self._probed: Micros = 0
        self._member = Subscription(settings, settings.consumer(), [settings.topic], self._on_assign, self._on_revoke)

    @property
    def lag(self) -> dict[int, int]:
        known = {number: each for number, each in self._partitions.items() if each.position is not None}
        return {number: max(0, each.end - (each.position or 0)) for number, each in known.items()}

    def collect(self) -> Fetched:
        if self._clock() - self._probed >= _PROBE_EVERY:
            self._probe()
        fetched = self._fetched = Fetched()
        size, until = 0, time.monotonic() + _GATHER_SECONDS
        while len(fetched.messages) < BATCH_RECORDS and size < BATCH_BYTES and (left := until - time.monotonic()) > 0:
            if (message := self._member.poll(left)) is None:
                break
            fetched.messages.append(message)
            size += len(message)
        self._advance(fetched)
        return fetched

    def commit(self) -> bool:
        """Commit all that was collected, and tell whether the group still counts this member as the owner."""
        known = {number: each for number, each in self._partitions.items() if each.position is not None}
        if not known:
            return False
        # With nothing new, one is sent all the same: its answer is the proof of membership.
        due = {number: each for number, each in known.items() if each.position != each.committed} or known
        offsets = [TopicPartition(self._settings.topic, number, each.position or 0) for number, each in due.items()]
        try:
            answers = self._member.consumer.commit(offsets=offsets, asynchronous=False)
            errors = [each.error for each in answers if each.error]
        except KafkaException as error:
            errors = [error.args[0]]
        if errors:
            logger.warning("Offsets were not committed, so their events may come again: %s", errors[0].str())
            return False
        for each in due.values():
            each.committed = each.position
        return True

    @property
    def uncommitted(self) -> bool:
        return any(each.position != each.committed for each in self._partitions.values())

    def close(self) -> None:
        self._member.close()

    def _advance(self, fetched: Fetched) -> None:
        for number in {message.partition() for message in fetched.messages}:
            self._partitions[number].consumed = True
        # The consumer's own positions, unlike the messages' offsets, also pass transaction markers.
        for place in self._member.consumer.position(self._places(OFFSET_END)) if self._partitions else ():
            partition = self._partitions[place.partition]
            if partition.consumed and place.offset >= 0:
                partition.position = place.offset
            if partition.goal and partition.position is not None and partition.position >= partition.goal[0]:
                partition.watermark, partition.goal = partition.goal[1], None
            fetched.watermarks[place.partition] = partition.watermark

    def _probe(self) -> None:
        self._probed = asked = self._clock()
        if not self._partitions:
            return
        try:
            if any(partition.position is None for partition in self._partitions.values()):
                self._find_starts()
            ends = self._ask(self._member.consumer.offsets_for_times, OFFSET_END)
        except KafkaException as error:
            self.trouble = str(unavailable(self._settings, error.args[0]))
            return
        self.trouble = None
        for number, end in ends.items():
            partition = self._partitions[number]
            if end >= 0:
                partition.end, partition.goal = end, partition.goal or (end, asked)

    def _find_starts(self) -> None:
        """Where a partition stands before its first message: it may have none to give."""
        committed = self._ask(self._member.consumer.committed, OFFSET_END)
        for number, earliest in self._ask(self._member.consumer.offsets_for_times, OFFSET_BEGINNING).items():
            partition = self._partitions[number]
            if partition.position is None and earliest >= 0:
                partition.position = partition.committed = max(earliest, committed[number])

    def _ask(self, question: Callable[..., list[TopicPartition]], offset: int) -> dict[int, int]:
        answers = question(self._places(offset), timeout=_ASK_SECONDS)
        if errors := [answer.error for answer in answers if answer.error]:
            raise KafkaException(errors[0])
        return {answer.partition: answer.offset for answer in answers}

    def _places(self, offset: int) -> list[TopicPartition]:
        return [TopicPartition(self._settings.topic, number, offset) for number in self._partitions]

    def _on_assign(self, numbers: set[int]) -> None:
        self._partitions |= {number: _Partition() for number in numbers}
        self._fetched.adopted |= numbers
        if numbers:
            logger.info("Took over partitions %s", sorted(numbers))

    def _on_revoke(self, numbers: set[int]) -> None:
        fetched = self._fetched
        for number in numbers:
            self._partitions.pop(number, None)
        fetched.messages = [message for message in fetched.messages if message.partition() not in numbers]
        fetched.adopted -= numbers
        fetched.released |= numbers
        if numbers:
            logger.info("Gave up partitions %s", sorted(numbers))
