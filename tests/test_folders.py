import subprocess
from contextlib import closing

import orjson
import pytest

from tests.cli.invoke import call, result, run
from toolwitness.alerts.standby import Standby
from toolwitness.guards.spill import write_spill
from toolwitness.recorder.destinations import File
from toolwitness.recorder.spool import Spool, SpoolKey
from toolwitness.store.engine.locations import Folder


@pytest.fixture
def staged(tmp_path):
    """What `git add -A` takes, whatever the developer's own git ignores."""
    git = ["git", "-C", tmp_path, "-c", "core.excludesFile=/dev/null"]
    subprocess.run([*git, "init", "--quiet"], check=True)
    untracked = [*git, "ls-files", "--others", "--exclude-standard"]
    return lambda: subprocess.run(untracked, capture_output=True, check=True, text=True).stdout.split()


def open_store(path):
    folder = Folder(str(path))
    folder.claim(create=True)
    folder.release()


def keep_alerts(path):
    with (standby := Standby(path / "alerts.json")).turn():
        standby.keep([], [])


def record(path):
    with closing(File(path / "events.jsonl")) as file:
        file.send([b"{}"])


def spill(path):
    write_spill(path, "call", "text", "text")


@pytest.mark.parametrize(
    "make",
    [open_store, keep_alerts, record, spill, lambda path: Spool(path, SpoolKey("http://127.0.0.1"), 100).add([b"{}"])],
)
def test_a_folder_that_we_make_is_left_out_of_git(tmp_path, staged, make):
    make(tmp_path / "new" / "folder")
    assert [file for file in (tmp_path / "new").rglob("*") if file.is_file() and file.name != ".gitignore"]
    (tmp_path / "new" / "mine.py").touch()
    assert staged() == ["new/mine.py"]


@pytest.mark.parametrize("make", [record, spill])
def test_the_users_own_folder_stays_in_git(tmp_path, staged, make):
    (tmp_path / "mine.py").touch()
    make(tmp_path)
    assert "mine.py" in staged()


def test_an_older_store_is_left_out_once_it_is_opened(tmp_path, staged):
    open_store(tmp_path / "store")
    (tmp_path / "store" / ".gitignore").unlink()
    assert staged()
    open_store(tmp_path / "store")
    assert not staged()


def test_a_store_that_was_emptied_with_a_shell_pattern_can_be_used_again(tmp_path):
    open_store(tmp_path)
    (tmp_path / "toolwitness.lock").unlink()
    open_store(tmp_path)
    assert (tmp_path / "toolwitness.lock").exists()


@pytest.mark.parametrize("report", ["reports/junit.xml", "ci/junit.xml"])
def test_a_baseline_is_meant_for_git(tmp_path, staged, report):
    (events := tmp_path / ".git" / "events.jsonl").write_bytes(b"\n".join(map(orjson.dumps, [call(), result()])))
    run("check", events, "--write-baseline", tmp_path / "ci/baseline.json", "--junit", tmp_path / report)
    assert "ci/baseline.json" in staged()
    assert "reports/junit.xml" not in staged()
