"""Assembles `worker`."""

from contextlib import nullcontext

from toolwitness.kafka.settings import KafkaSettings
from toolwitness.listening import listen
from toolwitness.server.process import long_running, run_until_signalled, sealing
from toolwitness.services.masking import Masking
from toolwitness.services.stores import held_store
from toolwitness.settings.model import Settings
from toolwitness.stream.kafka.worker import Worker
from toolwitness.terminal import warn
from toolwitness.web.app import probe_routes


def work(settings: Settings, broker: KafkaSettings, host: str, port: int | None) -> None:
    masking = Masking(settings, warn, with_kafka=True)

    with (
        long_running("worker", settings) as telemetry,
        nullcontext() if port is None else listen(host, port, loopback_only=False) as listener,
        held_store(settings) as store,
        # `serve` seals a server. It cannot reach a worker's folder.
        sealing(settings, applies="://" not in settings.store)(lambda: store.database),
    ):
        masking.follow(store.database)
        worker = Worker(broker, store.audit, settings.policy, telemetry, masker=masking.masker)
        run_until_signalled(worker, telemetry, listener, probe_routes(worker, telemetry))
