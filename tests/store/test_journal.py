import random

import pytest

from tests import builders as b
from tests.audit.stores import Crash
from tests.audit.test_order_independence import at_once, conversations
from toolwitness import memory
from toolwitness.audit.auditor import Auditor, wall_clock
from toolwitness.findings.policy import Policy
from toolwitness.store import Store
from toolwitness.store.engine.journal import JournaledDatabase
from toolwitness.store.reads.totals import one_look
from toolwitness.store.writes.erasures import erase
from toolwitness.store.writes.journaled_audit_store import JournaledAuditStore


@pytest.fixture
def start(database, tmp_path):
    """Starts a process's worth of objects, as if the last ones had been killed."""
    Store.on(database)
    started = []

    def start():
        if started:
            started[-1]._close_file()  # which lets go of its lock
        started.append(JournaledDatabase(database, tmp_path / "test.journal"))
        return started[-1], Auditor(JournaledAuditStore(started[-1]), Policy())

    return start


def records(name, *steps):
    return b.records_of(b.events_of(steps, name))


def count(database, view):
    [(number,)] = database.rows(f"SELECT count() FROM {view}")
    return number


def test_a_batch_costs_no_statement_until_something_is_read(start, database, monkeypatch):
    journaled, auditor = start()
    auditor.audit(records("first", b.call()))
    with monkeypatch.context() as patch:
        for method in ("rows", "insert", "export", "command"):
            patch.setattr(database, method, lambda *_, **__: pytest.fail("ClickHouse was asked"))
        for name in ("first", "second", "third"):
            auditor.audit(records(name, b.call(), b.result()))
    assert count(database, "events") == 0
    assert count(journaled, "findings WHERE reason = 'paired'") == 3


@pytest.mark.parametrize("seed", range(4))
def test_any_delivery_with_crashes_in_mid_flush_gives_the_findings_of_judging_all_at_once(
    seed, start, database, monkeypatch
):
    rng, insert = random.Random(seed), database.insert
    shares = {"journal": rng.choice([15_000, 100_000]), "rows": rng.choice([500, 10**6])}
    monkeypatch.setattr(memory, "_budget", memory.budget()._replace(**shares))

    def crashing(*arguments):
        if rng.random() < 0.08:
            raise Crash
        insert(*arguments)

    events = conversations(rng)
    journaled, auditor = start()
    with monkeypatch.context() as patch:
        patch.setattr(database, "insert", crashing)
        waiting = rng.sample(events, len(events))
        while waiting:
            batch = waiting[: rng.randint(1, 8)]
            try:
                auditor.audit(b.records_of(batch), imported=True)
                del waiting[: len(batch)]  # it was acknowledged, so it is never sent again
            except Crash:
                journaled, auditor = start()
    journaled, _ = start()
    due = [(finding.id, finding.reason, finding.resolved) for finding in at_once(events)]
    assert list(journaled.rows("SELECT id, reason, resolved FROM findings ORDER BY id")) == due


def test_another_writer_is_noticed(start):
    journaled, auditor = start()
    call, result = records("trip", b.call(), b.result())
    auditor.audit(records("other", b.call()))
    Auditor(Store.on(journaled).audit, Policy()).audit([call])
    assert "paired" in [finding.reason for finding in auditor.audit([result]).findings]


def test_erasing_leaves_nothing_in_the_journal_and_keeps_the_events_out(start, tmp_path):
    journaled, auditor = start()
    auditor.audit(records("trip", b.result(content="My secret.")))
    assert any(b"My secret." in file.read_bytes() for file in tmp_path.iterdir())
    assert erase(journaled, ["trip"], by="me", now=wall_clock()).events == 1
    assert auditor.audit(records("trip", b.result(content="My secret."))).dropped == 1
    assert start()[1].audit(records("trip", b.result(content="My secret."))).dropped == 1
    assert not any(b"My secret." in file.read_bytes() for file in tmp_path.iterdir())


def test_a_page_of_findings_moves_only_those_and_only_once(start, database):
    journaled, auditor = start()
    auditor.audit(records("first", b.call(), b.result()))
    with one_look():
        assert count(journaled, "findings WHERE reason = 'paired'") == 1
        auditor.audit(records("second", b.call(), b.result()))
        assert count(journaled, "findings WHERE reason = 'paired'") == 1
    assert count(journaled, "reviews") == count(database, "events") == 0
    assert count(journaled, "hourly_findings WHERE reason = 'paired' AND findings = 2") == 1
    assert count(journaled, "events") == 4
    assert count(database, "stored_findings WHERE reason = 'paired'") == 2
