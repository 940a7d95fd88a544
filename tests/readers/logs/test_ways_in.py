import json

import pytest

from tests.cli.invoke import run, run_json
from tests.readers.logs.writing import ROLLOUT, SESSION, answers, calls, payload, text_of
from tests.web.serving import serving

CUT = [calls("x", "d", "m3", "c4"), answers("rx", "x", "c4", "a\n... [9000 characters truncated] ...\nz")]


def rows(query):
    return run("sql", query).stdout.splitlines()[1:]


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("lines", [SESSION, ROLLOUT, [payload()]], ids=["claude code", "codex", "litellm"])
def test_check_passes_a_sound_log(tmp_path, lines):
    (tmp_path / "log.jsonl").write_bytes(text_of(lines))
    assert {finding["verdict"] for finding in run_json("check", tmp_path)} == {"passed"}


def test_importing_a_grown_log_adds_its_new_lines_and_their_cut_results(tmp_path):
    log = tmp_path / "s1.jsonl"
    log.write_bytes(text_of(SESSION) + text_of(CUT)[:70])
    run("import", log)
    log.write_bytes(text_of(SESSION + CUT))
    assert "Stored 2 new events" in run("import", log).output
    assert rows("SELECT reason FROM findings WHERE verdict != 'passed'") == ["single_result_overflow"]
    assert rows("SELECT subject, reducer FROM reductions WHERE generic") == ["c4\tclaude-code"]
    assert "log.line" in run("show", "s1").output


@serving()
async def test_litellms_batch_is_taken_over_http(served):
    answer = await served.post(json.dumps([payload(), payload(id="chatcmpl-2")]).encode())
    assert answer == (200, {"accepted": 2, "unreadable": 0, "problems": []})
    assert [(record.conversation, record.type) for record in served.records] == [("t1", "model.call")] * 2
