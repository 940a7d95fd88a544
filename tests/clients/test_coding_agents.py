"""The real Claude Code, Codex and Gemini CLI under `toolwitness run`, and the logs that they write meanwhile."""

import json
import subprocess
from dataclasses import replace
from typing import NamedTuple

import pytest

from tests.clients.programs import from_npm
from tests.providers import Call, Provider, Reply
from tests.system.serving import COMMAND


class Agent(NamedTuple):
    arguments: list
    reads: Call  # the timetable
    logs: str | None  # their folder, if we read them
    variables: dict


AGENTS = {
    "claude": Agent(
        ["--allowedTools", "Read", "-p"],
        Call("toolu_01Timetable0001", "Read", {"file_path": "timetable.txt"}),
        ".claude/projects",
        {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"},
    ),
    "codex": Agent(
        ["exec", "--skip-git-repo-check", "--config", "analytics.enabled=false"],
        Call("call_01Timetable0001", "exec_command", {"cmd": "cat timetable.txt"}),
        ".codex/sessions",
        {},
    ),
    "gemini": Agent(
        ["--model", "gemini-2.5-flash", "--prompt"],
        Call("", "read_file", {"file_path": "timetable.txt"}),
        None,
        {"GEMINI_CLI_TRUST_WORKSPACE": "true"},
    ),
}
GEMINI_SETTINGS = {
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "privacy": {"usageStatisticsEnabled": False},
    "general": {"enableAutoUpdate": False},
}

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("name", AGENTS)]


@pytest.fixture
def ask(run, name, tmp_path):
    (tmp_path / ".gemini").mkdir()
    (tmp_path / ".gemini/settings.json").write_text(json.dumps(GEMINI_SETTINGS))
    (tmp_path / "work/timetable.txt").write_text("".join(f"Sailing {n} leaves at nine.\n" for n in range(900)))
    command = [from_npm(name), *AGENTS[name].arguments, "When can I sail?"]
    return lambda provider, *flags: run(provider, command, *flags, **AGENTS[name].variables)


def logged(name, home):
    """The verdict and reason of each finding in its log."""
    words = [*COMMAND, "check", "--json", home / AGENTS[name].logs]
    lines = subprocess.run(words, stdout=subprocess.PIPE, cwd=home).stdout.splitlines()
    return sorted((finding["verdict"], finding["reason"]) for finding in map(json.loads, lines))


def test_a_sound_run_passes_on_the_wire_and_in_its_log(ask, name, tmp_path):
    with Provider(Reply(calls=[AGENTS[name].reads]), "At nine.") as provider:
        ended = ask(provider)
    assert "Sailing 7 leaves" in json.dumps(provider.requests[-1].body)
    assert (ended.status, ended.blocked, ended.unobservable) == (0, [], []), ended.output
    assert (ended.passed.count("paired"), len(ended.conversations)) == (1, 1)
    if AGENTS[name].logs:
        findings = logged(name, tmp_path)
        assert {verdict for verdict, _ in findings} == {"passed"}
        assert ("passed", "paired") in findings


def test_broken_arguments_are_found(ask, name, tmp_path):
    # Gemini's arguments are always an object, so its fault is against the tool's schema.
    arguments = {"file_path": 7} if name == "gemini" else AGENTS[name].reads.text[:-4]
    with Provider(Reply(calls=[replace(AGENTS[name].reads, arguments=arguments)]), "I cannot tell.") as provider:
        ended = ask(provider)
    assert (ended.blocked, ended.unobservable) == (["schema_mismatch" if name == "gemini" else "invalid_arguments"], [])
    if AGENTS[name].logs:
        assert [each for each in logged(name, tmp_path) if each[0] != "passed"] == [("blocked", "invalid_arguments")]


def test_a_stream_that_breaks_is_found(ask):
    with Provider(Reply("At nine, or so.", breaks="error"), "At nine.") as provider:
        ended = ask(provider)
    assert (len(ended.blocked), ended.unobservable) == (1, []), ended.output
    assert ended.blocked[0].startswith("stream_")


@pytest.mark.parametrize("mend", [False, True])
def test_a_conversation_that_has_outgrown_its_context_goes_on_only_when_it_is_mended(ask, name, mend):
    def reads(body):
        provider.max_prompt_tokens = (
            len(json.dumps(body.get("messages") or body.get("input") or body["contents"])) // 4 + 4000
        )
        return Reply(calls=[AGENTS[name].reads])

    with Provider(reads, "At nine.") as provider:
        ended = ask(provider, "--cap", "1000", *["--mend"] * mend)
    assert ("At nine." in ended.output) == mend, ended.output
    assert (set(ended.blocked), ended.unobservable) == ({"context_overflow", "single_result_overflow"}, [])
