"""A member of a consumer group, and what it does about the errors that it polls."""

import logging
from collections.abc import Callable, Sequence
from typing import Any

from confluent_kafka import Consumer, KafkaError, TopicPartition

from toolwitness.kafka.settings import BrokerError, KafkaSettings
from toolwitness.kafka.topics import open_client
from toolwitness.logs import started

logger = logging.getLogger(__name__)

CLOSE_SECONDS = 10.0
OnPartitions = Callable[[set[int]], None]


class Subscription:
    """`consumer` may be another one after each `poll`, which is also where the callbacks run."""

    def __init__(
        self,
        settings: KafkaSettings,
        config: dict[str, Any],
        topics: Sequence[str],
        on_assign: OnPartitions = lambda numbers: None,
        on_revoke: OnPartitions = lambda numbers: None,
    ) -> None:
        self._settings, self._config, self._topics = settings, config, list(topics)
        self._on_assign, self._on_revoke = on_assign, on_revoke
        self._owned: set[int] = set()
        self._was_late = False  # this consumer has passed the poll interval, and so has had to rejoin
        self.consumer = open_client(Consumer, config, settings)
        self._subscribe()

    def poll(self, seconds: float) -> Any | None:
        """A message, if one comes. An error is logged, or raised if there is no way to go on."""
        polled = self.consumer.poll(seconds)
        if polled is None or not (error := polled.error()):
            return polled
        detail = f"Kafka at {self._settings.servers}: {self._settings.conceal(error.str())}"
        self._was_late |= error.code() == KafkaError._MAX_POLL_EXCEEDED
        if error.code() != KafkaError._FATAL:  # `error.fatal()` is false for whatever is polled
            logger.warning("%s", detail)
        elif self._was_late:
            # librdkafka can botch its return after an outage, and is then useless for good (its issue 5541).
            logger.warning("%s. Joining the group afresh.", detail)
            self._replace()
        else:
            raise BrokerError(detail)
        return None

    def close(self) -> None:
        """In mid-rebalance, librdkafka can wait for ever for its own answer. The group then drops the silent member."""
        (closing := started("kafka-closing", self.consumer.close)).join(CLOSE_SECONDS)
        if closing.is_alive():
            logger.warning("Kafka's client did not close within %g s, and is left behind.", CLOSE_SECONDS)

    def _replace(self) -> None:
        fresh = open_client(Consumer, self._config, self._settings)
        self.close()
        self._on_revoke(self._owned)  # a consumer that has failed does not say what it lost
        self.consumer, self._owned, self._was_late = fresh, set(), False
        self._subscribe()

    def _subscribe(self) -> None:
        self.consumer.subscribe(self._topics, self._assigned, self._revoked, self._revoked)

    def _assigned(self, consumer: Consumer, places: list[TopicPartition]) -> None:
        self._owned |= (numbers := {place.partition for place in places})
        self._on_assign(numbers)

    def _revoked(self, consumer: Consumer, places: list[TopicPartition]) -> None:
        self._owned -= (numbers := {place.partition for place in places})
        self._on_revoke(numbers)
