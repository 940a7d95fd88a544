from pathlib import Path

import pytest

from tests.cli.invoke import call, run, run_json, write


@pytest.fixture
def problem():
    calls = [call(f"c{n}", arguments="{", agent="a\x1b[2J", conversation=f"chat{n}") for n in range(3)]
    run("import", write(Path("events.jsonl"), *calls))
    [found] = run_json("problems", "--verdict", "blocked")
    assert (found["findings"], found["status"]) == (3, "open")
    return found["id"]


def test_a_mute_empties_the_backlog_and_says_so(problem):
    assert "muted until" in run("problems", problem[:4], "Muted", "--until", "7d", "--note", "알려진 문제").stdout
    assert "0 findings to review.\n3 muted left out" in run("review").stdout
    assert "3 findings to review" in run("review", "--problem", problem).stdout
    assert [each["id"] for each in run_json("problems", "--status", "muted")] == [problem]
    shown = run("problems", problem).stdout
    assert "알려진 문제" in shown and "a\\u001b" in shown
    run("problems", problem, "open", "--reviewer", "b")
    assert "3 findings to review" in run("review").stdout
    assert [each["status"] for each in run_json("problems", problem)[0]["statuses"]] == ["muted", "open"]


def test_what_cannot_be_recorded_is_refused(problem):
    for words in (["regressed"], ["fixed", "--until", "7d"], ["muted", "--agent", "a"], ["--note", "x"]):
        run("problems", problem, *words, exits=2)
    assert "No problem's id begins" in run("problems", "0000", "fixed", exits=2).output
    assert run_json("problems", problem)[0]["statuses"] == []
