"""Spellings that are read, and those that only look like calls."""

import json

import pytest

from tests import builders as b
from tests.cli.invoke import run, run_json, write
from tests.repair.histories import blocks_in, mended, with_history


def stored(*messages):
    return {"type": "history.snapshot", "messages": list(messages)}


def ui(state, **fields):
    part = {"type": "tool-ferries", "toolCallId": "a", "state": state, "input": {}, **fields}
    return {"id": "m", "role": "assistant", "parts": [{"type": "step-start"}, part]}


UI_USER = {"id": "u", "role": "user", "parts": [{"type": "text", "text": "Well?"}]}


@pytest.mark.parametrize(
    ("message", "due"),
    [
        (ui("output-available", output="Yes."), "paired"),
        (ui("output-denied"), "paired"),
        (ui("approval-requested"), "result_not_seen"),
        (ui("input-available"), "missing_result"),
    ],
)
def test_a_ui_message_holds_a_call_and_its_result_in_one_part(message, due):
    event = stored(UI_USER, message, UI_USER)
    assert b.reasons(b.judge(event), "pairing") == {"a": due}
    repair = mended(event)
    assert (len(repair.mended), blocks_in(with_history(event, repair))) == (3, set())


@pytest.mark.parametrize(
    "unknown",
    [
        {"role": "user", "content": [{"type": "toolResponse", "requestId": "a"}]},
        {"role": "toolResult", "toolCallId": "a", "content": "Yes."},
        {"role": "user", "content": "", "toolResults": [{"id": "a"}]},
    ],
)
def test_a_part_that_cannot_be_read_is_no_pass_no_ground_for_a_block_and_is_not_repaired(unknown):
    event = stored(b.QUESTION, b.asks("a"), unknown, b.NUDGE)
    assert list(b.reasons(b.judge(event), "history").values()) == ["unknown_tool_part"]
    assert (blocks_in(event), mended(event).patch) == (set(), ())


def test_a_call_that_is_shown_twice_is_one_and_a_closing_note_is_no_turn():
    twin = {"type": "tool_call", "tool_call_id": "a", "name": "f"}
    asked = {"role": "assistant", "content": [twin], "tool_calls": [{"id": "a", "function": {"name": "f"}}]}
    findings = b.judge(stored(b.QUESTION, asked, {"role": "exit", "content": "Submitted"}))
    assert b.reasons(findings, "pairing") == {"a": "result_not_seen"}


def test_a_continued_thread_has_its_calls_on_the_server():
    event = b.request(b.tells("a"))
    event["request"]["thread"] = {"type": "continue", "previous_message_id": "msg_1"}
    assert b.reasons(b.judge(event), "pairing") == {"a": "history_not_visible"}


@pytest.mark.parametrize(("execution", "due"), [("client", {"missing_result"}), ("server", set())])
@pytest.mark.parametrize("kind", ["video_read_call", "teleport_call"])
def test_a_newer_kind_of_call_needs_an_output_if_the_client_runs_it(kind, execution, due):
    items = [b.QUESTION, {"type": kind, "call_id": "a", "execution": execution}, b.NUDGE]
    assert blocks_in({"type": "model.call", "request": {"model": "gpt-5", "input": items}}) == due


def test_a_custom_tool_may_report_several_times():
    def sent(*outputs, **fields):
        items = [{"type": "custom_tool_call", "call_id": "a", "name": "exec", "input": "x"}]
        items += [{"type": "custom_tool_call_output", "call_id": "a", "output": each} for each in outputs]
        return {"type": "model.call", "request": {"model": "gpt-5", "input": [b.QUESTION, *items]}, **fields}

    assert blocks_in(sent("one", "two")) == blocks_in(sent("one", "one", status=200)) == set()
    assert blocks_in(sent("one", "one")) == {"duplicate_result"}


def test_a_streamed_interaction_gives_its_call():
    chunks = [
        {"event_type": "step.start", "index": 0, "step": {"type": "function_call", "id": "a", "name": "f"}},
        {"event_type": "step.delta", "index": 0, "delta": {"type": "arguments_delta", "arguments": '{"port": '}},
        {"event_type": "interaction.completed", "interaction": {"status": "requires_action"}},
    ]
    findings = b.judge({"type": "model.call", "request": {"model": "gemini-3", "input": "Hi"}, "response": chunks})
    assert b.reasons(findings, "arguments") == {"a": "invalid_arguments"}


def test_an_atif_trajectory_is_a_history(tmp_path):
    def step(call_id, *results):
        calls = [{"tool_call_id": call_id, "function_name": "f", "arguments": {}}]
        return {"source": "agent", "message": "", "tool_calls": calls, "observation": {"results": list(results)}}

    steps = [step("a", {"source_call_id": "a", "content": "Yes."}), step("b", {"content": "No."}), step("c")]
    path = tmp_path / "run.json"
    path.write_text(
        json.dumps({"schema_version": "ATIF-v1.6", "steps": [*steps, {"source": "user", "message": "So?"}]})
    )
    found = {each["subject"]: each["reason"] for each in run_json("check", path, exits=1) if each["check"] == "pairing"}
    assert found == {"a": "paired", "b": "paired", "c": "missing_result"}


def test_a_log_of_an_unknown_format_is_refused_as_a_whole(tmp_path):
    lines = [{"id": n, "type": "step", "time": b.START, "text": "Hi."} for n in range(50)]
    result = run(
        "check", write(tmp_path / "log.jsonl", {"type": "session", "model": "m", "input": "Go."}, *lines), exits=2
    )
    assert "unknown format" in result.stderr
    assert "unreadable" not in result.stdout
