import asyncio
import threading

import pytest

from tests import builders as b
from tests.audit.stores import Clock, MemoryStore, stored_findings
from tests.stream.services import running, until
from toolwitness.audit import batches, reloads
from toolwitness.audit.auditor import Auditor
from toolwitness.audit.batches import BATCH_RECORDS
from toolwitness.findings.policy import Policy
from toolwitness.store.errors import StoreUnavailable
from toolwitness.stream.embedded import QUEUED_BATCHES, EmbeddedIntake
from toolwitness.stream.intake import Busy
from toolwitness.stream.telemetry import Telemetry


class GatedStore(MemoryStore):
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


def pairing(store, name):
    return b.reasons(stored_findings(store, [name]), "pairing")


def play(scenario, store, clock=None):
    async def main():
        async with running(EmbeddedIntake(store, Policy(), Telemetry("test"), clock=clock or Clock())) as intake:
            return await scenario(intake)

    return asyncio.run(main())


async def hold_a_write(intake, store):
    store.open.clear()
    first = asyncio.create_task(intake.submit(records("first")))
    await until(store.entered.is_set)
    return first


def test_requests_that_arrive_during_a_write_share_the_next_and_wait_for_it():
    store = GatedStore()

    async def scenario(intake):
        first = await hold_a_write(intake, store)
        others = asyncio.gather(*(intake.submit(records(f"c{n}")) for n in range(20)))
        await asyncio.sleep(0)
        assert not first.done()
        store.open.set()
        await asyncio.gather(first, others)
        assert pairing(store, "c19") == {"a": "paired"}

    play(scenario, store)
    assert store.writes == [2, 40]


def test_a_full_queue_pushes_back():
    store = GatedStore()

    async def scenario(intake):
        first = await hold_a_write(intake, store)
        queued = asyncio.create_task(intake.submit(records("many") * BATCH_RECORDS * QUEUED_BATCHES))
        await asyncio.sleep(0)
        with pytest.raises(Busy, match="faster"):
            await intake.submit(records("late"))
        store.open.set()
        await asyncio.gather(first, queued)
        await intake.submit(records("late"))

    play(scenario, store)


def test_a_failed_write_is_not_acknowledged_and_is_judged_once_the_store_is_back():
    store = GatedStore()

    async def scenario(intake):
        store.failure = StoreUnavailable("The disk is full.")
        with pytest.raises(Busy):
            await intake.submit(records("trip"))
        assert intake.trouble() == "The disk is full."
        store.failure = None
        await until(lambda: intake.trouble() is None)
        assert pairing(store, "trip") == {"a": "paired"}

    play(scenario, store)


def test_a_wait_ends_with_no_further_request_even_across_a_restart():
    store, clock = GatedStore(), Clock()
    play(lambda intake: intake.submit(records("trip", b.call())), store, clock)
    clock.advance(3600)

    async def scenario(intake):
        await intake.submit(records("other"))
        assert pairing(store, "trip") == {}  # agents may still be delivering what they held back
        clock.advance(60)
        await until(lambda: pairing(store, "trip") == {"a": "result_not_seen"})

    play(scenario, store, clock)


def test_a_bug_of_ours_ends_the_service_and_acknowledges_nothing():
    store = GatedStore()
    store.failure = ZeroDivisionError()

    async def scenario(intake):
        with pytest.raises(Busy):
            await intake.submit(records("trip"))

    with pytest.raises(ZeroDivisionError):
        play(scenario, store)


def test_a_long_reload_holds_up_no_other_conversation(monkeypatch):
    monkeypatch.setattr(reloads, "TURN_SECONDS", 0)
    monkeypatch.setattr(reloads, "AT_ONCE_BYTES", 50_000)
    store = MemoryStore()
    *earlier, last = records("long", *(step(f"c{n}") for n in range(30) for step in (b.call, b.result)))
    Auditor(store, Policy()).audit(earlier)

    async def scenario(intake):
        reloading = asyncio.create_task(intake.submit([last, *records("beside")]))
        await intake.submit(records("other"))
        assert not reloading.done()
        assert pairing(store, "other") == pairing(store, "beside") == {"a": "paired"}
        await reloading
        assert list(pairing(store, "long").values()) == ["paired"] * 30

    play(scenario, store)


def test_a_large_request_is_written_in_steps_between_which_others_get_their_turn(monkeypatch):
    monkeypatch.setattr(batches, "BATCH_RECORDS", 10)
    store = GatedStore()

    async def scenario(intake):
        store.open.clear()
        large = asyncio.create_task(intake.submit(records("large", *map(b.call, range(25)))))
        await until(store.entered.is_set)
        small = asyncio.create_task(intake.submit(records("small")))
        await asyncio.sleep(0)
        store.open.set()
        await small
        assert not large.done()
        await large

    play(scenario, store)
    assert (sum(store.writes), max(store.writes)) == (27, 10)


def test_a_store_that_hangs_fails_readiness_and_turns_senders_away_until_it_answers(monkeypatch):
    store = GatedStore()

    async def scenario(intake):
        first = await hold_a_write(intake, store)
        assert intake.trouble() is None
        with monkeypatch.context() as patch:
            patch.setattr("toolwitness.stream.processor.STALL_SECONDS", 0)
            assert "to be stored" in intake.trouble()
            with pytest.raises(Busy):
                await intake.submit(records("second"))
        store.open.set()
        await first
        assert intake.trouble() is None

    play(scenario, store)
