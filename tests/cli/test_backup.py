import json
import sys
import zipfile
from contextlib import closing
from pathlib import Path

import pytest

from tests.builders import records_of
from tests.cli.invoke import UNANSWERED, call, result, run, run_json, write
from tests.compatibility.views import contents_of
from toolwitness.audit.auditor import Auditor, wall_clock
from toolwitness.findings.policy import Policy
from toolwitness.store import open_store
from toolwitness.store.engine.clients import PooledDatabase, connect
from toolwitness.store.errors import StoreError
from toolwitness.store.maintenance import backup
from toolwitness.store.schema.migrate import format_of, migrations
from toolwitness.store.writes.erasures import erase, expire, held

AWKWARD = b"not JSON \xef\xbb\xbf\xff\x00\t\\N \\n \r '\x7f"


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """A reviewed store, and its backup."""
    folder = tmp_path_factory.mktemp("saved")
    store, file = folder / "store", folder / "audit.zip"
    events = write(folder / "events.jsonl", call(), result(), call("c2", conversation="\ufeff\\N\t"), UNANSWERED)
    events.write_bytes(events.read_bytes() + AWKWARD + b"\n")
    run("import", events, "--store", store)
    block = run_json("findings", "--verdict", "blocked", "--store", store)[0]
    run("review", block["id"], "incorrect", "--note", "two\nlines\t\\ 한글", "--store", store)
    assert "5 events and 1 review" in run("backup", file, "--store", store).output
    return store, file


def rewritten(file, **changes):
    with zipfile.ZipFile(file) as old, zipfile.ZipFile("changed.zip", "w") as new:
        for name in old.namelist():
            data = old.read(name)
            new.writestr(name, json.dumps(json.loads(data) | changes) if name == "manifest.json" else data)
    return "changed.zip"


def test_a_store_moves_to_a_server_and_back_with_every_view_the_same(saved, store_url, monkeypatch):
    store, file = saved
    monkeypatch.setattr(backup, "_INSERT_BYTES", 300)
    before = contents_of(store)
    assert before["reviews"] and before["repairs"]
    run("init", "--store", store_url)
    run("restore", file, "--store", store_url)
    assert contents_of(store_url) == before
    run("backup", "back.zip", "--store", store_url)
    run("restore", "back.zip", "--store", "back")
    assert contents_of("back") == before
    query = "SELECT original FROM events WHERE type = 'unreadable'"
    assert run("sql", query, "--format", "RawBLOB", "--store", "back").stdout_bytes == AWKWARD


def test_a_backup_is_private_and_never_replaces_a_file(saved):
    store, file = saved
    before = file.read_bytes()
    assert file.stat().st_mode & 0o777 == 0o600
    assert "exists already" in run("backup", file, "--store", store, exits=2).stderr
    assert file.read_bytes() == before


def test_a_failed_backup_leaves_nothing_behind(saved, monkeypatch):
    def fail(*arguments):
        raise StoreError("gone")

    monkeypatch.setattr(PooledDatabase, "export", fail)
    run("backup", "new.zip", "--store", saved[0], exits=2)
    assert not list(Path().iterdir())


def test_a_cut_or_changed_file_is_refused_or_gives_the_same_rows(saved):
    whole, path = saved[1].read_bytes(), Path("damaged.zip")
    for length in (0, 10, len(whole) // 2, len(whole) - 1):
        path.write_bytes(whole[:length])
        assert "damaged" in run("restore", path, "--store", "new", exits=2).stderr
    assert not Path("new").exists()

    def members(file):
        with backup.open_backup(file) as opened, zipfile.ZipFile(file) as archive:
            return [archive.read(member.name) for member in opened.manifest.members]

    expected, refused = members(saved[1]), 0
    for at in range(0, len(whole), 13):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :])
        try:
            assert members(path) == expected  # the byte was in a date, or the like
        except StoreError:
            refused += 1
    assert refused > len(whole) / 13 / 2


def test_a_newer_format_is_refused_before_a_store_is_made(saved):
    assert "newer toolwitness" in run("restore", rewritten(saved[1], format=9999), "--store", "new", exits=2).stderr
    assert not Path("new").exists()


def test_a_store_with_data_is_left_as_it_is(saved):
    run("import", write(Path("other.jsonl"), call(conversation="other")), "--store", "other")
    assert "already has data" in run("restore", saved[1], "--store", "other", exits=2).stderr
    assert run("sql", "SELECT conversation FROM events", "--format", "TSV", "--store", "other").stdout == "other\n"


def test_an_interrupted_restore_is_finished_by_the_same_backup_only(saved, monkeypatch):
    store, file = saved
    insert = PooledDatabase.insert

    def interrupted(self, table, *arguments):
        if table == "stored_policies":
            raise KeyboardInterrupt
        insert(self, table, *arguments)

    with monkeypatch.context() as patch:
        patch.setattr(PooledDatabase, "insert", interrupted)
        run("restore", file, "--store", "new", exits=130)
    assert "half restored" in run("findings", "--store", "new", exits=2).stderr
    assert "already has data" in run("restore", rewritten(file, id="0" * 32), "--store", "new", exits=2).stderr
    run("restore", file, "--store", "new")
    assert contents_of("new") == contents_of(store)


def test_an_older_format_is_restored_and_then_migrated_even_in_a_store_from_init(monkeypatch):
    known = migrations()
    with monkeypatch.context() as patch:
        patch.setattr(sys.modules[migrations.__module__], "migrations", lambda: known[:1])
        patch.setattr(sys.modules[migrations.__module__], "views", dict)
        with open_store("old", create=True) as old:
            old.database.insert("stored_policies", ("id", "settings"), b"p\t{}\n", "TSV")
    run("backup", "old.zip", "--store", "old")
    run("init", "--store", "new")
    run("restore", "old.zip", "--store", "new")
    for location, number in (("old", 1), ("new", known[-1].number)):
        with closing(connect(location, create=False)) as database:
            assert format_of(database) == number
            assert list(database.rows("SELECT id FROM stored_policies")) == [("p",)]


def back_up_during(change):
    """The change comes once the findings are copied, and before the events are."""
    with open_store("live", create=True) as live, Path("live.zip").open("wb") as file:
        auditor, export = Auditor(live.audit, Policy()), live.database.export
        auditor.audit(records_of([call(), call(conversation="idle")]), imported=True)

        def overtaken(query, format):
            if "stored_events" in query:
                change(auditor, live.database)
            return export(query, format)

        live.database.export = overtaken
        backup.write_backup(live.database, file)


def test_what_is_written_during_a_backup_is_judged_by_the_restore():
    back_up_during(lambda auditor, _: auditor.audit(records_of([result(), call(conversation="late")]), imported=True))
    run("restore", "live.zip", "--store", "new")
    assert run_json("findings", "--store", "new") == run_json("findings", "--store", "live")
    with open_store("new", create=False) as new:
        assert [row.judged for row in new.audit.progress_rows(["chat", "idle", "late"])] == [True] * 3


def test_an_erasure_during_a_backup_fails_it():
    with pytest.raises(StoreError, match="Run the backup again"):
        back_up_during(lambda _, database: erase(database, ["chat"], by="owner", now=wall_clock()))


def test_what_expires_during_a_backup_is_not_restored():
    back_up_during(lambda _, database: expire(database, 0, wall_clock()))
    run("restore", "live.zip", "--store", "new")
    with open_store("new", create=False) as new:
        assert not held(new.database, ["chat", "idle"])
