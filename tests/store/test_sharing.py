import socket
import stat
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import PurePath

import pytest

from toolwitness.store.engine import sharing
from toolwitness.store.engine.sharing import SharedDatabase, is_shared, shared
from toolwitness.store.errors import StoreError, StoreUnavailable


@pytest.fixture
def path(tmp_path):
    """Too deep for a socket's address."""
    folder = tmp_path / ("deep" * 30)
    folder.mkdir()
    return folder / "toolwitness.sock"


@pytest.fixture
def guest(database, path):
    database.command("CREATE TABLE notes (text String) ENGINE = MergeTree ORDER BY text")
    with shared(database, path):
        yield SharedDatabase("notes", path)


def test_a_guest_reads_and_writes_as_the_holder_does(guest, database):
    guest.insert("notes", ["text"], b"\x03\xff\x00'", "RowBinary")
    guest.command("INSERT INTO notes SELECT %(text)s", {"text": "100%s"})
    assert list(guest.rows("SELECT text FROM notes ORDER BY text", binary=True)) == [(b"100%s",), (b"\xff\x00'",)]
    typed = "SELECT toDateTime(1), toDateTime64(1, 6, 'Asia/Seoul'), toDate(1), [NULL, 1.5], toDecimal32(1, 2), %(t)s"
    parameters = {"t": datetime(2026, 1, 1, tzinfo=UTC)}
    assert list(guest.rows(typed, parameters)) == list(database.rows(typed, parameters))
    assert b"".join(guest.export("SELECT count() FROM notes", "CSV")) == b"2\n"


def test_results_are_streamed_and_may_be_abandoned(guest):
    endless = "SELECT number FROM system.numbers"
    assert next(guest.rows(endless)) == (0,)
    assert next(guest.export(endless, "CSV")).startswith(b"0\n1\n")


def test_errors_keep_their_kind(guest):
    with pytest.raises(StoreError, match="read-only") as lasting:
        list(guest.export("DROP TABLE notes", "CSV"))
    assert not isinstance(lasting.value, StoreUnavailable)
    with pytest.raises(StoreUnavailable, match="MEMORY_LIMIT_EXCEEDED"):
        list(guest.rows("SELECT groupArray(number) FROM numbers(10000000) SETTINGS max_memory_usage = 1000000"))


def test_only_values_are_carried(guest):
    with pytest.raises(StoreUnavailable):
        guest.command("SELECT %(path)s", {"path": PurePath("a")})


def test_a_guest_holds_the_holders_own_lock(guest, database, monkeypatch):
    with guest.exclusive(), guest.exclusive():
        with monkeypatch.context() as patch, pytest.raises(StoreUnavailable, match="busy with another writer"):
            patch.setattr("toolwitness.store.engine.clients.WRITER_WAIT_SECONDS", 0.01)
            with database.exclusive():
                pass
        guest.insert("notes", ["text"], b"a\n", "TSV")
    with database.exclusive():
        assert list(database.rows("SELECT count() FROM notes")) == [(1,)]


def test_a_silent_guest_loses_the_lock_and_cannot_write_afterwards(guest, database, monkeypatch):
    monkeypatch.setattr(sharing, "LEASE_SECONDS", 0.05)
    with guest.exclusive(), database.exclusive(), pytest.raises(StoreUnavailable, match="stopped answering"):
        guest.insert("notes", ["text"], b"late\n", "TSV")
    assert list(database.rows("SELECT count() FROM notes")) == [(0,)]


def test_closing_ends_a_guests_long_query(database, path):
    running = "SELECT count() FROM system.processes WHERE query LIKE 'SELECT sum(%'"
    with ThreadPoolExecutor(1) as thread:
        with shared(database, path):
            query = SharedDatabase("notes", path).export("SELECT sum(sipHash64(number)) FROM numbers(1e10)", "CSV")
            outcome = thread.submit(list, query)
            while list(database.rows(running)) == [(0,)]:
                assert not outcome.done(), outcome.result()
        assert isinstance(outcome.exception(), StoreUnavailable)
    assert list(database.rows(running)) == [(0,)]


def test_the_socket_is_its_owners_and_replaces_a_stale_one(database, path, monkeypatch):
    monkeypatch.chdir(path.parent)
    with socket.socket(socket.AF_UNIX) as killed:
        killed.bind(path.name)
    assert not is_shared(path)
    with shared(database, path):
        assert is_shared(path)
        assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert not path.exists()
