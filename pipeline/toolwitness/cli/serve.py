"""`toolwitness serve`. What is slow to load is imported when it runs, so that `--help` does not pay for it."""

import logging
import socket
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import click

from toolwitness.cli import options
from toolwitness.cli.defaults import DEFAULT_PORT
from toolwitness.cli.settings import Settings, load_settings
from toolwitness.cli.storage import held_store
from toolwitness.store import open_store
from toolwitness.store.database import Database
from toolwitness.store.errors import StoreError

if TYPE_CHECKING:
    from toolwitness.stream.intake import Intake
    from toolwitness.stream.processor import Timer
    from toolwitness.stream.telemetry import Telemetry
    from toolwitness.web.visitors import Reviewers

logger = logging.getLogger(__name__)


@click.command("serve")
@options.store
@options.host
@click.option(
    "--port",
    type=options.PORT,
    metavar="N",
    default=DEFAULT_PORT,
    show_default=True,
    help="The port to listen on; 0 takes a free one.",
)
@options.policy()
@options.kafka
def command(host: str, port: int, **flags: Any) -> None:
    """Take events over HTTP, and host the review pages.

    Post events to /v1/events, or point an OpenTelemetry exporter at the same address. It stores and judges them
    itself; with --kafka it hands them to the events topic, for workers to judge.

    An address other than loopback needs TOOLWITNESS_INGEST_TOKEN, and for the pages TOOLWITNESS_REVIEWER_TOKENS.
    SIGTERM or Ctrl-C finishes what was taken in, and exits 0.
    """
    settings = load_settings(**flags)
    if settings.kafka:
        options.refuse_policy(flags)
    run(settings, host, port)


def run(settings: Settings, host: str, port: int, announce: Callable[[int], None] = lambda port: None) -> None:
    """`announce` is told the port, once requests to it will be answered."""
    from toolwitness.alerts.watch import Watch
    from toolwitness.cli.alerts import evaluator
    from toolwitness.cli.running import listen, long_running, run_until_signalled
    from toolwitness.stream.retention import Retention
    from toolwitness.web.app import intake_routes
    from toolwitness.web.async_store import AsyncStore
    from toolwitness.web.reviewing import review_routes

    with long_running("serve", settings) as telemetry, ExitStack() as cleanup:
        # First, so that a port in use leaves no empty store behind.
        listener = cleanup.enter_context(listen(host, port, loopback_only=settings.ingest_token is None))
        watch, retention = Watch(), Retention(settings.retention_days)
        timers = _timers(settings, watch.timer, retention.timer)
        intake, database = _intake_and_store(settings, telemetry, timers, cleanup)
        cleanup.enter_context(retention.running(database))
        routes = intake_routes(intake, settings.ingest_token)
        routes += review_routes(AsyncStore(database), _reviewers(settings, listener))
        announce(listener.getsockname()[1])
        with watch.running(evaluator(settings, database, settings.public_url or _address(listener)).run):
            run_until_signalled(intake, telemetry, listener, routes)


def _timers(settings: Settings, alerts: "Timer", retention: "Timer") -> list["Timer"]:
    if not settings.kafka or "://" in settings.store:
        return [alerts, retention]
    if settings.alert_webhook or settings.alertmanager:
        logger.warning("No alerts are sent. With Kafka, set --store to the URL of the workers' store.")
    if settings.retention_days:
        logger.warning("Nothing expires. With Kafka, set --store to the URL of the workers' store.")
    return []


def _address(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    if host in ("0.0.0.0", "::"):
        host = socket.gethostname()
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _reviewers(settings: Settings, listener: socket.socket) -> "Reviewers":
    from toolwitness.web.access import is_loopback
    from toolwitness.web.visitors import Reviewers

    on_loopback = is_loopback(listener.getsockname()[0])
    reviewers = Reviewers(settings.reviewer_tokens, on_loopback=on_loopback, public_url=settings.public_url)
    if reviewers.closed:
        logger.warning("The review pages and the API are closed. Set TOOLWITNESS_REVIEWER_TOKENS to open them.")
    return reviewers


def _intake_and_store(
    settings: Settings, telemetry: "Telemetry", timers: Sequence["Timer"], cleanup: ExitStack
) -> tuple["Intake", Callable[[], Database]]:
    if settings.kafka:
        from toolwitness.stream.kafka.producer import KafkaIntake

        return KafkaIntake(settings.kafka, telemetry, timers=timers), _opened_on_first_use(settings.store, cleanup)
    from toolwitness.stream.embedded import EmbeddedIntake

    store = cleanup.enter_context(held_store(settings))
    return EmbeddedIntake(store.audit, settings.policy, telemetry, timers=timers), lambda: store.database


def _opened_on_first_use(location: str, cleanup: ExitStack) -> Callable[[], Database]:
    """With Kafka, events are taken in whether the store is up or not."""
    opening = threading.Lock()
    opened: list[Database] = []

    def database() -> Database:
        if "://" not in location:
            raise StoreError(
                "This server hands events to Kafka, and has no store to show. Start it with --store, or "
                "TOOLWITNESS_STORE, set to the URL of the ClickHouse server that the workers write to."
            )
        with opening:
            if not opened:
                opened.append(cleanup.enter_context(open_store(location, create=False)).database)
        return opened[0]

    return database
