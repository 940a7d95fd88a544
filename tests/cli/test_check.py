import json
from pathlib import Path

import pytest

from tests.cli.invoke import UNANSWERED, call, result, run, run_json, write
from toolwitness.findings.catalogue import CAUSES, REASONS

EVENTS = Path("events.jsonl")


@pytest.mark.parametrize(
    ("events", "status", "summary"),
    [
        ([call(), result()], 0, "0 blocked, 0 unobservable, 3 passed"),
        ([call()], 3, "0 blocked, 1 unobservable, 1 passed"),
        ([call(arguments="{")], 1, "1 blocked, 1 unobservable, 0 passed"),
    ],
)
def test_the_exit_status_follows_the_worst_verdict(events, status, summary):
    assert summary in run("check", write(EVENTS, *events), exits=status).stdout
    assert len(run_json("check", EVENTS, exits=status)) == sum(int(word) for word in summary.split() if word.isdigit())


def test_a_block_says_where_why_whether_to_retry_and_what_to_do():
    request = write(Path("request.json"), UNANSWERED)
    [block] = [finding for finding in run_json("check", request, exits=1) if finding["verdict"] == "blocked"]
    output = run("check", request, exits=1).stdout
    cause, retry = CAUSES[block["evidence"]["cause"]], REASONS["pairing", "missing_result"].retry
    for told in ["request.json:1", "messages[1].content[0]", block["message"], cause, retry, block["action"]]:
        assert told in output
    assert "\x1b" not in output


def test_the_two_overflows_are_counted_apart():
    tokens = {"a": 500, "b": 90, "c": 80}
    write(
        EVENTS, *(event for id, n in tokens.items() for event in (call(id, round="r"), result(id, round="r", tokens=n)))
    )
    summary = [line.split() for line in run("check", EVENTS, "--cap", 100, exits=1).stdout.splitlines()[-2:]]
    assert summary == [["1", "blocked", "size/round_total_overflow"], ["1", "blocked", "size/single_result_overflow"]]


def test_a_long_list_is_cut_with_a_count_unless_all_is_asked_for():
    write(EVENTS, *(call(f"c{n}") for n in range(13)))
    cut = run("check", EVENTS, exits=3).stdout
    assert cut.count("Where") == 10
    assert "3 more of pairing/result_not_seen not shown" in cut
    assert run("check", EVENTS, "--all", exits=3).stdout.count("Where") == 13


def test_a_refused_file_exits_2_and_the_rest_is_still_judged():
    done = run("check", "absent.json", "-", input=json.dumps(UNANSWERED), exits=2)
    assert "absent.json" in done.stderr
    assert "stdin:1" in done.stdout


def test_a_tokenizer_that_cannot_be_loaded_is_named():
    write(EVENTS, call(), result(content="word " * 100))
    broken = write(Path("broken.json"), "not a tokenizer")  # a name that no other test has loaded
    assert "broken.json" in run("check", EVENTS, "--cap", 10, "--tokenizer", broken, exits=2).stderr
