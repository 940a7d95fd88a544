"""The Faust app: one agent, fed whole batches, around the auditor. Both modes run it.

Faust's own Kafka transport and Tables are not used; docs/internals/architecture.md says why.
"""

import asyncio
import logging
import time
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable, Collection, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import faust
from faust.app import BootStrategy

from toolwitness.audit.auditor import Auditor
from toolwitness.audit.batches import batched
from toolwitness.audit.receipt import Receipt
from toolwitness.events.record import Record
from toolwitness.events.times import Micros
from toolwitness.logs import pool_of_one
from toolwitness.store.errors import StoreError
from toolwitness.stream.telemetry import Telemetry

logger = logging.getLogger(__name__)

STALL_SECONDS = 30.0
_SETTLE_SECONDS = 1.0


@dataclass
class Batch:
    """Safe to process again after a failure."""

    records: Sequence[Record] = ()
    imported: Sequence[Record] = ()  # their waits are over at once
    watermarks: Mapping[int, Micros] = field(default_factory=dict)
    recheck: Collection[str] = ()
    refile: Collection[str] = ()  # conversations that hold spans which belong elsewhere
    released: Collection[int] = ()  # partitions, given up before the records are judged
    adopted: Collection[int] = ()
    may_postpone: bool = True  # the records of a conversation that is still being reloaded


class _WithoutKafka(BootStrategy):
    enable_kafka = False


class _App(faust.App):
    BootStrategy = _WithoutKafka


class Timer(NamedTuple):
    """Runs soon after the start, and then at its interval."""

    seconds: float
    job: Callable[[], Awaitable[None]]  # must not block or raise


class TimedApp:
    """The Faust app with timers and no agent. Made inside a running event loop, to which the app binds."""

    def __init__(self, timers: Sequence[Timer] = ()) -> None:
        self._folder = TemporaryDirectory(prefix="toolwitness-")  # Faust insists on one, and keeps nothing in it
        # This broker is never connected. Naming it keeps Faust from importing aiokafka, which it cannot.
        self._app = _App("toolwitness", broker="confluent://", web_enabled=False, datadir=self._folder.name)
        for timer in timers:
            self.every(*timer)
            self._soon(timer.job)

    def _soon(self, job: Callable[[], Awaitable[None]]) -> None:
        async def once(app: faust.App) -> None:
            await app.sleep(_SETTLE_SECONDS)
            if not app.should_stop:
                await job()

        self._app.task(once)

    def every(self, seconds: float, job: Callable[[], Awaitable[None]]) -> None:
        """Add a timer, before the app runs."""
        self._app.timer(seconds, name=job.__name__)(lambda app: job())

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        with self._folder:
            await self._app.start()
            self._app.flow_control.resume()
            try:
                yield
            finally:
                await self._app.stop()


class Processor(TimedApp):
    def __init__(self, auditor: Auditor, telemetry: Telemetry, timers: Sequence[Timer] = ()) -> None:
        super().__init__(timers)
        self._auditor = auditor
        self._telemetry = telemetry
        self._thread = pool_of_one("auditor")  # the store blocks, and the loop must go on answering
        self._batches = self._app.channel(maxsize=1)
        self._app.agent(self._batches, name="audit")(self._agent)
        self._step_began: float | None = None

    def trouble(self) -> str | None:
        """A store that hangs raises nothing, so only the time shows it."""
        if (began := self._step_began) is not None and time.monotonic() - began > STALL_SECONDS:
            return f"a batch has waited more than {STALL_SECONDS:g} s to be stored"
        return None

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        with self._thread:
            async with super().running():
                yield

    async def process(self, batch: Batch) -> Receipt:
        """Returns once the store has the batch's originals and findings, and raises otherwise."""
        if self._app.crash_reason:  # Faust does not end the process, and the agent would never answer
            raise self._app.crash_reason
        done: asyncio.Future[Receipt] = asyncio.get_running_loop().create_future()
        await self._batches.send(value=(batch, done))
        return await done

    async def _agent(self, stream: AsyncIterable[Any]) -> None:
        async for batch, done in stream:
            self._step_began = time.monotonic()
            try:
                receipt = await asyncio.get_running_loop().run_in_executor(self._thread, self._audit, batch)
            except Exception as error:  # if it escaped, Faust would restart the agent and go on with the next batch
                if isinstance(error, StoreError):
                    self._telemetry.store_error()
                if not done.done():
                    done.set_exception(error)
            else:
                if not done.done():
                    done.set_result(receipt)
            finally:
                self._step_began = None

    def _audit(self, batch: Batch) -> Receipt:
        auditor = self._auditor
        if batch.released:
            auditor.release(batch.released)
        if batch.adopted:
            auditor.adopt(batch.adopted)
        if not (batch.records or batch.imported or batch.recheck or batch.refile or auditor.due(batch.watermarks)):
            return Receipt(0, 0, [])
        # A large batch is worked through in steps, which bounds memory. Waits end only with the last of them.
        steps = [(step, True) for step in batched(batch.imported)] + [(step, False) for step in batched(batch.records)]
        last = steps.pop()[0] if batch.records else []
        receipt, patient = Receipt(0, 0, []), batch.may_postpone
        with self._telemetry.batch(len(batch.records) + len(batch.imported)):
            for step, imported in steps:
                receipt = receipt.plus(auditor.audit(step, imported=imported, may_postpone=patient))
                self._step_began = time.monotonic()
            watermarks = {} if receipt.postponed else batch.watermarks
            receipt = receipt.plus(
                auditor.audit(last, watermarks=watermarks, recheck=batch.recheck, may_postpone=patient)
            )
            receipt = receipt.plus(auditor.refile(batch.refile))
        if receipt.dropped:
            logger.warning("Events dropped, since their conversation was erased: %d.", receipt.dropped)
        self._telemetry.audited(receipt)
        return receipt
