"""`toolwitness worker`."""

from contextlib import nullcontext
from typing import Any

import click

from toolwitness.cli import options
from toolwitness.kafka.settings import KafkaSettings
from toolwitness.services.masking import Masking
from toolwitness.services.stores import held_store
from toolwitness.settings.sources import load_settings


@click.command("worker")
@options.store
@options.memory
@options.host
@click.option("--port", type=options.PORT, metavar="N", help="Answer /healthz, /readyz and /metrics on this port.")
@options.policy()
@options.mask
@options.kafka
@options.findings_topic
@click.option("--group", metavar="NAME", help=f"The workers' consumer group.  [default: {KafkaSettings.group}]")
@click.option(
    "--otlp-topic",
    "otlp_topics",
    metavar="NAME",
    multiple=True,
    help="Also read an OpenTelemetry Collector's topic of traces or logs. May be repeated.",
)
def command(host: str, port: int | None, otlp_topics: tuple[str, ...], **flags: Any) -> None:
    """Store and judge the events on the Kafka topic.

    Workers of one group share its partitions; several need a ClickHouse server as their store. SIGTERM or Ctrl-C
    finishes the batch in hand, and exits 0.
    """
    settings = load_settings(otlp_topics=otlp_topics or None, **flags)
    if settings.kafka is None:
        raise click.UsageError("A worker reads from Kafka. Name a broker with --kafka or TOOLWITNESS_KAFKA.")
    masking = Masking(settings, with_kafka=True)
    # Imported here, so that `--help` does not load Faust and aiohttp.
    from toolwitness.server.process import listen, long_running, run_until_signalled, sealing
    from toolwitness.stream.kafka.worker import Worker
    from toolwitness.web.app import probe_routes

    with (
        long_running("worker", settings) as telemetry,
        nullcontext() if port is None else listen(host, port, loopback_only=False) as listener,
        held_store(settings) as store,
        # `serve` seals a server. It cannot reach a worker's folder.
        sealing(settings, applies="://" not in settings.store)(lambda: store.database),
    ):
        masking.follow(store.database)
        worker = Worker(settings.kafka, store.audit, settings.policy, telemetry, masker=masking.masker)
        run_until_signalled(worker, telemetry, listener, probe_routes(worker, telemetry))
