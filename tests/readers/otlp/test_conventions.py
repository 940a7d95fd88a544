import json

import pytest

from tests.readers.otlp import spans as s
from tests.readers.otlp.spans import ASK, answer, blocks, calls, chat, judge, reasons, tool

ASKING = chat(1, [ASK], calls("a"))
ANSWERED = chat(9, [ASK, calls("a"), answer("a")])
DROPPED = [ASK, calls("a", "b"), answer("b")]
MISSING = {("missing_result", "a")}


def actions(findings):
    return " ".join(finding.action for finding in findings if finding.verdict == "unobservable")


def indexed(*messages, **fields):
    flat = {f"gen_ai.prompt.{n}.{key}": value for n, each in enumerate(messages) for key, value in each.items()}
    return s.span(1, {"llm.request.type": "chat"} | flat, **fields)


def asks(arguments):
    return {"role": "assistant", "tool_calls.0.id": "a", "tool_calls.0.name": "f", "tool_calls.0.arguments": arguments}


USER, RESULT = {"role": "user", "content": "When?"}, {"role": "tool", "tool_call_id": "a", "content": "At nine."}


@pytest.mark.parametrize(
    "tools",
    [
        [tool(2, "a")],
        [tool(2, None)],
        [tool(2, "a", {"gen_ai.agent.name": "clerk"})],
        [tool(2, "a", {"gen_ai.tool.call.arguments": "Busan", "gen_ai.tool.call.result": None})],
        [tool(2, "a"), tool(3, "a", startTimeUnixNano=tool(2, "a")["startTimeUnixNano"])],
        [tool(2, "a", status={"code": 2}), tool(3, "a")],
    ],
    ids=["plain", "no call id", "another agent", "no content", "reported twice at one instant", "retried"],
)
def test_a_tools_span_joins_the_call_that_the_model_made(tools):
    findings = judge(ASKING, *tools, ANSWERED)
    assert {finding.verdict for finding in findings} == {"passed"}
    assert [(f.subject, f.evidence["answer"]) for f in findings if f.check == "pairing"] == [("a", "ok")]


def test_sub_agents_may_share_a_call_id():
    asking = [chat(n, [ASK], calls("a", arguments={"n": n})) for n in (1, 2)]
    tools = [tool(n + 2, "a", {"gen_ai.tool.call.arguments": json.dumps({"n": n})}) for n in (1, 2)]
    assert reasons(judge(*asking, *tools), "pairing") == ["paired", "paired"]


def test_a_dropped_result_is_blocked_as_text_and_as_a_structured_value():
    assert blocks(judge(chat(1, DROPPED))) == MISSING
    assert blocks(judge(chat(1, more={"gen_ai.input.messages": DROPPED}))) == MISSING


def test_half_a_pair_in_another_conversation_is_unobservable():
    findings = judge(chat(1, [ASK], calls("a"), {"gen_ai.conversation.id": "c"}), tool(2, "a"))
    assert not blocks(findings)
    assert reasons([f for f in findings if f.conversation == "c"], "pairing") == ["result_not_seen"]


@pytest.mark.parametrize(
    ("span", "setting"),
    [
        (chat(1, scope="opentelemetry.util.genai.handler"), "CAPTURE_MESSAGE_CONTENT"),
        (chat(1, more={"gen_ai.input.messages": json.dumps(DROPPED)[:-9]}), "LENGTH_LIMIT"),
        (chat(1, DROPPED, droppedAttributesCount=1), "COUNT_LIMIT"),
        (indexed(USER, asks("{}"), {}, USER), "COUNT_LIMIT"),
        (indexed(USER, asks('{"sql": "SELECT name, port FROM ferries WHE'), RESULT), "LENGTH_LIMIT"),
        (indexed(USER, asks("__REDACTED__"), RESULT), "OPENINFERENCE_HIDE_"),
        (indexed(USER, {"role": "assistant"}, RESULT), "Upgrade"),
        (tool(1, "a", {"gen_ai.tool.call.result": '{"rows": [{"port": "Busan", "leaves": "at ni'}), "LENGTH_LIMIT"),
    ],
)
def test_what_was_not_captured_names_the_setting(span, setting):
    findings = judge(span)
    assert not blocks(findings)
    assert setting in actions(findings)


