import pytest

from tests.readers.logs.writing import (
    ROLLOUT,
    findings,
    function_call,
    head,
    output,
    paired,
    read,
    rollout_line,
    trouble,
)


def test_repeats_for_the_screen_and_free_text_tools_are_sound():
    assert (paired(ROLLOUT), trouble(ROLLOUT)) == (["c1", "c2"], [])


@pytest.mark.parametrize(
    "end",
    [
        rollout_line("event_msg", type="turn_aborted"),
        rollout_line("event_msg", type="thread_rolled_back", num_turns=1),
        rollout_line("compacted", message="", replacement_history=[function_call("c1")["payload"]]),
    ],
)
def test_an_unanswered_call_is_not_blocked(end):
    lines = [head(), function_call("c1"), end, function_call("c2"), output("c2")]
    assert trouble(lines) == ["result_not_seen"]
    assert trouble([*lines, output("c1"), output("c1", "more")]) == []


def test_parallel_calls_are_one_round():
    lines = [head(), function_call("c1"), function_call("c2"), output("c1"), output("c2"), function_call("c3")]
    rounds = [event.round for record in read(lines) for event in record.events if event.type == "tool.call"]
    assert rounds[0] == rounds[1] != rounds[2]


def test_a_fork_is_its_own_conversation_and_a_sub_agent_a_thread():
    fork = [head("r2", forked_from_id="r1"), *ROLLOUT]
    sub_agent = [head("r3", source={"subagent": {"thread_spawn": {"parent_thread_id": "r1"}}}), *ROLLOUT]
    found = findings([*ROLLOUT, *fork, *sub_agent])
    assert {each.verdict for each in found} == {"passed"}
    assert sorted(each.conversation for each in found if each.reason == "paired") == ["r1"] * 4 + ["r2"] * 2


def test_arguments_that_codex_refused_were_not_run():
    lines = [head(), function_call("c1", '{"command":'), output("c1", "failed to parse function arguments: EOF")]
    assert trouble(lines) == ["invalid_arguments"]


@pytest.mark.parametrize(
    ("header", "reasons"),
    [("Original token count: 3", []), ("Total output lines: 9000", ["single_result_overflow"])],
)
def test_only_output_that_was_cut_overflows(header, reasons):
    assert trouble([head(), function_call("c1"), output("c1", f"Exit code: 0\n{header}\nOutput:\nok")]) == reasons
