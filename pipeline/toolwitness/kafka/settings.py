"""Where the topics are, and how each kind of client is set up."""

import logging
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from toolwitness.errors import UserError
from toolwitness.events.record import MAX_EVENT_BYTES

logger = logging.getLogger("toolwitness.kafka")

MAX_MESSAGE_BYTES = MAX_EVENT_BYTES + 1024 * 1024  # with its key and headers

_SIZE_OPTION = "message.max.bytes"
_REPEAT_SECONDS = 60
_SECRET_WORDS = ("password", "secret", "token", "key", "jaas", "pem", "oauthbearer.config", "passphrase")

# The promises rest on these, so no option overrides them.
_PRODUCER_FIXED = {"enable.idempotence": True, "acks": "all", "partitioner": "murmur2_random"}
_CONSUMER_FIXED = {"enable.auto.commit": False, "enable.partition.eof": False}
_ALIASES = ("request.required.acks", "auto.commit.enable")


class BrokerError(UserError):
    """A complete message that names the broker or the topic, and no secret."""


class BrokerUnavailable(BrokerError):
    """Worth trying again."""


@dataclass(frozen=True)
class KafkaSettings:
    servers: str
    topic: str = "toolwitness.events"
    findings_topic: str = "toolwitness.findings"
    group: str = "toolwitness"
    options: Mapping[str, str] = field(default_factory=dict, repr=False)  # any librdkafka properties
    otlp_topics: tuple[str, ...] = ()  # a Collector's

    def __post_init__(self) -> None:
        if own := {self.topic, self.findings_topic}.intersection(self.otlp_topics):
            raise BrokerError(f"{min(own)} is toolwitness's own topic. Give the Collector another for --otlp-topic.")
        if fixed := sorted(self.options.keys() & {*_PRODUCER_FIXED, *_CONSUMER_FIXED, *_ALIASES}):
            raise BrokerError(f"The Kafka option {fixed[0]} cannot be changed: not losing events depends on it.")

    @property
    def message_bytes(self) -> str:
        """The largest message that is produced, and that new topics take."""
        return self.options.get(_SIZE_OPTION, str(MAX_MESSAGE_BYTES))

    def producer(self) -> dict[str, Any]:
        defaults = {
            "compression.type": "zstd",
            "linger.ms": 10,
            _SIZE_OPTION: self.message_bytes,
            "message.timeout.ms": 15_000,
            "queue.buffering.max.kbytes": 256 * 1024,
            "queue.buffering.max.messages": 500_000,
        }
        return self._client(defaults) | _PRODUCER_FIXED

    def consumer(self) -> dict[str, Any]:
        defaults = {
            "group.id": self.group,
            "auto.offset.reset": "earliest",
            # Limits count compressed bytes, and one response is expanded whole, so they are kept small.
            "queued.max.messages.kbytes": 16 * 1024,
            "fetch.max.bytes": 8 * 1024 * 1024,
            "fetch.queue.backoff.ms": 10,
            "fetch.wait.max.ms": 100,
        }
        if self.options.get("group.protocol") == "classic":
            defaults["partition.assignment.strategy"] = "cooperative-sticky"
        config = self._client({"group.protocol": "consumer", **defaults}) | _CONSUMER_FIXED
        config.pop(_SIZE_OPTION, None)  # librdkafka would refuse one above fetch.max.bytes, and reads any size without
        return config

    def admin(self) -> dict[str, Any]:
        return self._client({})

    def conceal(self, text: str) -> str:
        for name, value in self.options.items():
            if value and any(word in name for word in _SECRET_WORDS) and not name.endswith(".location"):
                text = text.replace(value, "***")
        return text

    def _client(self, defaults: Mapping[str, Any]) -> dict[str, Any]:
        common = {"bootstrap.servers": self.servers, "client.id": "toolwitness", "allow.auto.create.topics": False}
        return {**common, **defaults, **self.options, "logger": _Concealing(self)}


class _Concealing:
    """What librdkafka logs through."""

    def __init__(self, settings: KafkaSettings) -> None:
        self._settings = settings
        self._said: set[str] = set()
        self._said_since = time.monotonic()

    def log(self, level: int, message: str, *arguments: object) -> None:
        # One set of options serves every kind of client, and each would warn of those meant for another.
        if "CONFWARN" in arguments:
            return
        text = self._settings.conceal(message % arguments)
        if "FAIL" not in arguments or self._is_news(text):
            logger.log(level, "%s", text)

    def _is_news(self, failure: str) -> bool:
        """With every broker away, a client reports a failed connection twenty times a second."""
        if time.monotonic() - self._said_since > _REPEAT_SECONDS:
            self._said, self._said_since = set(), time.monotonic()
        gist = re.sub(r"\(after \d+ms.*", "", failure)
        news = gist not in self._said
        self._said.add(gist)
        return news
