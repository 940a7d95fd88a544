import pytest

from tests.dialects import wire
from tests.dialects.wire import (
    ASK,
    GEMINI_ASK,
    SAY,
    answer,
    assistant,
    chat_answer,
    chat_calls,
    claude,
    gemini,
    gemini_answers,
    gemini_calls,
    gpt,
    item_answer,
    item_call,
    refused,
    responses,
    text,
    use,
    user,
)
from toolwitness.dialects.shape import Call
from toolwitness.history.reading.arguments import argument_fault
from toolwitness.history.reading.exchange import read_snapshot
from toolwitness.history.rules.pairing import pair_history, pair_reply

SEARCH = use("s", type="server_tool_use")
FOUND = {"type": "web_search_tool_result", "tool_use_id": "s", "content": []}
INTERRUPTED = (ASK, chat_calls("a"), ASK, chat_answer())
NO_OUTPUT = refused("No tool output found for tool call a")
LONG_ID = "x" * 41


def snapshot(*messages):
    return read_snapshot(list(messages), None)


def states(pairs):
    return ["+".join(fault.reason for fault in pair.faults) or pair.gap or "paired" for pair in pairs]


HISTORIES = {
    "a request ends on a call": (claude(ASK, assistant(use())), ["missing_result"]),
    "a snapshot ends on a call": (snapshot(ASK, assistant(use()), assistant(text())), ["pending"]),
    "a snapshot ends among results": (snapshot(chat_calls("a", "b"), chat_answer()), ["paired", "pending"]),
    "a snapshot goes on": (snapshot(chat_calls("a"), ASK), ["missing_result"]),
    "a trimmed history": (gpt(chat_answer(), ASK), ["orphan_result"]),
    "a trimmed history with one id": (gpt(chat_answer(), chat_calls("a"), chat_answer()), ["orphan_result", "paired"]),
    "an id reused later": (gpt(*[chat_calls("a"), chat_answer()] * 2), ["paired"] * 2),
    "a reused id hides no gap": (
        gpt(chat_calls("a"), ASK, chat_calls("a"), chat_answer()),
        ["missing_result", "paired"],
    ),
    "an id twice in a turn": (gpt(chat_calls("a", "a"), chat_answer(), chat_answer()), ["duplicate_call_id"]),
    "an id twice and unanswered": (gpt(chat_calls("a", "a")), ["duplicate_call_id+missing_result"]),
    "two results": (gpt(chat_calls("a"), chat_answer(), chat_answer()), ["duplicate_result"]),
    "numeric ids": (gpt(chat_calls(7), chat_answer("7")), ["paired"]),
    "results in any order": (gpt(chat_calls("a", "b"), chat_answer("b"), chat_answer("a")), ["paired"] * 2),
    "a running result": (
        claude(assistant(use()), user(answer(status="running")), SAY, user(answer())),
        ["paired"],
    ),
    "an async call": (responses(item_call(**{"async": True}), ASK), ["pending"]),
    "a chained request": (responses(item_answer(), options={"previous_response_id": "r"}), ["hidden"]),
    "an item reference": (responses({"id": "fc_1"}, item_answer()), ["hidden"]),
    "a hosted call": (responses({"type": "web_search_call", "id": "ws", "status": "completed"}, ASK), ["paired"]),
    "a paused server call": (claude(ASK, assistant(SEARCH)), ["pending"]),
    "a server call around a client's": (
        claude(assistant(SEARCH, use()), user(answer()), assistant(FOUND)),
        ["paired"] * 2,
    ),
    "a server call cut by the user": (claude(assistant(SEARCH), ASK, assistant(FOUND)), ["result_not_adjacent"]),
    "a server call left behind": (claude(assistant(SEARCH), ASK), ["missing_result"]),
    "calls without ids": (
        gemini(GEMINI_ASK, gemini_calls("x", "y", "y"), gemini_answers("y", "y")),
        ["missing_result", "paired", "paired"],
    ),
    "a wrong name pairs by position": (gemini(GEMINI_ASK, gemini_calls("x"), gemini_answers("y")), ["paired"]),
    "a surplus response": (gemini(GEMINI_ASK, gemini_calls("x"), gemini_answers("x", "x")), ["duplicate_result"]),
    "a round over two turns": (
        gemini(GEMINI_ASK, gemini_calls("x"), gemini_calls("y"), gemini_answers("x", "y")),
        ["paired"] * 2,
    ),
    "a turn before the response": (gemini(gemini_calls("x"), GEMINI_ASK, gemini_answers("x")), ["result_not_adjacent"]),
    "Anthropic joins messages": (
        claude(assistant(use("a"), use("b")), user(answer("a")), user(answer("b"), text())),
        ["paired"] * 2,
    ),
    "Anthropic wants results first": (claude(assistant(use()), ASK, user(answer())), ["result_after_content"]),
    "Bedrock joins none": (
        wire.exchange(
            {"messages": [assistant(*map(wire.bedrock_use, "ab")), *(user(wire.bedrock_answer(i)) for i in "ab")]}
        ),
        ["paired", "result_not_adjacent"],
    ),
    "a result before its call": (gpt(chat_answer(), chat_calls("a")), ["result_not_adjacent"]),
    "a long id": (gpt(chat_calls(LONG_ID), chat_answer(LONG_ID)), ["invalid_call_id"]),
    "an empty id": (claude(assistant(use("")), user(answer(""))), ["invalid_call_id"]),
    "a rule of this provider": (gpt(*INTERRUPTED), ["result_not_adjacent"]),
    "no rule of this provider": (gpt(*INTERRUPTED, provider="vllm"), ["paired"]),
    "no rule after a 2xx": (gpt(*INTERRUPTED, status=200), ["paired"]),
    "no rule in a snapshot": (snapshot(*INTERRUPTED), ["paired"]),
    "a fault despite a 2xx": (gpt(chat_calls("a"), ASK, status=200), ["missing_result"]),
    "a rule shown by the refusal": (gpt(*INTERRUPTED, provider="acme", **NO_OUTPUT), ["result_not_adjacent"]),
    "a refusal of another kind": (gpt(*INTERRUPTED, provider="acme", **refused("Bad key")), ["paired"]),
    "a refusal explained otherwise": (
        gpt(*INTERRUPTED, chat_calls("b"), provider="acme", **NO_OUTPUT),
        ["paired", "missing_result"],
    ),
    "an id form shown by the refusal": (
        gpt(
            *(chat_calls("call_0", "abcdefghi"), chat_answer("call_0"), chat_answer("abcdefghi")),
            provider="mistral",
            **refused("Tool call id was call_0 but must be a-z, A-Z, 0-9, with a length of 9."),
        ),
        ["invalid_call_id", "paired"],
    ),
}


