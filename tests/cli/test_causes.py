from pathlib import Path

import pytest

from tests import builders as b
from tests.cli.invoke import run, run_json, write

POISONED = {"role": "assistant", "content": [b.tool_use(), {"type": "input_json_delta", "partial_json": "{"}]}
INCIDENT = [
    b.request(b.QUESTION, gateway="litellm", **b.refused("key not allowed to access model. Tried to access big", 403)),
    b.request(b.QUESTION, status=200, retry_of="e0"),
    b.snapshot(b.QUESTION, POISONED, b.tells("a")),
    b.request(
        b.QUESTION,
        POISONED,
        b.tells("a"),
        **b.refused("Invalid value: 'input_json_delta'. Supported values are: 'text'."),
    ),
]
BROKEN = (b.QUESTION, b.asks("a"), b.NUDGE)
LARGE = (b.QUESTION, b.asks("a"), b.tells("a", content=b.TIMETABLE))


def load(**conversations):
    events = [event for name, steps in conversations.items() for event in b.events_of(steps, name)]
    run("import", write(Path("events.jsonl"), *events))


def config(key, seconds):
    fields = {"fallbacks": {"small": ["big"]}, "allowed_models": ["small"], "key": key, "time": b.START + seconds}
    return {"type": "routing.config", **fields}


def shown(reason):
    return run("show", run_json("findings", "--reason", reason)[0]["id"]).stdout


def test_a_refusal_is_told_back_to_the_config_that_was_in_force():
    load(trip=INCIDENT, deploy=[config("old", -600), config("current", -60), config("later", 5)])
    story = (
        "This 400 came from a streaming artifact stored at 20:26 UTC, after a fallback that left the gateway at 20:26 "
        "UTC, after a 403 for a model that the key lacks (big) at 20:26 UTC. A routing config recorded at 20:25 UTC "
        "falls back from small to big, which the key current may not use."
    )
    assert story in shown("refused_content")
    assert story in run("show", "trip").stdout
    assert "This 403 led to a fallback that left the gateway at 20:26 UTC, then a stream" in shown("model_not_allowed")
    assert "target were refused: a 403" in shown("fallback_not_allowed")


def test_a_config_that_was_checked_only_afterwards_is_still_named():
    load(trip=INCIDENT, deploy=[config("later", 86_400)])
    assert "on 2026-05-29 falls back from small to big" in shown("model_not_allowed")


@pytest.fixture
def mixed():
    oversize = [b.call(), b.result(content=b.TIMETABLE, tokens=300_000)]
    load(
        poisoned=INCIDENT,
        unanswered=[b.request(*BROKEN, **b.UNPAIRED)],
        overflowing=[*oversize, b.request(*LARGE, **b.OVERFLOW)],
        mended=[b.request(*BROKEN, **b.UNPAIRED), b.request(b.QUESTION, b.asks("a"), b.tells("a"))],
        tolerated=[b.request(*BROKEN, status=200)],
        reduced=[*oversize, b.reduction(before=300_000)],
        no_history=[b.call(round=1), b.call("b", round=2, arguments=b.CUT_ARGUMENTS)],
    )


def test_only_conversations_that_will_still_be_refused_are_stuck(mixed):
    assert {row["conversation"]: row["reason"] for row in run_json("findings", "--stuck")} == {
        "poisoned": "streaming_artifact",
        "unanswered": "missing_result",
        "overflowing": "single_result_overflow",
    }
    assert [row["conversation"] for row in run_json("findings", "--stuck", "--check", "size")] == ["overflowing"]
    output = run("findings", "--stuck", "--limit", 2).stdout
    assert output.count("What to do") == 2
    assert "3 stuck conversations" in output


def test_the_timeline_sums_up_each_kind_of_event():
    load(
        trip=[
            b.reduction(),
            {"type": "history.repair", "action": "add_result", "call_id": "a"},
            {"type": "citation.check", "citation": "Rule 5", "outcome": "unreachable", "error": "timeout"},
            {"type": "draft.decision", "draft": "memo", "decision": "held", "citations": ["Rule 5"]},
            {"type": "check.result", "name": "tone", "subject": "memo", "verdict": "blocked", "reason": "rude"},
            b.request(b.QUESTION, gateway="litellm", retry_of="e9"),
        ]
    )
    assert [event["summary"] for event in run_json("show", "trip")[0]["events"]] == [
        "a: preview by rows, for single_result_overflow, from 90,000 tokens to 500 tokens, spilled to spill/a.json",
        "add_result for a",
        "Rule 5: unreachable, error: timeout",
        "memo held, cites Rule 5",
        "tone on memo: blocked (rude)",
        "anthropic, claude-opus-4-1, turns: 1, through litellm, retries e9",
    ]
    assert "custom/rude" in shown("rude")
