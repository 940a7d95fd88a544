"""`toolwitness init`."""

from typing import Any

import click

from toolwitness.cli import options
from toolwitness.services.stores import initialise
from toolwitness.terminal import say, styled


@click.command("init")
@options.store
@options.kafka
@options.findings_topic
@click.option(
    "--partitions",
    type=options.BoundedInteger(1, 100_000),
    metavar="N",
    help="Partitions of a new events topic; no more workers than this can share it.  [default: 48]",
)
@click.option(
    "--replication",
    type=options.BoundedInteger(1, 100),
    metavar="N",
    help="Copies of each partition of a new topic.  [default: 3, or the number of brokers if fewer]",
)
@click.option(
    "--min-insync-replicas",
    "in_sync",
    type=options.BoundedInteger(0, 100),
    metavar="N",
    help="Copies that must have a message; 0 leaves it to the broker.  [default: 2, or 1 with a single copy]",
)
def command(partitions: int | None, replication: int | None, in_sync: int | None, **flags: Any) -> None:
    """Create the store's tables, and with --kafka the topics.

    What exists already is left as it is. Without Kafka it is not needed: `import` and `serve` create their store.
    """
    settings = options.settings(**flags)
    if not settings.broker and (partitions or replication or in_sync is not None):
        raise click.UsageError("--partitions, --replication and --min-insync-replicas need --kafka.")
    for project in settings.each_project().values():
        if kafka := project.broker:
            from toolwitness.kafka.topics import PARTITIONS, create_topics  # loads librdkafka

            created = create_topics(
                kafka, partitions=partitions or PARTITIONS, replication=replication, in_sync=in_sync
            )
            for topic in (kafka.topic, kafka.findings_topic):
                say(styled(f"Created the topic {topic}." if topic in created else f"The topic {topic} exists already."))
        say(styled(f"The store {initialise(project)} is ready."))
