"""What `serve` and `worker` share: the port, the log, the signals and the garbage collector."""

import asyncio
import gc
import logging
import signal
import socket
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from datetime import UTC, datetime

from aiohttp.http import HttpProcessingError

from toolwitness.errors import FAILED, UserError
from toolwitness.events.values import excerpt
from toolwitness.logs import PROJECT
from toolwitness.sealing.periodic import PeriodicSealer
from toolwitness.settings.model import Settings
from toolwitness.store.engine.database import Database
from toolwitness.stream.intake import Service
from toolwitness.stream.telemetry import Telemetry
from toolwitness.terminal import styled
from toolwitness.web.app import Route, Site
from toolwitness.web.server import SecondServer, run_behind

logger = logging.getLogger(__name__)

_STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)
_LONGEST_LINE = 8000
_COLLECT_SECONDS = 2
_COLLECTIONS_TO_A_FULL_ONE = 300  # which walks every conversation in memory, and can take a second


@contextmanager
def long_running(command: str, settings: Settings) -> Iterator[Telemetry]:
    for number in _STOP_SIGNALS:
        signal.signal(number, lambda *_: sys.exit(0))  # nothing has been taken in yet
    handler = logging.StreamHandler()
    handler.setFormatter(OneLine(settings))
    logging.basicConfig(handlers=[handler], force=True)
    logging.captureWarnings(True)
    logging.getLogger("toolwitness").setLevel(logging.INFO)
    logging.getLogger("toolwitness.stream.processor").setLevel(logging.WARNING)  # Faust narrates under this name
    logging.getLogger("aiohttp.server").addFilter(_is_our_fault)
    for retrying in ("urllib3", "clickhouse_connect"):  # they report each attempt, and we the outcome
        logging.getLogger(retrying).setLevel(logging.ERROR)
    try:
        with closing(Telemetry(f"toolwitness-{command}", settings.telemetry_endpoint)) as telemetry:
            yield telemetry
    except UserError:
        raise
    except Exception:
        logger.critical("Stopped by a bug in toolwitness. What was acknowledged is kept.", exc_info=True)
        raise SystemExit(FAILED) from None


def sealing(settings: Settings, *, applies: bool) -> Callable[[Callable[[], Database]], AbstractContextManager[None]]:
    """What keeps a store sealed, if a key is set. The key is read at once, so that a wrong one stops the start."""
    if settings.signing_key and applies:
        return PeriodicSealer(settings.signing_key, settings.checkpoints).running
    return lambda database: nullcontext()


def _is_our_fault(record: logging.LogRecord) -> bool:
    """A request that is not HTTP gets its 400, and needs no traceback in the log."""
    return not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError))


def run_until_signalled(
    service: Service,
    telemetry: Telemetry,
    listener: socket.socket | None,
    routes: Sequence[Route],
    grpc: SecondServer | None = None,
) -> None:
    async def run() -> None:
        stop, loop = asyncio.Event(), asyncio.get_running_loop()

        def on_signal(number: int) -> None:
            if number == signal.SIGINT:
                signal.signal(number, signal.SIG_DFL)  # a second Ctrl-C does not wait
            stop.set()

        def collect(number: int = 1) -> None:
            # The collector counts objects, not bytes, so by itself it would leave a few large payloads for hours.
            gc.collect(1 if number % _COLLECTIONS_TO_A_FULL_ONE else 2)
            loop.call_later(_COLLECT_SECONDS, collect, number + 1)

        for number in _STOP_SIGNALS:
            loop.add_signal_handler(number, on_signal, number)
        gc.freeze()  # the modules are loaded, and need not be walked again
        collect()
        await run_behind(service, Site(routes, telemetry), listener, stop, grpc)

    try:
        asyncio.run(run())
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)  # only closing is left
    logger.info("Stopped.")


class OneLine(logging.Formatter):
    """An entry cannot forge another, drive the terminal or show a secret, whichever library wrote it."""

    def __init__(self, settings: Settings) -> None:
        super().__init__("%(levelname)s %(name)s%(project)s: %(message)s")
        self._settings = settings

    def format(self, record: logging.LogRecord) -> str:
        settings = self._settings
        record.project = f" [{PROJECT.get()}]" if settings.projects and PROJECT.get() else ""
        text = super().format(record)
        secrets = [*settings.reviewer_tokens.values(), settings.oidc.client_secret if settings.oidc else None]
        for each in (settings, *settings.projects.values()):
            secrets += each.alert_webhook, each.alertmanager, each.ingest_token
        for secret in filter(None, secrets):
            text = text.replace(secret, "***")
        if kafka := settings.broker:
            text = kafka.conceal(text)
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        return f"{time} {styled(excerpt(text, _LONGEST_LINE))}"
