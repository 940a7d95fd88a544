from pathlib import Path

import pytest

from tests.cli.invoke import call, result, run, run_json, write


@pytest.fixture(autouse=True)
def _imported(_in_an_empty_folder):
    run("import", write(Path("events.jsonl"), call(), result(tokens=40_000)), "--cap", 45_000)


def sizes():
    return [finding["reason"] for finding in run_json("findings", "--check", "size")]


def test_with_no_setting_given_the_stored_policy_gives_no_difference():
    assert "1 conversation: no difference" in run("replay").stdout


def test_a_change_is_shown_and_is_written_only_with_apply():
    assert "passed within_cap → blocked single_result_overflow" in run("replay", "--cap", 30_000).stdout
    [change] = run_json("replay", "--cap", 30_000)
    assert change["stored"]["id"] == change["derived"]["id"]
    assert sizes() == ["within_cap"]
    assert "1 finding changed" in run("replay", "--cap", 30_000, "--apply").stdout
    assert sizes() == ["single_result_overflow"]
    assert "no difference" in run("replay").stdout


@pytest.mark.parametrize("command", ["replay", "verify"])
def test_an_unknown_conversation_is_named_and_not_called_sound(command):
    refusal = run(command, "--conversation", "absent", exits=2)
    assert "'absent'" in refusal.stderr
    assert refusal.stdout == ""
    assert "1 conversation" in run(command, "--conversation", "absent", "--conversation", "chat", exits=2).stdout
