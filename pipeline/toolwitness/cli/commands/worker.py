"""`toolwitness worker`."""

from typing import Any

import click

from toolwitness.cli import options


@click.command("worker")
@options.store
@options.memory
@options.host
@click.option("--port", type=options.PORT, metavar="N", help="Answer /healthz, /readyz and /metrics on this port.")
@options.policy()
@options.mask
@options.kafka
@options.findings_topic
@options.setting("group")
@options.setting("otlp_topics")
def command(host: str, port: int | None, **flags: Any) -> None:
    """Store and judge the events on the Kafka topic.

    Workers of one group share its partitions; several need a ClickHouse server as their store. SIGTERM or Ctrl-C
    finishes the batch in hand, and exits 0.
    """
    settings = options.settings(**flags)
    if settings.broker is None:
        raise click.UsageError("A worker reads from Kafka. Name a broker with --kafka or TOOLWITNESS_KAFKA.")
    from toolwitness.server.worker import work  # here, so that `--help` does not load Faust and aiohttp

    work(settings, host, port)
