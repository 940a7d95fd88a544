"""How a reply ends."""

import pytest

from tests import builders as b
from tests.readers.otlp import spans
from toolwitness.audit.offline import judge_all
from toolwitness.findings.policy import Policy
from toolwitness.guards import check_history

TEXT = {"type": "text", "text": "On time."}
THOUGHT = {"type": "thinking", "thinking": "Hm.", "signature": "c2ln"}


def answered(response):
    return {"status": 200, "response": response}


def chat(stop, **message):
    return answered({"choices": [{"message": message, "finish_reason": stop}]})


@pytest.mark.parametrize(
    ("answer", "due"),
    [
        (b.replied(TEXT, stop="end_turn"), "completed"),
        (b.replied(TEXT, stop="FinishReason.STOP"), "completed"),
        (b.replied(TEXT, stop="wandered_off"), "unknown_stop"),
        (b.replied(TEXT, stop="tool_use"), "failed_reply"),
        (b.replied(b.tool_use(), stop="end_turn"), "completed"),
        (b.replied(stop="end_turn"), "empty_reply"),
        (b.replied(THOUGHT, TEXT | {"text": "\n"}, stop="max_tokens"), "empty_reply"),
        (b.replied(stop="pause_turn"), "completed"),
        (chat("content_filter", content=None), "empty_reply"),
        (chat("stop", content=None, audio={"id": "a1"}), "completed"),
        (answered({"candidates": [{"finishReason": "MALFORMED_FUNCTION_CALL"}]}), "failed_reply"),
        (answered({"status": "completed", "output": []}), "empty_reply"),
        ({"status": 200}, "completed"),
        ({"status": 200, "chunks": 3, "error": "<TransferEncodingError: 400, message='Cut'>"}, "stream_interrupted"),
    ],
)
def test_a_reply_passes_only_if_it_ends_in_a_known_way_and_says_something(answer, due):
    assert b.only(b.judge(b.request(b.QUESTION, **answer)), "response").reason == due


def test_a_span_without_the_replys_content_does_not_make_it_empty():
    span = spans.chat(1, [spans.ASK], more={"gen_ai.response.finish_reasons": ["tool_calls"]})
    assert b.only(judge_all(spans.read(spans.export(span)), Policy()), "response").reason == "completed"


def test_batched_actions_that_differ_are_no_loop():
    history = [b.QUESTION]
    for n in range(7):
        history.append({"type": "computer_call", "call_id": f"c{n}", "actions": [{"type": "click", "x": n}]})
        history.append({"type": "computer_call_output", "call_id": f"c{n}", "output": ""})
    assert b.reasons(b.judge({"type": "model.call", "request": {"input": history}}), "execution") == {}


def test_a_history_that_cannot_be_read_is_not_ok():
    assert check_history({"messages": [b.QUESTION]}).ok
    assert not check_history({"model": "gpt-5", "messages": "redacted"}).ok
