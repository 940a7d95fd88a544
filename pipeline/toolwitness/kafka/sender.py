"""Producing, with one answer for a group of messages."""

import threading
from collections.abc import Sequence
from concurrent.futures import Future
from typing import Any, NamedTuple, Self, TypeAlias

from confluent_kafka import KafkaError, KafkaException, Producer

from toolwitness.kafka.settings import BrokerError, BrokerUnavailable, KafkaSettings
from toolwitness.kafka.topics import CONNECT_SECONDS, count_partitions, open_client

Headers: TypeAlias = list[tuple[str, bytes]]

_TOO_LARGE = (KafkaError.MSG_SIZE_TOO_LARGE, KafkaError.RECORD_LIST_TOO_LARGE)


class KafkaMessage(NamedTuple):
    topic: str
    key: bytes
    value: bytes | None
    headers: Headers | None = None
    partition: int = -1  # -1 chooses it by the key


class TooLarge(BrokerError):
    """The topic does not take some messages of this size. All the others were delivered."""

    def __init__(self, message: str, count: int = 1) -> None:
        super().__init__(message)
        self.count = count


class Sender:
    def __init__(self, settings: KafkaSettings) -> None:
        self.failure: BrokerError | None = None  # after which this producer can send nothing more
        self._settings = settings
        self._producer = open_client(Producer, settings.producer() | {"error_cb": self._on_error}, settings)
        self._closing = threading.Event()
        self._poller = threading.Thread(target=self._poll, name="kafka-reports", daemon=True)
        self._poller.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._closing.set()
        self._poller.join()
        self._producer.purge()  # whoever still waits is told that it failed
        self._producer.flush(1)

    def partitions(self, topic: str, seconds: float = CONNECT_SECONDS) -> int:
        return count_partitions(self._producer, topic, self._settings, seconds)

    def send(self, messages: Sequence[KafkaMessage]) -> Future[None]:
        """Done when all in-sync replicas have every message; else it fails with a BrokerError."""
        delivery = _DeliveryReports(len(messages), self._settings)
        report = delivery.report
        for sent, (topic, key, value, headers, partition) in enumerate(messages):
            try:
                self._producer.produce(topic, value, key, partition, report, headers=headers)  # type: ignore[arg-type]
            except KafkaException as error:
                report(error.args[0], None)
            except BufferError:
                report(KafkaError(KafkaError._QUEUE_FULL), None, len(messages) - sent)
                break
        return delivery.done

    def _poll(self) -> None:
        while not self._closing.is_set():
            self._producer.poll(0.05)

    def _on_error(self, error: KafkaError) -> None:
        if error.fatal():
            detail = self._settings.conceal(error.str())
            self.failure = BrokerError(f"Producing to Kafka at {self._settings.servers} has failed for good: {detail}")


class _DeliveryReports:
    def __init__(self, count: int, settings: KafkaSettings) -> None:
        self.done: Future[None] = Future()
        self.done.set_running_or_notify_cancel()  # reports come whether or not anyone still waits
        self._left = count
        self._failed = 0
        self._settings = settings
        self._error: KafkaError | None = None
        self._lock = threading.Lock()
        if not count:
            self.done.set_result(None)

    def report(self, error: KafkaError | None, message: Any, count: int = 1) -> None:
        with self._lock:
            if error is not None and (self._error is None or error.code() not in _TOO_LARGE):
                self._error = error
            self._failed += count if error is not None else 0
            self._left -= count
            if self._left:
                return
        if self._error is None:
            self.done.set_result(None)
            return
        text = f"Kafka at {self._settings.servers} did not take a message: {self._settings.conceal(self._error.str())}"
        if self._error.code() in _TOO_LARGE:
            advice = "Raise the topic's max.message.bytes, and the option message.max.bytes if it is set."
            self.done.set_exception(TooLarge(f"{text}. {advice}", self._failed))
        else:
            self.done.set_exception(BrokerUnavailable(text))
