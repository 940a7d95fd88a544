"""`import --to`, against a real `serve`."""

import json
import subprocess
from pathlib import Path

import pytest

from tests.cli.invoke import run, run_json, write
from tests.readers.logs.writing import SESSION
from tests.system.serving import COMMAND, serve


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("logs").mkdir()


def stored(query):
    words = [*COMMAND, "sql", "--format", "JSONCompactEachRow", query]
    return [json.loads(line) for line in subprocess.run(words, stdout=subprocess.PIPE, check=True).stdout.splitlines()]


def test_a_log_gets_the_findings_of_check_with_its_label_however_often_it_is_sent():
    write(Path("logs/s1.jsonl"), *SESSION)
    with serve() as server:
        for _ in range(2):
            run("import", "--to", f"http://127.0.0.1:{server.port}", "--label", "user=ana", "logs")
        findings = stored("SELECT id, user FROM findings ORDER BY id")
        assert stored("SELECT count() FROM events") == [[len(SESSION) + 1]]
    assert findings == sorted([finding["id"], "ana"] for finding in run_json("check", "logs"))


def test_following_sends_only_what_is_new_across_a_restart():
    def follow(*growths):
        words = [*COMMAND, "import", "--to", f"http://127.0.0.1:{server.port}", "--follow", "logs"]
        with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as process:
            try:
                return [write(Path("logs/s1.jsonl"), *SESSION[:n]) and process.stderr.readline() for n in growths]
            finally:
                process.terminate()

    with serve() as server:
        said = follow(4, 6)
        write(Path("logs/s1.jsonl"), *SESSION)
        said += follow(len(SESSION))
        assert stored("SELECT count() FROM events") == [[len(SESSION)]]
    assert [int(line.split("Sent ")[1].split()[0]) for line in said] == [4, 2, len(SESSION) - 6]


def test_a_missing_token_is_named(monkeypatch):
    write(Path("logs/s1.jsonl"), *SESSION)
    with monkeypatch.context() as patch:
        patch.setenv("TOOLWITNESS_INGEST_TOKEN", "a-long-made-up-token-0123456789")
        with serve() as server:
            patch.delenv("TOOLWITNESS_INGEST_TOKEN")
            said = run("import", "--to", f"http://127.0.0.1:{server.port}", "logs", exits=2).stderr
    assert "TOOLWITNESS_INGEST_TOKEN" in said
