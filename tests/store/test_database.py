import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime

import pytest

from tests.store.listener import PASSWORDS, Listener
from toolwitness.store.engine import locations
from toolwitness.store.engine.clients import connect
from toolwitness.store.errors import StoreError, StoreUnavailable

NOTES = "CREATE TABLE notes (text String) ENGINE = MergeTree ORDER BY text"


@pytest.fixture(params=["embedded", pytest.param("server", marks=pytest.mark.system)])
def notes(request):
    """A database of each kind, with one table."""
    if request.param == "embedded":
        database = request.getfixturevalue("new_database")()
    else:
        database = connect(request.getfixturevalue("store_url"), create=True)
    with closing(database):
        database.command(NOTES)
        yield database


def exported(database, sql, format="CSV"):
    return b"".join(database.export(sql, format))


def test_inserted_bytes_come_back_exactly(notes):
    notes.insert("notes", ["text"], b"\x04\n\xff\x00'", "RowBinary")
    assert list(notes.rows("SELECT text FROM notes", binary=True)) == [(b"\n\xff\x00'",)]
    assert list(notes.rows("SELECT text FROM notes WHERE 0")) == []


def test_five_thousand_long_names_are_bound_as_text(notes):
    names = [f"{n}'\\%s{{a:b}}".ljust(1024, "é") for n in range(5000)]
    notes.command("INSERT INTO notes SELECT %(text)s", {"text": names[-1]})
    assert list(notes.rows("SELECT text FROM notes WHERE text IN %(names)s", {"names": names})) == [(names[-1],)]


def test_text_that_is_not_utf8_is_refused(notes):
    with pytest.raises(StoreError, match="not UTF-8"):
        list(notes.rows("SELECT %(name)s", {"name": "caf\udce9"}))


def test_times_come_back_in_utc(notes):
    noon = datetime(1970, 1, 1, 12, tzinfo=UTC)
    assert list(notes.rows("SELECT toDateTime(43200), toDateTime64(43200, 6, 'UTC')")) == [(noon, noon)]


def test_threads_and_open_streams_share_a_database(notes):
    stream = notes.rows("SELECT number FROM numbers(200000)")
    assert next(stream) == (0,)
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda n: notes.insert("notes", ["text"], b"%d\n" % n, "TSV"), range(8)))
    assert list(notes.rows("SELECT count() FROM notes")) == [(8,)]
    assert sum(1 for _ in stream) == 199_999


def test_export_gives_any_format_and_leaves_writers_able_to_write(notes):
    assert exported(notes, "select 'a;b' as x; -- a comment", "CSVWithNames") == b'"x"\n"a;b"\n'
    assert exported(notes, "SELECT ' INTO OUTFILE ' AS x FORMAT JSONEachRow") == b'{"x":" INTO OUTFILE "}\n'
    assert exported(notes, "SELECT 1", "Parquet").startswith(b"PAR1")
    assert exported(notes, "show tables") == b'"notes"\n'
    notes.insert("notes", ["text"], b"still\n", "TSV")
    assert exported(notes, "SELECT * FROM notes") == b'"still"\n'


def test_export_refuses_writes_and_several_statements(notes, tmp_path):
    for sql in [
        "DROP TABLE notes",
        "INSERT INTO notes VALUES ('x')",
        "WITH 'x' AS t INSERT INTO notes SELECT t",
        "SELECT 1; DROP TABLE notes",
        "SELECT 1 SETTINGS readonly = 0",
        f"select 1 into /* */ outfile '{tmp_path}/out'",
    ]:
        with pytest.raises(StoreError):
            exported(notes, sql)
    with pytest.raises(StoreError, match="not the name of"):
        exported(notes, "SELECT 1", "CSV; DROP TABLE notes")
    assert exported(notes, "SELECT count() FROM notes") == b"0\n"
    assert not (tmp_path / "out").exists()


