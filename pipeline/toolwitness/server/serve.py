"""Assembles `serve`: intake, the pages and the API, and what runs beside them."""

import logging
import shlex
import socket
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import NamedTuple

from toolwitness.errors import UserError
from toolwitness.listening import listen
from toolwitness.logs import working_for
from toolwitness.server.access import reviewers_for
from toolwitness.server.process import long_running, run_until_signalled, sealing
from toolwitness.server.upkeep import (
    ALERTS_SECONDS,
    RETENTION_SECONDS,
    TOTALS_SECONDS,
    AlertWatch,
    TotalsKeeper,
    apply_retention,
)
from toolwitness.services.alerting import evaluator
from toolwitness.services.masking import Masking
from toolwitness.services.stores import held_store
from toolwitness.settings.model import DEFAULT_GRPC_PORT, Settings
from toolwitness.store import open_store
from toolwitness.store.engine.database import Database
from toolwitness.store.errors import StoreError
from toolwitness.stream.background import BackgroundJob
from toolwitness.stream.intake import Intake
from toolwitness.stream.processor import Timer
from toolwitness.stream.telemetry import Telemetry
from toolwitness.stream.together import Together
from toolwitness.terminal import warn
from toolwitness.web.app import probe_routes
from toolwitness.web.async_store import AsyncStore
from toolwitness.web.intake.bodies import BodyReceiver, HeldBodies, Limits
from toolwitness.web.intake.receivers import Receivers
from toolwitness.web.intake.routes import intake_routes
from toolwitness.web.projects import Project
from toolwitness.web.reviewing import review_routes
from toolwitness.web.server import host_and_port

logger = logging.getLogger(__name__)


def serve(
    settings: Settings,
    host: str,
    port: int,
    *,
    grpc_port: int | None = None,
    try_grpc: bool = False,
    sign_in: bool = True,
) -> None:
    """Without a `grpc_port`, `try_grpc` takes the usual one if it is free."""

    projects, with_kafka = settings.each_project(), settings.broker is not None
    maskings = {name: Masking(each, warn, with_kafka=with_kafka) for name, each in projects.items()}
    loopback_only = not any(each.ingest_token for each in projects.values())
    with long_running("serve", settings) as telemetry, ExitStack() as cleanup:
        # First, so that a port in use leaves no empty store behind.
        listener = cleanup.enter_context(listen(host, port, loopback_only=loopback_only))
        reserved = _reserve_for_grpc(listener, grpc_port, try_grpc, cleanup, loopback_only=loopback_only)
        held = HeldBodies(Limits(), len(projects))
        carried = []
        for name, each in projects.items():
            with working_for(name):
                one = _carry(each, maskings[name], telemetry.for_project(), held, _address(listener), cleanup)
            carried.append(one._replace(project=one.project._replace(import_flags=_import_flags(settings, name))))
        for each in projects.values():
            if settings.signing_key and not each.signing_key:
                logger.warning("The project %s is not sealed. Give it a signing_key of its own.", each.project)
        receivers, grpc = Receivers([(each.token, each.receiver) for each in carried]), None
        if reserved:
            from toolwitness.web.intake.otlp_grpc import GrpcReceiver

            grpc = GrpcReceiver(reserved, receivers, telemetry)
        intakes = Together({each.project.name: partial(getattr, each.receiver, "intake") for each in carried})
        reviewers = reviewers_for(settings, carried[0].database, listener, sign_in=sign_in)
        routes = [*intake_routes(receivers), *review_routes([each.project for each in carried], reviewers)]
        routes += probe_routes(intakes, telemetry, reviewers.is_trusted)
        run_until_signalled(intakes, telemetry, listener, routes, grpc)


class _Carried(NamedTuple):
    project: Project
    token: str | None
    receiver: BodyReceiver
    database: Callable[[], Database]


def _carry(
    settings: Settings, masking: Masking, telemetry: Telemetry, held: HeldBodies, address: str, cleanup: ExitStack
) -> _Carried:
    """Start what one project needs. Its queues and threads are its own, so that it makes no other wait."""
    alerts, retention = BackgroundJob("alerts", ALERTS_SECONDS), BackgroundJob("retention", RETENTION_SECONDS)
    totals = BackgroundJob("totals", TOTALS_SECONDS)
    timers = _timers(settings, alerts, retention, totals)
    sealed = sealing(settings, applies=not settings.broker or "://" in settings.store)
    intake, database = _intake_and_store(settings, telemetry, timers, cleanup)
    _follow_the_store(masking, database, with_kafka=settings.broker is not None)
    cleanup.enter_context(retention.running(partial(apply_retention, database, settings.retention_days)))
    cleanup.enter_context(totals.running(keeper := TotalsKeeper(database)))
    cleanup.callback(keeper.stop)
    cleanup.enter_context(sealed(database))
    cleanup.enter_context(alerts.running(AlertWatch(evaluator(settings, database, settings.site(address)).run)))
    project = Project(settings.project, AsyncStore(database), telemetry.senders, settings.members)
    return _Carried(project, settings.ingest_token, BodyReceiver(intake, held, telemetry, masking.masker), database)


def _import_flags(settings: Settings, project: str) -> str:
    if settings.broker or "://" in settings.store:
        return ""
    store = ["--store", str(Path(settings.store).expanduser().absolute())]
    return shlex.join(store + ["--project", project] * (project != settings.project))


def _follow_the_store(masking: Masking, database: Callable[[], Database], *, with_kafka: bool) -> None:
    try:
        masking.follow(database())
    except StoreError:
        if not with_kafka:
            raise
        logger.info("The store was not asked what it masks. Its workers mask that, whatever the topic holds.")


def _reserve_for_grpc(
    listener: socket.socket, port: int | None, try_usual: bool, cleanup: ExitStack, *, loopback_only: bool
) -> socket.socket | None:

    def reserve(port: int) -> socket.socket:
        host = listener.getsockname()[0]
        return cleanup.enter_context(listen(host, port, loopback_only=loopback_only, flag="--grpc-port"))

    if port is not None:
        return reserve(port)
    try:
        return reserve(DEFAULT_GRPC_PORT) if try_usual else None
    except UserError as error:
        logger.warning("OTLP over gRPC is off. %s", error)
        return None


def _timers(settings: Settings, *jobs: BackgroundJob) -> list[Timer]:
    if not settings.broker or "://" in settings.store:
        return [job.timer for job in jobs]
    if settings.alert_webhook or settings.alertmanager:
        logger.warning("No alerts are sent. With Kafka, set --store to the URL of the workers' store.")
    if settings.retention_days:
        logger.warning("Nothing expires. With Kafka, set --store to the URL of the workers' store.")
    if settings.signing_key:
        logger.warning("Nothing is sealed here. With Kafka, set --store to the URL of the workers' store.")
    return []


def _address(listener: socket.socket) -> str:

    host, port = listener.getsockname()[:2]
    if host in ("0.0.0.0", "::"):
        host = socket.gethostname()
    return f"http://{host_and_port(host, port)}"


def _intake_and_store(
    settings: Settings, telemetry: Telemetry, timers: Sequence[Timer], cleanup: ExitStack
) -> tuple[Intake, Callable[[], Database]]:
    if settings.broker:
        from toolwitness.stream.kafka.producer import KafkaIntake

        return KafkaIntake(settings.broker, telemetry, timers=timers), _opened_on_first_use(settings.store, cleanup)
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
