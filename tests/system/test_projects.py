"""Two projects in one `serve`, embedded and on Kafka."""

import json
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

import pytest
import urllib3

from tests import builders as b
from tests.readers.otlp import spans
from tests.store.listener import Listener
from tests.system.serving import COMMAND, serve
from toolwitness import Recorder

SETTINGS = """
ingest_token = "of-default"

[projects.payments]
ingest_token = "of-payments"
cap = 10
mask = ["emails"]
mask_key = "0123456789abcdef0123456789abcdef"

[projects.human-resources]
ingest_token = "of-human-resources"
"""
PROJECTS = ("default", "payments", "human-resources")


@pytest.fixture(autouse=True)
def _with_settings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("toolwitness.toml").write_text(SETTINGS)


def run(*words):
    done = subprocess.run([*COMMAND, *words], capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout


def rows(project, query):
    return list(map(json.loads, run("sql", "--project", project, "--format=JSONCompactEachRow", query).splitlines()))


def events_for(project):
    return b.events_of([b.call(), b.result(content=f"Ask {project}@example.com about it.", tokens=20)], "1001")


def post(server, token, body, route="events"):
    headers = {"Authorization": f"Bearer {token}"}
    while urllib3.request("GET", f"http://127.0.0.1:{server.port}/readyz", retries=False).status != 200:
        time.sleep(0.1)
    return urllib3.request(
        "POST", f"http://127.0.0.1:{server.port}/v1/{route}", json=body, headers=headers, retries=False
    ).status


def assert_each_has_its_own():
    for project in PROJECTS:
        [[text]] = rows(project, "SELECT original FROM events WHERE type = 'tool.result' AND conversation = '1001'")
        assert (f"{project}@" in text, text.count("@example.com")) == (
            (False, 0) if project == "payments" else (True, 1)
        )
        blocked = rows(project, "SELECT reason FROM findings WHERE verdict = 'blocked' AND conversation = '1001'")
        assert blocked == [["single_result_overflow"]] * (project == "payments")


def test_the_token_chooses_the_project_with_its_own_caps_masking_and_backup():
    with serve() as server:
        assert [post(server, f"of-{project}", events_for(project)) for project in PROJECTS] == [200] * 3
        assert post(server, "of-paymnets", events_for("nobody")) == 401
        assert post(server, "of-payments", spans.export(spans.chat(1, [spans.ASK])), "traces") == 200
        assert_each_has_its_own()
        assert [rows(each, "SELECT count() FROM events") for each in PROJECTS] == [[[2]], [[3]], [[2]]]
    # It was killed, so each project's journal is still to be moved.
    run("backup", "--project", "payments", "payments.zip")
    run("erase", "--project", "payments", "1001", "--yes")
    assert [rows(each, "SELECT count() FROM events") for each in PROJECTS] == [[[2]], [[1]], [[2]]]
    assert subprocess.run([*COMMAND, "restore", "--store", "copy", "payments.zip"]).returncode == 2
    run("restore", "--project", "payments", "--store", "copy", "payments.zip")
    run("verify", "--project", "payments", "--store", "copy")


def test_what_one_project_spooled_is_not_sent_with_anothers_token(tmp_path):
    with serve() as server:
        url = f"http://127.0.0.1:{server.port}"
    with Recorder(url, token="of-payments") as recorder:
        recorder.tool_call("a", "refunds", {})
    with serve(server.port):
        for token, due in ("of-default", 0), ("of-payments", 1):
            with Recorder(url, token=token) as recorder:
                assert recorder.flush(30)
            assert [rows(each, "SELECT count() FROM events") for each in PROJECTS[:2]] == [[[0]], [[due]]]


@contextmanager
def worker():
    with subprocess.Popen([*COMMAND, "worker"]) as process:
        try:
            yield
            process.terminate()
            assert process.wait(60) == 0
        finally:
            process.kill()


def test_one_worker_carries_them_all_and_goes_on_while_one_has_no_topic(kafka, tmp_path, monkeypatch):
    with Listener(tmp_path / "clickhouse") as store:
        name = uuid4().hex
        given = {"KAFKA": kafka, "STORE": store.url, "TOPIC": name, "FINDINGS_TOPIC": f"f{name}", "GROUP": name}
        for variable, value in given.items():
            monkeypatch.setenv(f"TOOLWITNESS_{variable}", value)
        assert f"{name}.payments" in run("init", "--partitions=2")
        with serve() as server:
            assert [post(server, f"of-{project}", events_for(project)) for project in PROJECTS] == [200] * 3
        Path("toolwitness.toml").write_text(f"{SETTINGS}\n[projects.not-yet-made]")
        with worker():
            give_up = time.monotonic() + 120
            while not all(rows(each, "SELECT 1 FROM findings WHERE `check` = 'size'") for each in PROJECTS):
                assert time.monotonic() < give_up
        assert_each_has_its_own()
        monkeypatch.setenv("TOOLWITNESS_STORE", store.url_of("reader"))
        assert subprocess.run([*COMMAND, "findings", "--project", "payments"], capture_output=True).returncode == 2