def test_only_errors_that_may_pass_are_worth_retrying(notes):
    with pytest.raises(StoreError, match="UNKNOWN_TABLE") as lasting:
        list(notes.rows("SELECT * FROM absent"))
    assert not isinstance(lasting.value, StoreUnavailable)
    assert notes.name in str(lasting.value)
    with pytest.raises(StoreUnavailable, match="MEMORY_LIMIT_EXCEEDED"):
        list(notes.rows("SELECT groupArray(number) FROM numbers(10000000) SETTINGS max_memory_usage = 1000000"))


@pytest.mark.parametrize("name", ["a b#%41&é'", "what?x=1", "latin-\udce9"])
def test_a_folder_of_any_name_keeps_its_data_for_its_owner_only(tmp_path, name):
    folder = tmp_path / name
    with closing(connect(str(folder), create=True)) as database:
        database.command(NOTES)
        database.insert("notes", ["text"], b"kept\n", "TSV")
    assert list(tmp_path.iterdir()) == [folder]
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    with closing(connect(str(folder.rename(tmp_path / "moved")), create=False)) as database:
        assert list(database.rows("SELECT * FROM notes")) == [("kept",)]


def test_what_is_not_a_store_is_refused_and_left_alone(tmp_path):
    with pytest.raises(StoreError, match="There is no store at"):
        connect(str(tmp_path / "absent"), create=False)
    (tmp_path / "thesis.txt").touch()
    with pytest.raises(StoreError, match="holds other files"):
        connect(str(tmp_path), create=True)
    with pytest.raises(StoreError, match="is a file"):
        connect(str(tmp_path / "thesis.txt"), create=True)
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.txt"]


@pytest.mark.system
def test_a_folder_that_another_process_holds_is_refused_until_it_lets_go(tmp_path, monkeypatch):
    hold = "import sys; from toolwitness.store.engine.clients import connect; d = connect(sys.argv[1], create=True); "
    command = [sys.executable, "-c", hold + "print(flush=True); sys.stdin.read(); d.close()", tmp_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        monkeypatch.setattr(locations, "LOCK_WAIT_SECONDS", 0)
        with pytest.raises(StoreUnavailable, match="in use by another process"):
            connect(str(tmp_path), create=True)
        monkeypatch.setattr(locations, "LOCK_WAIT_SECONDS", 60)
        holder.stdin.close()
        connect(str(tmp_path), create=False).close()


@pytest.mark.parametrize("url", ["ftp://u:s3cret@127.0.0.1", "http://u:s3cret/x@127.0.0.1", "http://u:s3cret@"])
def test_a_malformed_url_is_refused_without_showing_it(url):
    with pytest.raises(StoreError, match="not of the form") as refusal:
        connect(url, create=True)
    assert "s3cret" not in str(refusal.value)


@pytest.mark.system
def test_a_server_without_the_database_is_no_store(store_url):
    with pytest.raises(StoreError, match="no such database"):
        connect(store_url, create=False)


@pytest.mark.system
def test_a_server_with_a_password_is_reached_again_after_a_crash(tmp_path, monkeypatch):
    with Listener(tmp_path) as server:
        with pytest.raises(StoreError, match="AUTHENTICATION_FAILED") as refusal:
            connect(f"http://writer:wr0ng@{server.address}", create=True)
        assert "wr0ng" not in str(refusal.value)
        assert not isinstance(refusal.value, StoreUnavailable)
        connect(server.url, create=True).close()

        monkeypatch.setenv("TOOLWITNESS_STORE_PASSWORD", PASSWORDS["writer"])
        with closing(connect(f"http://writer@{server.address}", create=False)) as database:
            database.command(NOTES)
            server.stop()
            with pytest.raises(StoreUnavailable, match=f"{server.address}/toolwitness is unavailable"):
                database.insert("notes", ["text"], b"lost\n", "TSV")
            server.start()
            assert list(database.rows("SELECT count() FROM notes")) == [(0,)]
