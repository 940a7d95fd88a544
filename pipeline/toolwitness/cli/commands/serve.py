"""`toolwitness serve`. What is slow to load is imported when it runs, so that `--help` does not pay for it."""

import logging
import socket
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from toolwitness.cli import options
from toolwitness.cli.defaults import DEFAULT_GRPC_PORT, DEFAULT_PORT
from toolwitness.output.terminal import CommandError
from toolwitness.services.masking import Masking
from toolwitness.services.stores import held_store
from toolwitness.settings.sources import Settings, load_settings
from toolwitness.store import open_store
from toolwitness.store.engine.database import Database
from toolwitness.store.errors import StoreError

if TYPE_CHECKING:
    from toolwitness.stream.intake import Intake
    from toolwitness.stream.processor import Timer
    from toolwitness.stream.telemetry import Telemetry

logger = logging.getLogger(__name__)


@click.command("serve")
@options.store
@options.memory
@options.host
@click.option(
    "--port",
    type=options.PORT,
    metavar="N",
    default=DEFAULT_PORT,
    show_default=True,
    help="The port to listen on; 0 takes a free one.",
)
@click.option(
    "--grpc-port",
    type=options.PORT,
    metavar="N",
    help=f"The port for OTLP over gRPC; 0 takes a free one. The default is {DEFAULT_GRPC_PORT}, or none with --port.",
)
@click.option(
    "--no-sign-in", is_flag=True, help="Without reviewers' tokens, open the pages to every user of this machine."
)
@options.policy()
@options.mask
@options.kafka
def command(host: str, port: int, grpc_port: int | None, no_sign_in: bool, **flags: Any) -> None:
    """Take events over HTTP and gRPC, and host the review pages.

    Post events to /v1/events, or point an OpenTelemetry exporter at the same address or at the gRPC port. It
    stores and judges them itself; with --kafka it hands them to the events topic, for workers to judge.

    It prints a link that signs you in to the pages. Give others their own tokens with TOOLWITNESS_REVIEWER_TOKENS.
    An address other than loopback needs TOOLWITNESS_INGEST_TOKEN.

    SIGTERM or Ctrl-C finishes what was taken in, and exits 0.
    """
    settings = load_settings(**flags)
    if settings.kafka:
        options.refuse_policy(flags)
    by_default = click.get_current_context().get_parameter_source("port") is ParameterSource.DEFAULT
    run(settings, host, port, grpc_port=grpc_port, try_grpc=by_default, sign_in=not no_sign_in)


def run(
    settings: Settings,
    host: str,
    port: int,
    *,
    grpc_port: int | None = None,
    try_grpc: bool = False,
    sign_in: bool = True,
) -> None:
    """Without a `grpc_port`, `try_grpc` takes the usual one if it is free."""
    from toolwitness.alerts.watch import Watch
    from toolwitness.cli.commands.alerts import evaluator
    from toolwitness.server.access import reviewers_for
    from toolwitness.server.process import listen, long_running, run_until_signalled, sealing
    from toolwitness.stream.retention import Retention
    from toolwitness.web.app import intake_routes, probe_routes
    from toolwitness.web.async_store import AsyncStore
    from toolwitness.web.intake.bodies import BodyReceiver, Limits
    from toolwitness.web.reviewing import review_routes

    masking = Masking(settings, with_kafka=settings.kafka is not None)
    with long_running("serve", settings) as telemetry, ExitStack() as cleanup:
        # First, so that a port in use leaves no empty store behind.
        listener = cleanup.enter_context(listen(host, port, loopback_only=settings.ingest_token is None))
        reserved = _reserve_for_grpc(settings, listener, grpc_port, try_grpc, cleanup)
        watch, retention = Watch(), Retention(settings.retention_days)
        timers = _timers(settings, watch.timer, retention.timer)
        sealed = sealing(settings, applies=not settings.kafka or "://" in settings.store)
        intake, database = _intake_and_store(settings, telemetry, timers, cleanup)
        _follow_the_store(masking, database, with_kafka=settings.kafka is not None)
        cleanup.enter_context(retention.running(database))
        cleanup.enter_context(sealed(database))
        receiver, grpc = BodyReceiver(intake, Limits(), masking.masker), None
        if reserved:
            from toolwitness.web.intake.otlp_grpc import GrpcReceiver

            grpc = GrpcReceiver(reserved, receiver, settings.ingest_token, telemetry)
        routes = intake_routes(receiver, settings.ingest_token)
        store = AsyncStore(database)
        reviewers = reviewers_for(settings, store, database, listener, sign_in=sign_in)
        routes += [*review_routes(store, reviewers), *probe_routes(intake, telemetry, reviewers.is_trusted)]
        with watch.running(evaluator(settings, database, settings.public_url or _address(listener)).run):
            run_until_signalled(intake, telemetry, listener, routes, grpc)


def _follow_the_store(masking: Masking, database: Callable[[], Database], *, with_kafka: bool) -> None:
    try:
        masking.follow(database())
    except StoreError:
        if not with_kafka:
            raise
        logger.info("The store was not asked what it masks. Its workers mask that, whatever the topic holds.")


def _reserve_for_grpc(
    settings: Settings, listener: socket.socket, port: int | None, try_usual: bool, cleanup: ExitStack
) -> socket.socket | None:
    from toolwitness.server.process import listen

    def reserve(port: int) -> socket.socket:
        host, loopback_only = listener.getsockname()[0], settings.ingest_token is None
        return cleanup.enter_context(listen(host, port, loopback_only=loopback_only, flag="--grpc-port"))

    if port is not None:
        return reserve(port)
    try:
        return reserve(DEFAULT_GRPC_PORT) if try_usual else None
    except CommandError as error:
        logger.warning("OTLP over gRPC is off. %s", error.message)
        return None


def _timers(settings: Settings, alerts: "Timer", retention: "Timer") -> list["Timer"]:
    if not settings.kafka or "://" in settings.store:
        return [alerts, retention]
    if settings.alert_webhook or settings.alertmanager:
        logger.warning("No alerts are sent. With Kafka, set --store to the URL of the workers' store.")
    if settings.retention_days:
        logger.warning("Nothing expires. With Kafka, set --store to the URL of the workers' store.")
    if settings.signing_key:
        logger.warning("Nothing is sealed here. With Kafka, set --store to the URL of the workers' store.")
    return []


def _address(listener: socket.socket) -> str:
    from toolwitness.web.server import host_and_port

    host, port = listener.getsockname()[:2]
    if host in ("0.0.0.0", "::"):
        host = socket.gethostname()
    return f"http://{host_and_port(host, port)}"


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
    closing = cleanup.enter_context(ExitStack())  # entered now, so that the store closes after the threads that use it

    def database() -> Database:
        if "://" not in location:
            raise StoreError(
                "This server hands events to Kafka, and has no store to show. Start it with --store, or "
                "TOOLWITNESS_STORE, set to the URL of the ClickHouse server that the workers write to."
            )
        with opening:
            if not opened:
                opened.append(closing.enter_context(open_store(location, create=False)).database)
        return opened[0]

    return database
