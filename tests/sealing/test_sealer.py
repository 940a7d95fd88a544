"""Crashes, rivals and late rows leave one log with no gap."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from itertools import count

import pytest

from tests.cli.invoke import call
from tests.sealing.stores import KEY, compare, edit, fill, seal, send
from toolwitness.audit.auditor import wall_clock
from toolwitness.sealing.errors import SealError
from toolwitness.sealing.notes import SigningKey
from toolwitness.sealing.sealer import Sealer
from toolwitness.store import open_store
from toolwitness.store.engine.clients import connect
from toolwitness.store.writes.erasures import erase

INSERTS = 5  # of one seal


class Interrupted:
    """A database at whose nth insert something else happens first."""

    def __init__(self, database, nth, interruption):
        self._database, self._nth, self._interruption, self._inserts = database, nth, interruption, count()
        self.queries = []

    def __getattr__(self, name):
        return getattr(self._database, name)

    def rows(self, sql, *arguments, **options):
        self.queries.append(sql)
        return self._database.rows(sql, *arguments, **options)

    def insert(self, *arguments):
        if next(self._inserts) == self._nth:
            self._interruption()
        self._database.insert(*arguments)


def assert_one_whole_log(database, checkpoints, events):
    found = compare(database, checkpoints[0])
    assert (found.faults, +found.unsealed, found.sealed["event"]) == (set(), {}, events)
    signed = list(database.rows("SELECT DISTINCT size, note FROM stored_tree_heads"))
    assert len(signed) == len(dict(signed))
    assert {(each.size, each.note) for each in checkpoints} <= set(signed)


@pytest.fixture
def no_pauses(monkeypatch):
    monkeypatch.setattr("toolwitness.sealing.sealer._LONGEST_PAUSE_SECONDS", 0)


@pytest.mark.slow
def test_a_crash_at_any_step_leaves_no_fork_and_no_gap(database, no_pauses):
    checkpoints = []
    for step in range(INSERTS):
        send(database, call(f"c{step}"))
        with suppress(ZeroDivisionError):
            seal(Interrupted(database, step, lambda: 1 / 0))
            pytest.fail("It did not crash.")
        checkpoints.append(seal(database))
    assert_one_whole_log(database, checkpoints, INSERTS)


@pytest.mark.slow
def test_a_rival_at_any_step_leaves_no_fork_and_no_gap(database, no_pauses):
    checkpoints = []

    def rival():
        send(database, call(f"r{len(checkpoints)}"))
        checkpoints.append(seal(database))

    for step in range(INSERTS):
        send(database, call(f"c{step}"))
        checkpoints.append(seal(Interrupted(database, step, rival)))
    assert_one_whole_log(database, checkpoints, 2 * INSERTS)


def test_an_erasure_in_mid_seal_leaves_no_entry_behind(database):
    fill(database)
    checkpoint = seal(Interrupted(database, 0, lambda: erase(database, ["chat"], by="ana", now=wall_clock())))
    assert list(database.rows("SELECT 1 FROM stored_seals WHERE subject = 'chat'")) == []
    assert_one_whole_log(database, [checkpoint], 2)


def test_what_is_new_is_found_whatever_its_date_and_nothing_else_is_read(database, monkeypatch):
    monkeypatch.setattr("toolwitness.sealing.sealer.DRAFT_BYTES", 64)
    monkeypatch.setattr("toolwitness.sealing.comparison._SUBJECTS_PER_PAGE", 1)
    fill(database)
    first, watched = seal(database), Interrupted(database, None, None)
    assert seal(watched) == first
    assert not any("FROM stored_events FINAL" in query for query in watched.queries)
    send(database, call(), call("late"), received=1)
    database.command("OPTIMIZE TABLE stored_events FINAL")
    assert_one_whole_log(database, [first, seal(database)], 5)


def test_nothing_is_signed_over_a_log_that_was_cut_back_or_is_another_keys(database):
    fill(database)
    sealer, other = Sealer(KEY), SigningKey.generate()
    first = sealer.seal(database)
    with pytest.raises(SealError, match="another key"):
        seal(database, other)
    assert seal(database, other, rotate=True).size == first.size + 1
    edit(database, "TRUNCATE TABLE stored_tree_heads")
    with pytest.raises(SealError, match="cut back"):
        sealer.seal(database)


@pytest.mark.slow
def test_two_sealers_that_share_no_lock_sign_one_log(store_url):
    def send_and_seal(name):
        with closing(connect(store_url, create=False)) as own:
            return [send(own, call(f"c{step}", conversation=name)) or seal(own) for step in range(2)]

    with open_store(store_url, create=True) as store, ThreadPoolExecutor(2) as pool:
        first, second = pool.map(send_and_seal, "ab")
        assert_one_whole_log(store.database, first + second, 4)
