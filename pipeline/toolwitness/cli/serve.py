"""`toolwitness serve`. What is slow to load is imported when it runs, so that `--help` does not pay for it."""

from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import click

from toolwitness.cli import options
from toolwitness.cli.settings import Settings, load_settings
from toolwitness.cli.storage import held_store

if TYPE_CHECKING:
    from toolwitness.stream.intake import Intake
    from toolwitness.stream.telemetry import Telemetry


@click.command("serve")
@options.store
@options.host
@click.option("--port", type=options.PORT, metavar="N", default=4318, show_default=True, help="0 takes a free one.")
@options.policy
@options.kafka
def command(host: str, port: int, **flags: Any) -> None:
    """Take events over HTTP, and store and judge them.

    With --kafka it hands them to the events topic, for workers to judge. An address other than loopback needs
    TOOLWITNESS_INGEST_TOKEN. SIGTERM or Ctrl-C finishes what was taken in, and exits 0.
    """
    from toolwitness.cli.running import listen, long_running, run_until_signalled
    from toolwitness.web.app import intake_routes

    settings = load_settings(**flags)
    if settings.kafka:
        options.refuse_policy(flags)
    with long_running("serve", settings) as telemetry, ExitStack() as cleanup:
        # First, so that a port in use leaves no empty store behind.
        listener = cleanup.enter_context(listen(host, port, loopback_only=settings.ingest_token is None))
        intake = _intake(settings, telemetry, cleanup)
        run_until_signalled(intake, telemetry, listener, intake_routes(intake, settings.ingest_token))


def _intake(settings: Settings, telemetry: "Telemetry", cleanup: ExitStack) -> "Intake":
    if settings.kafka:
        from toolwitness.stream.kafka.producer import KafkaIntake

        return KafkaIntake(settings.kafka, telemetry)
    from toolwitness.stream.embedded import EmbeddedIntake

    return EmbeddedIntake(cleanup.enter_context(held_store(settings)).log, settings.policy, telemetry)
