import pytest

from tests import builders as b
from tests.builders import NUDGE, QUESTION, asks, call, judge, only, reasons, request, result, snapshot, tells

ADDED = {"type": "history.repair", "action": "add_result", "call_id": "a", "after": {"content": "-", "is_error": True}}


@pytest.mark.parametrize(
    ("steps", "due"),
    [
        ([call(), result()], {"a": "paired"}),
        ([result(), call()], {"a": "paired"}),
        ([call()], {"a": "result_not_seen"}),
        ([result()], {"a": "call_not_seen"}),
        ([call(), result(), result(content="Late.")], {"a": "duplicate_result"}),
        ([call(round=1), call(round=1), result(round=1), result(round=1)], {"a": "duplicate_call_id"}),
        ([call(), call(), result()], {"a": "result_not_seen", "a#2": "paired"}),
        ([call(round=1), call("b", round=2), result("b")], {"a": "missing_result", "b": "paired"}),
        ([call(round=1), call("b", round=2, thread="scout")], {"a": "result_not_seen", "b": "result_not_seen"}),
        ([call(round=1), result(round=2)], {"a": "paired"}),
        ([call(round=1), result(round=2), call(round=2)], {"a": "missing_result", "a#2": "paired"}),
        ([call(round=1), result(round=1), result(round=2), call(round=2)], {"a": "paired", "a#2": "paired"}),
        ([call(), ADDED], {"a": "paired_by_repair"}),
        ([call(), ADDED, request(QUESTION, asks("a"), tells("a"))], {"a": "paired_by_repair"}),
        ([call(), ADDED, result()], {"a": "paired"}),
        ([snapshot(QUESTION, asks("a"))], {"a": "result_not_seen"}),
        ([snapshot(QUESTION, asks("a")), result()], {"a": "paired"}),
        ([snapshot(QUESTION, asks("a"), NUDGE)], {"a": "missing_result"}),
    ],
)
def test_calls_and_results_pair_up(steps, due):
    assert reasons(judge(*steps), "pairing") == due


def test_a_call_in_a_reply_an_event_and_later_requests_is_one_finding():
    replay = request(QUESTION, asks("a"), tells("a"))
    findings = judge(request(QUESTION, **b.replied(b.tool_use())), call(round=1), result(round=1), replay, replay)
    assert reasons(findings, "pairing") == {"a": "paired"}


def test_a_constant_id_is_followed_through_a_sliding_window():
    rounds = [[asks("a", port=f"port {n}"), tells("a")] for n in range(5)]
    findings = judge(*(request(QUESTION, *rounds[n], *rounds[n + 1]) for n in range(4)))
    assert reasons(findings, "pairing") == dict.fromkeys(["a", "a#2", "a#3", "a#4", "a#5"], "paired")


def test_a_cut_through_a_constant_id_blames_the_round_that_was_cut():
    rounds = [turn for n in range(3) for turn in (asks("a", port=f"port {n}"), tells("a"))]
    findings = judge(request(QUESTION, *rounds), request(*rounds[3:]))
    assert reasons(findings, "pairing") == {"a": "paired", "a#2": "orphan_result", "a#3": "paired"}


def test_a_reply_without_ids_is_matched_to_the_id_that_the_client_gave_it():
    reply = {"candidates": [{"content": {"parts": [{"functionCall": {"name": "ferries", "args": {"port": "Busan"}}}]}}]}
    ask = {"type": "model.call", "request": {"contents": [{"parts": [{"text": "Hi"}]}]}, "response": reply}
    assert list(reasons(judge(ask, call("made-up"), result("made-up")), "pairing").values()) == ["paired"]


def test_a_chained_output_pairs_with_the_call_of_the_last_reply():
    item = {"type": "function_call", "call_id": "a", "name": "ferries", "arguments": "{}"}
    first = {"type": "model.call", "request": {"model": "gpt-5", "input": "Hi"}, "response": {"output": [item]}}
    output = {"type": "function_call_output", "call_id": "a", "output": "On time."}
    second = {"type": "model.call", "request": {"model": "gpt-5", "input": [output], "previous_response_id": "r"}}
    assert reasons(judge(second), "pairing") == {"a": "history_not_visible"}
    assert reasons(judge(first, second), "pairing") == {"a": "paired"}


@pytest.mark.parametrize(
    ("before", "last", "cause"),
    [
        ([call(), result(is_error=True)], NUDGE, "tool_failed"),
        ([call(), result()], NUDGE, "result_dropped"),
        ([request(QUESTION, asks("a"), tells("a"))], NUDGE, "result_dropped"),
        ([], tells("z"), "id_mismatch"),
        ([call(arguments=b.CUT_ARGUMENTS)], NUDGE, "invalid_call"),
        ([], NUDGE, "unknown"),
    ],
)
def test_a_missing_result_says_why(before, last, cause):
    [missing] = [f for f in judge(*before, request(QUESTION, asks("a"), last)) if f.reason == "missing_result"]
    assert missing.evidence["cause"] == cause
    assert missing.evidence["call_path"] == "messages[1].content[0]"


def test_a_result_whose_call_was_trimmed_away_says_so():
    orphan = only(judge(request(QUESTION, asks("a"), tells("a")), request(tells("a"))), "pairing")
    assert (orphan.reason, orphan.evidence["cause"]) == ("orphan_result", "history_trimmed")


@pytest.mark.parametrize(
    ("answer", "enforced"), [({}, None), (b.UNPAIRED, True), ({"status": 200}, False), (b.OVERFLOW, None)]
)
def test_enforced_follows_the_providers_answer(answer, enforced):
    assert only(judge(request(QUESTION, asks("a"), NUDGE, **answer)), "pairing").enforced is enforced


def test_a_block_stays_when_mended_and_is_resolved_only_while_the_latest_history_is_sound():
    broken, mended = request(QUESTION, asks("a"), NUDGE), request(QUESTION, asks("a"), tells("a"))
    finding = only(judge(broken, broken, broken, mended), "pairing")
    assert (finding.reason, finding.resolved, finding.events) == ("missing_result", True, ("e0", "e2"))
    assert not only(judge(broken, mended, broken), "pairing").resolved
    assert not only(judge(broken, request(QUESTION, thread="scout")), "pairing").resolved


def test_an_unexplained_refusal_does_not_blame_ordinary_parallel_tool_messages():
    calls = [{"id": name, "type": "function", "function": {"name": "ferries", "arguments": "{}"}} for name in "ab"]
    results = [{"role": "tool", "tool_call_id": name, "content": "On time."} for name in "ab"]
    refusal = b.refused("An assistant message with 'tool_calls' must be followed by tool messages")
    step = request(QUESTION, {"role": "assistant", "tool_calls": calls}, *results, dialect="openai-chat", **refusal)
    assert reasons(judge(step), "pairing") == {"a": "paired", "b": "paired"}
