"""Intake with no broker: requests wait for the write that holds their records."""

import asyncio
import logging
from collections import deque
from collections.abc import Callable, Sequence
from typing import NamedTuple

from toolwitness.audit.auditor import Auditor, wall_clock
from toolwitness.audit.batches import batched, load_of
from toolwitness.audit.store import AuditStore
from toolwitness.events.record import Record
from toolwitness.events.times import Micros
from toolwitness.findings.policy import Policy
from toolwitness.store.errors import StoreError
from toolwitness.stream.grace import Grace
from toolwitness.stream.intake import Busy
from toolwitness.stream.processor import Batch, Processor, Timer
from toolwitness.stream.telemetry import Telemetry

logger = logging.getLogger(__name__)

QUEUED_BATCHES = 2  # beyond this much waiting to be written, requests are pushed back
_TICK_SECONDS = 0.5
_PARTITION = 0


class _Submission(NamedTuple):
    steps: deque[list[Record]]  # its records that are yet to be written, in batches
    received: Micros
    done: asyncio.Future[None]


class EmbeddedIntake:
    """Whatever arrives during one write goes into the next, so concurrent requests share the cost of a sync.

    A request of several batches, or one that waits for a reload, goes to the back of the queue after each turn.
    """

    def __init__(
        self,
        store: AuditStore,
        policy: Policy,
        telemetry: Telemetry,
        *,
        clock: Callable[[], Micros] = wall_clock,
        timers: Sequence[Timer] = (),
    ) -> None:
        self._timers = timers
        self._auditor = Auditor(store, policy, clock=clock)
        self._telemetry = telemetry
        self._clock = clock
        self._grace = Grace(policy, clock)
        self._queue: deque[_Submission] = deque()
        self._load = 0.0
        self._wake = asyncio.Event()
        self._closed = False
        self._writing = False  # the auditor's thread is at work, so nothing else may touch the auditor
        self._trouble: str | None = "starting"
        self._processor: Processor | None = None

    def trouble(self) -> str | None:
        return "shutting down" if self._closed else self._trouble or self._stall()

    def _stall(self) -> str | None:
        return self._processor.trouble() if self._processor else None

    async def submit(self, records: Sequence[Record]) -> None:
        if self._closed:
            raise Busy("The server is shutting down.")
        if self._stall():
            self._grace.renew()
            raise Busy("The store cannot take events now.")
        if self._load >= QUEUED_BATCHES:
            self._grace.renew()
            raise Busy("Events are arriving faster than they can be stored.")
        request = _Submission(deque(batched(records)), self._clock(), asyncio.get_running_loop().create_future())
        self._queue.append(request)
        self._load += load_of(records)
        self._wake.set()
        await request.done

    async def run(self, stop: asyncio.Event) -> None:
        processor = self._processor = Processor(self._auditor, self._telemetry, self._timers)
        processor.every(_TICK_SECONDS, self._end_waits)
        stopping = asyncio.ensure_future(stop.wait())
        stopping.add_done_callback(lambda _: self._wake.set())
        try:
            async with processor.running():
                while self._queue or not stop.is_set():
                    await self._write(processor)
                    if not self._queue and not stop.is_set():
                        self._wake.clear()
                        await self._wake.wait()
                self._closed = True
        finally:
            self._closed = True
            stopping.cancel()
            _answer(self._queue, Busy("The server is shutting down."))

    async def _end_waits(self) -> None:
        # An idle server has nothing to hand to the auditor's thread, which would cost more than a request does.
        if self._trouble or (not self._writing and self._auditor.due({_PARTITION: self._clock()})):
            self._wake.set()

    async def _write(self, processor: Processor) -> None:
        requests: list[_Submission] = []
        records, load = [], 0.0
        while self._queue and load < 1:
            requests.append(request := self._queue.popleft())
            if request.steps:
                records += request.steps[0]
                load += load_of(request.steps[0])
        self._load -= load
        unwritten = [*self._queue, *(request for request in requests if len(request.steps) > 1)]
        watermark = self._grace.watermark(min((request.received for request in unwritten), default=self._clock()))
        # At the start and after a failed write, the store says what is left to do.
        batch = Batch(records, watermarks={_PARTITION: watermark}, adopted=[_PARTITION] if self._trouble else [])
        self._writing = True
        try:
            receipt = await processor.process(batch)
        except StoreError as error:
            if self._trouble != str(error):
                logger.error("%s", error)
            self._trouble = str(error)
            self._grace.renew()
            _answer(requests, Busy("The store cannot take events now."))
        except BaseException:
            _answer(requests, Busy("The server has failed."))
            raise
        else:
            self._trouble = None
            self._finish_turn(requests, {record.conversation for record in receipt.postponed})
        finally:
            self._writing = False
            self._load = self._load if self._queue else 0.0

    def _finish_turn(self, requests: Sequence[_Submission], reloading: set[str]) -> None:
        for request in requests:
            step = request.steps.popleft() if request.steps else []
            if postponed := [record for record in step if record.conversation in reloading] if reloading else []:
                request.steps.appendleft(postponed)
                self._load += load_of(postponed)
            if request.steps:
                self._queue.append(request)
            else:
                _answer([request], None)


def _answer(requests: Sequence[_Submission], error: Busy | None) -> None:
    for request in requests:
        if request.done.done():  # its client has gone
            continue
        if error:
            request.done.set_exception(error)
        else:
            request.done.set_result(None)