def test_broken_arguments_beside_a_longer_value_were_not_cut_by_a_limit():
    span = indexed(USER | {"content": "When? " * 20}, asks('{"sql": "SELECT name, port FROM ferries WHE'), RESULT)
    assert blocks(judge(span)) == {("invalid_arguments", "a")}


def test_indexes_sort_as_numbers():
    assert reasons(judge(indexed(*[USER] * 9, asks("{}"), RESULT, USER)), "pairing") == ["paired"]


def test_anthropics_blocks_inside_indexed_content_are_read():
    content = json.dumps([{"type": "tool_result", "tool_use_id": "a", "content": "At nine."}])
    assert reasons(judge(indexed(USER, asks("{}"), USER | {"content": content})), "pairing") == ["paired"]


def test_a_history_that_goes_on_from_the_server_has_no_orphans():
    findings = judge(chat(1, [answer("a")], more={"gen_ai.request.previous_response.id": "resp_1"}))
    assert reasons(findings, "pairing") == ["history_not_visible"]


def test_log_records_of_single_messages_pair_up_and_never_block():
    asked = {"tool_calls": [{"id": each, "function": {"name": "f", "arguments": "{}"}} for each in "ab"]}
    findings = judge(
        s.log(1, "gen_ai.choice", {"index": 0, "message": asked}),
        s.log(2, "gen_ai.assistant.message", asked, of=2),
        s.log(3, "gen_ai.tool.message", {"id": "a", "content": "At nine."}, of=2),
    )
    assert reasons(findings, "pairing") == ["paired", "result_not_seen"]
    assert "OTEL_SEMCONV_STABILITY_OPT_IN" in actions(findings)


def test_the_older_events_on_a_span_are_its_history():
    asked = {"tool_calls": [{"id": "a", "function": {"name": "f", "arguments": "{}"}}]}
    event = {"name": "gen_ai.assistant.message", "attributes": s.pairs({"gen_ai.event.content": json.dumps(asked)})}
    assert blocks(judge(chat(1, events=[event]))) == MISSING


def test_a_span_and_the_log_record_with_its_messages_are_one_call():
    details = s.log(2, "gen_ai.client.inference.operation.details", attributes={"gen_ai.input.messages": DROPPED})
    findings = judge(chat(1), details)
    assert blocks(findings) == MISSING
    assert (reasons(findings, "history"), reasons(findings, "response")) == (["replayable"], ["completed"])


@pytest.mark.parametrize(
    ("more", "said", "reason"),
    [
        ({"error.type": "429"}, "", "provider_unavailable"),
        ({}, "Error code: 400 - prompt is too long: 250000 tokens > 200000 maximum", "context_overflow"),
        ({"error.type": "openai.APITimeoutError"}, "", "provider_unavailable"),
        ({"gen_ai.response.time_to_first_chunk": 0.2}, "read timed out", "stream_interrupted"),
    ],
)
def test_a_spans_error_is_the_calls(more, said, reason):
    assert reasons(judge(chat(1, [ASK], more=more, status={"code": 2, "message": said})), "response") == [reason]


@pytest.mark.parametrize(("label", "verdict"), [("pass", "passed"), ("fail", "blocked"), (None, "unobservable")])
def test_an_evaluation_is_a_check_of_the_users_own(label, verdict):
    attributes = {"gen_ai.evaluation.name": "tone", "gen_ai.evaluation.score.label": label}
    assert [f.verdict for f in judge(s.log(1, "gen_ai.evaluation.result", attributes=attributes))] == [verdict]