@pytest.mark.parametrize("name", HISTORIES)
def test_each_use_of_an_id_is_one_pair_with_its_faults(name):
    exchange, expected = HISTORIES[name]
    assert states(pair_history(exchange)) == expected


def test_a_stray_result_in_a_calls_place_is_a_mismatch_on_both_sides():
    missing, orphan, trimmed = pair_history(gpt(chat_calls("a"), chat_answer("z"), SAY, chat_answer("y")))
    assert [pair.faults[0].id_mismatch for pair in (missing, orphan, trimmed)] == [True, True, False]
    assert (missing.faults[0].call_path, missing.faults[0].result_path) == (missing.call.path, ("messages", 1))


def test_a_misplaced_result_says_where_it_is_and_where_it_belongs():
    (pair,) = pair_history(gpt(*INTERRUPTED))
    assert pair.faults[0].detail == (
        "The result of the call at messages[1].tool_calls[0] is there, at messages[3], but messages[2] comes "
        "between them; it belongs among the tool messages right after messages[1]."
    )


def test_parallel_calls_share_a_round_and_later_ones_do_not():
    items = (item_call("a"), SAY, item_call("b"), item_answer("a"), item_answer("b"), item_call("c"), item_answer("c"))
    a, b, c = (pair.round for pair in pair_history(responses(*items)))
    assert a == b != c


def test_a_replys_calls_are_pending_and_its_server_calls_answered():
    content = [{**FOUND, "tool_use_id": "earlier"}, SEARCH, FOUND, use("a"), use("b"), use("b")]
    pairs = pair_reply(claude(ASK, response={"content": content}).answer.turns)
    assert states(pairs) == ["hidden", "paired", "pending", "duplicate_call_id"]


@pytest.mark.parametrize(
    ("arguments", "flags", "problem"),
    [
        *((fine, {}, None) for fine in (None, "", " ", "null", "{}", {"a": 1}, '{"a": "litellm_truncated skipped')),
        ("ls -l", {"free_text": True}, None),
        ('{"city": "Os', {}, "are not JSON (unexpected end of data at character 12)"),
        ('{"n": NaN}', {}, "are not JSON (NaN is not JSON)"),
        ("{}{}", {}, "are not JSON (extra data at character 3)"),
        ("[1]", {}, "are a list, not an object"),
        (3, {}, "are a number, not an object"),
        ("{}", {"parsed": True}, "are a string, not an object"),
        (None, {"null_input": True}, "are null, not an object"),
    ],
)
def test_arguments_must_be_a_json_object(arguments, flags, problem):
    assert argument_fault(Call((), "a", "weather", arguments, **flags)) == problem
