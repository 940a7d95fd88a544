"""Creating the topics, and finding them."""

from collections.abc import Callable
from typing import Any, TypeVar

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import AdminClient, NewTopic  # type: ignore[attr-defined]

from toolwitness.kafka.settings import BrokerError, BrokerUnavailable, KafkaSettings

PARTITIONS = 48  # generous, because adding partitions moves conversations
CONNECT_SECONDS = 10.0
_FINDINGS_PARTITIONS = 6
_SETTING_ADVICE = (
    "For smaller messages, give every command --kafka-option message.max.bytes=N. To leave min.insync.replicas to the "
    "broker, give --min-insync-replicas 0."
)

Client = TypeVar("Client")


def open_client(kind: Callable[[dict[str, Any]], Client], config: dict[str, Any], settings: KafkaSettings) -> Client:
    try:
        return kind(config)
    except KafkaException as error:
        raise BrokerError(f"The Kafka options were refused: {settings.conceal(error.args[0].str())}") from None


def unavailable(settings: KafkaSettings, error: KafkaError) -> BrokerUnavailable:
    return BrokerUnavailable(f"Kafka at {settings.servers} cannot be reached: {settings.conceal(error.str())}")


def count_partitions(client: Any, topic: str, settings: KafkaSettings, seconds: float = CONNECT_SECONDS) -> int:
    try:
        found = client.list_topics(topic, timeout=seconds).topics[topic]
    except KafkaException as error:
        raise unavailable(settings, error.args[0]) from None
    if found.error and found.error.code() == KafkaError.UNKNOWN_TOPIC_OR_PART:
        raise BrokerError(f"Kafka at {settings.servers} has no topic {topic}. Create it with `toolwitness init`.")
    if not found.partitions:
        raise BrokerError(f"The topic {topic} at {settings.servers} cannot be used: {found.error}")
    return len(found.partitions)


def create_topics(
    settings: KafkaSettings, *, partitions: int = PARTITIONS, replication: int | None = None, in_sync: int | None = None
) -> list[str]:
    """Those that exist are left as they are. The default is three replicas, or as many as there are brokers.

    `in_sync` is min.insync.replicas, and 0 leaves that to the broker.
    """
    admin = open_client(AdminClient, settings.admin(), settings)
    try:
        cluster = admin.list_topics(timeout=CONNECT_SECONDS)
    except KafkaException as error:
        raise unavailable(settings, error.args[0]) from None
    finally:
        admin.poll(0)  # hands over what librdkafka logged, which says why
    replicas = replication or min(3, len(cluster.brokers))
    in_sync = min(2, replicas) if in_sync is None else in_sync
    if in_sync > replicas:
        raise BrokerError(f"--min-insync-replicas is {in_sync}, but there would be only {replicas} of each partition.")
    config = {"max.message.bytes": settings.message_bytes} | ({"min.insync.replicas": str(in_sync)} if in_sync else {})
    sizes = {settings.topic: partitions, settings.findings_topic: min(partitions, _FINDINGS_PARTITIONS)}
    wanted = [NewTopic(name, size, replicas, config=config) for name, size in sizes.items()]
    wanted = [topic for topic in wanted if topic.topic not in cluster.topics]
    created = []
    for name, outcome in (admin.create_topics(wanted, request_timeout=60) if wanted else {}).items():
        try:
            outcome.result()
            created.append(name)
        except KafkaException as error:
            if error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
                detail = settings.conceal(error.args[0].str())
                if error.args[0].code() in (KafkaError.POLICY_VIOLATION, KafkaError.INVALID_CONFIG):
                    detail = f"{detail.rstrip('.')}. {_SETTING_ADVICE}"
                raise BrokerError(f"Kafka at {settings.servers} did not create the topic {name}: {detail}") from None
    return created
