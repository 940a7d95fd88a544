from pathlib import Path

import pytest

from tests.cli.invoke import call, result, run, run_json, write


@pytest.fixture
def blocks():
    events = [call("c1"), result("c1", tokens=60_000), call("c2", arguments="{")]
    run("import", write(Path("events.jsonl"), *events))
    return [finding["id"] for finding in run_json("findings", "--verdict", "blocked")]


def having(state):
    return [finding["id"] for finding in run_json("findings", "--verdict", "blocked", "--review", state)]


def test_decisions_shorten_the_backlog_and_disagreement_shows(blocks):
    assert "2 findings to review" in run("review").stdout
    run("review", blocks[0][:8], "Correct", "--reviewer", "a", "--note", "맞음\x1b[2J")
    assert "1 finding to review" in run("review").stdout
    run("review", *blocks, "incorrect", "--reviewer", "b")
    assert (having("disputed"), having("incorrect")) == (blocks[:1], blocks[1:])
    shown = run("show", blocks[0]).stdout
    assert "the reviewers disagree" in shown and "맞음\\u001b" in shown


def test_reviewed_means_any_outcome_as_on_the_pages(blocks):
    run("review", blocks[0], "unsure")
    assert having("reviewed") == blocks[:1]


@pytest.mark.parametrize("command", ["findings", "review", "export"])
def test_a_mistyped_reason_is_not_taken_for_one_that_never_occurred(command):
    own = call(type="check.result", name="tone", subject="reply", verdict="blocked", reason="missing_results")
    run("import", write(Path("events.jsonl"), own))
    assert "Did you mean missing_result?" in run(command, "--reason", "missing-result").stderr
    assert run(command, "--reason", "missing_results", "--reason", "orphan_result").stderr == ""


def test_a_mistake_records_nothing(blocks):
    for mistake in [], ["absent", "correct"], ["correct", "--tool", "a"], ["correct", "--reviewer", ""]:
        run("review", blocks[0], *mistake, exits=2)
    assert having("unreviewed") == blocks


def test_on_a_terminal_one_key_decides_and_a_skipped_block_stays(blocks, monkeypatch):
    monkeypatch.setattr("toolwitness.cli.commands.review._is_interactive", lambda: True)
    assert "1 finding left" in run("review", input="s?nwhy not\ni").stdout
    assert (having("unreviewed"), having("incorrect")) == (blocks[:1], blocks[1:])
    assert "| why not" in run("show", blocks[1]).stdout


def test_a_review_survives_a_replay_and_is_stale_while_the_verdict_differs(blocks):
    [size] = (finding["id"] for finding in run_json("findings", "--check", "size"))
    run("review", size, "correct")
    run("replay", "--cap", 70_000, "--apply")
    assert "[stale: it was blocked for single_result_overflow]" in run("show", size).stdout
    assert run_json("findings", "--review", "correct") == []
    run("replay", "--cap", 50_000, "--apply")
    assert having("correct") == [size]


@pytest.mark.parametrize(
    "variables",
    [
        {"REVIEWER_TOKENS": '{"a": "s3cret-s3cret-s3cret"}', "INGEST_TOKEN": "s3cret-s3cret-s3cret"},
        {"REVIEWER_TOKENS": '{"a": "s3cret-s3cret-s3cret", "b": "s3cret-s3cret-s3cret"}'},
        {"REVIEWER_TOKENS": '{"a": "s3cret"}'},
        {"REVIEWER_TOKENS": '{"": "s3cret-s3cret-s3cret"}'},
        {"REVIEWER_TOKENS": "a=s3cret-s3cret-s3cret"},
    ],
)
def test_tokens_that_would_not_tell_people_apart_are_refused_and_not_shown(monkeypatch, variables):
    for name, value in variables.items():
        monkeypatch.setenv(f"TOOLWITNESS_{name}", value)
    refusal = run("serve", "--port", 0, exits=2).stderr
    assert "token" in refusal.lower() and "s3cret" not in refusal
