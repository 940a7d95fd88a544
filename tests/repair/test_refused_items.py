"""Faults that a refusal shows, what a repair makes of them, and calls that it must leave alone."""

import pytest

from tests import builders as b
from toolwitness.repair import mend

RESPONSES, CHAT = "https://api.openai.com/v1/responses", "http://127.0.0.1:8000/v1/chat/completions"
CALL = {"type": "function_call", "call_id": "a", "name": "ferries", "arguments": "{}"}
OUTPUT = {"type": "function_call_output", "call_id": "a", "output": "At nine."}
SEALED = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "gAAAxyz="}


def sent(url, answer=None, **request):
    return {"type": "model.call", "url": url, "request": {"model": "gpt-5", **request}, **(answer or {})}


def mended(step):
    return mend(b.records_of(b.events_of([step]))[0].events[0])


def blocks(step, check="history"):
    return [each.reason for each in b.judge(step) if each.verdict == "blocked" and each.check == check]


@pytest.mark.parametrize(
    ("items", "answer", "reason"),
    [
        ([SEALED | {"id": "thinking_0"}, CALL], None, "foreign_block"),
        ([CALL | {"id": "toolu_1"}], None, "foreign_block"),
        ([SEALED | {"encrypted_content": None}, CALL | {"id": "fc_1"}], None, "reasoning_unpaired"),
        (
            [SEALED, SEALED | {"id": "rs_2"}, CALL | {"id": "fc_1"}],
            b.refused("The encrypted content could not be verified."),
            "refused_part",
        ),
    ],
)
def test_items_that_this_provider_cannot_use_are_blocked_and_mended(items, answer, reason):
    step = sent(RESPONSES, answer, store=False, input=[b.QUESTION, *items, OUTPUT])
    assert blocks(step) == [reason]
    assert (mended(step).mended["input"], mended(step).unmended) == ([b.QUESTION, CALL, OUTPUT], ())


def test_an_image_gets_the_type_of_its_bytes():
    source = {"type": "base64", "media_type": "image/png", "data": "/9j/4AAQ"}
    step = b.request({"role": "user", "content": [{"type": "image", "source": source}]})
    assert blocks(step) == ["invalid_media"]
    assert mended(step).mended["messages"][0]["content"][0]["source"] == source | {"media_type": "image/jpeg"}


@pytest.mark.parametrize(
    ("roles", "error", "status", "place"),
    [
        ("system user system user", "System message must be at the beginning.", 400, 2),
        ("system user assistant user user", "Conversation roles must alternate user/assistant", 500, 4),
        ("system assistant", "No user query found in messages.", 400, 1),
    ],
)
def test_a_chat_templates_refusal_is_located_and_left(roles, error, status, place):
    messages = [{"role": role, "content": f"Text {n}."} for n, role in enumerate(roles.split())]
    step = sent(CHAT, b.refused(error, status), messages=messages)
    block = b.only(b.judge(step), "history")
    assert (block.reason, block.evidence["path"]) == ("invalid_turn_order", f"messages[{place}]")
    assert (mended(step).edits, len(mended(step).unmended)) == ((), 1)


@pytest.mark.parametrize(
    ("texts", "edits"),
    [
        (["[ferries for 'Busan'] Result:\nAt nine."], 0),
        (["<tool_response>At nine.</tool_response>"], 0),
        (["At nine.", "At ten.", "At noon."], 0),
        (["Why is there no result from ferries?"], 1),
    ],
)
def test_a_call_that_may_be_answered_as_text_gets_no_placeholder(texts, edits):
    rounds = [each for n, text in enumerate(texts) for each in (b.asks(f"c{n}"), {"role": "user", "content": text})]
    assert len(mended(b.snapshot(b.QUESTION, *rounds)).edits) == edits


def test_a_call_that_the_provider_took_back_needs_no_result():
    turn = {"role": "assistant", "content": [b.tool_use(), {"type": "fallback"}, {"type": "text", "text": "No."}]}
    for step in (
        b.snapshot(b.QUESTION, turn, b.QUESTION),
        b.request(b.QUESTION, **b.replied(b.tool_use(), stop="refusal")),
    ):
        assert {each.verdict for each in b.judge(step)} == {"passed"}


def test_refusals_that_no_rule_knows_are_one_problem_for_each_wording():
    errors = ("Seat 14 is taken (request req_8f3a).", "Seat 7 is taken (request req_11b0).", "The harbour is closed.")
    first, second, third = (
        b.only(b.judge(b.request(b.QUESTION, **b.refused(each))), "response").problem for each in errors
    )
    assert first == second != third


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        ({"error": "ChatClientException"}, "unknown_error"),
        ({"status": 200, "response": "<!DOCTYPE html><title>Sign in</title>"}, "unknown_error"),
        ({"response": {"choices": [{"finish_reason": "error"}]}}, "failed_reply"),
        ({"error": "APIConnectionError: Connection error."}, "provider_unavailable"),
    ],
)
def test_only_an_error_that_says_so_is_an_outage(answer, reason):
    assert b.only(b.judge(b.request(b.QUESTION, **answer)), "response").reason == reason
