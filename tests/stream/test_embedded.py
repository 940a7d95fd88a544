import asyncio
import threading

import pytest

from tests import builders as b
from tests.audit.stores import Clock, MemoryStore, stored_findings
from tests.stream.services import running, until
from toolwitness.audit.batches import BATCH_RECORDS
from toolwitness.findings.policy import Policy
from toolwitness.store.errors import StoreUnavailable
from toolwitness.stream.embedded import QUEUED_BATCHES, EmbeddedIntake
from toolwitness.stream.intake import Busy
from toolwitness.stream.telemetry import Telemetry


class GatedLog(MemoryStore):
    def __init__(self):
        super().__init__()
        self.open, self.entered, self.writes, self.failure = threading.Event(), threading.Event(), [], None
        self.open.set()

    def write_records(self, records):
        self.entered.set()
        assert self.open.wait(60)
        self.writes.append(len(records))
        super().write_records(records)

    def write_revisions(self, revisions):
        if self.failure:
            raise self.failure
        super().write_revisions(revisions)


def records(name, *steps):
    return b.records_of(b.events_of(steps or [b.call(), b.result()], name))


def pairing(log, name):
    return b.reasons(stored_findings(log, [name]), "pairing")


def play(scenario, log, clock=None):
    async def main():
        async with running(EmbeddedIntake(log, Policy(), Telemetry("test"), clock=clock or Clock())) as intake:
            return await scenario(intake)

    return asyncio.run(main())


async def hold_a_write(intake, log):
    log.open.clear()
    first = asyncio.create_task(intake.submit(records("first")))
    await until(log.entered.is_set)
    return first


def test_requests_that_arrive_during_a_write_share_the_next_and_wait_for_it():
    log = GatedLog()

    async def scenario(intake):
        first = await hold_a_write(intake, log)
        others = asyncio.gather(*(intake.submit(records(f"c{n}")) for n in range(20)))
        await asyncio.sleep(0)
        assert not first.done()
        log.open.set()
        await asyncio.gather(first, others)
        assert pairing(log, "c19") == {"a": "paired"}

    play(scenario, log)
    assert log.writes == [2, 40]


def test_a_full_queue_pushes_back():
    log = GatedLog()

    async def scenario(intake):
        first = await hold_a_write(intake, log)
        queued = asyncio.create_task(intake.submit(records("many") * BATCH_RECORDS * QUEUED_BATCHES))
        await asyncio.sleep(0)
        with pytest.raises(Busy, match="faster"):
            await intake.submit(records("late"))
        log.open.set()
        await asyncio.gather(first, queued)
        await intake.submit(records("late"))

    play(scenario, log)


def test_a_failed_write_is_not_acknowledged_and_is_judged_once_the_store_is_back():
    log = GatedLog()

    async def scenario(intake):
        log.failure = StoreUnavailable("The disk is full.")
        with pytest.raises(Busy):
            await intake.submit(records("trip"))
        assert intake.trouble() == "The disk is full."
        log.failure = None
        await until(lambda: intake.trouble() is None)
        assert pairing(log, "trip") == {"a": "paired"}

    play(scenario, log)


def test_a_wait_ends_with_no_further_request_even_across_a_restart():
    log, clock = GatedLog(), Clock()
    play(lambda intake: intake.submit(records("trip", b.call())), log, clock)
    clock.advance(3600)

    async def scenario(intake):
        await intake.submit(records("other"))
        assert pairing(log, "trip") == {}  # agents may still be delivering what they held back
        clock.advance(60)
        await until(lambda: pairing(log, "trip") == {"a": "result_not_seen"})

    play(scenario, log, clock)


def test_a_bug_of_ours_ends_the_service_and_acknowledges_nothing():
    log = GatedLog()
    log.failure = ZeroDivisionError()

    async def scenario(intake):
        with pytest.raises(Busy):
            await intake.submit(records("trip"))

    with pytest.raises(ZeroDivisionError):
        play(scenario, log)
