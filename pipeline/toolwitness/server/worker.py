"""Assembles `worker`."""

from collections.abc import Callable
from contextlib import ExitStack, nullcontext
from functools import partial
from typing import cast

from toolwitness.kafka.settings import KafkaSettings
from toolwitness.listening import listen
from toolwitness.logs import working_for
from toolwitness.server.process import long_running, run_until_signalled, sealing
from toolwitness.services.masking import Masking
from toolwitness.services.stores import held_store
from toolwitness.settings.model import Settings
from toolwitness.stream.kafka.worker import Worker
from toolwitness.stream.telemetry import Telemetry
from toolwitness.stream.together import Together
from toolwitness.terminal import warn
from toolwitness.web.app import probe_routes


def work(settings: Settings, host: str, port: int | None) -> None:
    projects = settings.each_project()
    maskings = {name: Masking(each, warn, with_kafka=True) for name, each in projects.items()}
    with (
        long_running("worker", settings) as telemetry,
        nullcontext() if port is None else listen(host, port, loopback_only=False) as listener,
        ExitStack() as cleanup,
    ):
        workers = Together({name: _worker(each, maskings[name], telemetry, cleanup) for name, each in projects.items()})
        run_until_signalled(workers, telemetry, listener, probe_routes(workers, telemetry))


def _worker(settings: Settings, masking: Masking, telemetry: Telemetry, cleanup: ExitStack) -> Callable[[], Worker]:
    store = cleanup.enter_context(held_store(settings))
    # `serve` seals a server. It cannot reach a worker's folder.
    with working_for(settings.project):
        cleanup.enter_context(sealing(settings, applies="://" not in settings.store)(lambda: store.database))
    masking.follow(store.database)
    broker = cast(KafkaSettings, settings.broker)
    return partial(Worker, broker, store.audit, settings.policy, telemetry.for_project(), masker=masking.masker)
