"""Spans as further frameworks spell them: each call still counts once, and what is missing is said."""

import json

import pytest

from tests.readers.otlp.spans import ASK, agent, answer, calls, chat, judge, pairs, span, tool
from toolwitness.readers.otlp.exports import items_of
from toolwitness.readers.otlp.records import read_item


def reasons(findings, check=None):
    return sorted(f.reason for f in findings if (f.check == check if check else f.verdict != "passed"))


def usage(tokens):
    return {"gen_ai.usage.input_tokens": tokens, "gen_ai.usage.output_tokens": 9}


def nameless(n, arguments, result="At nine.", name="ferries"):
    return span(
        n,
        {
            "openinference.span.kind": "TOOL",
            "tool.name": name,
            "input.value": json.dumps(arguments),
            "output.value": result,
        },
    )


def test_an_agent_with_no_model_span_does_not_pass():
    run = tool(2, "a", inside=1), agent(1, "planner", 9)
    assert reasons(judge(*run)) == ["model_calls_not_seen"]
    assert reasons(judge(*run, chat(3, [ASK], inside=1))) == []


def test_a_model_span_that_shows_nothing_is_no_call_beside_a_real_one():
    findings = judge(chat(1), chat(2, [ASK]))
    assert (reasons(findings), reasons(findings, "response")) == ([], ["completed"])
    assert reasons(judge(chat(1))) == ["content_not_captured"]


def test_calls_may_stand_beside_the_parts():
    asked = {
        "role": "assistant",
        "parts": [],
        "tool_calls": [{"id": "a", "function": {"name": "ferries", "arguments": "{}"}}],
    }
    findings = judge(chat(1, [ASK, asked, answer("a")]))
    assert (reasons(findings), reasons(findings, "pairing")) == ([], ["paired"])


def test_a_tools_span_joins_a_call_that_only_a_later_history_names():
    findings = judge(
        nameless(1, {"kwargs": {"port": "Busan"}}, name="'ferries'"),
        chat(2, [ASK, calls("a", arguments={"port": "Busan"}), answer("a")]),
    )
    assert reasons(findings, "pairing") == ["paired"]


def test_broken_arguments_that_a_tool_ran_with_were_executed():
    findings = judge(
        chat(1, [ASK], calls("a", arguments='{"port": "Bu')), nameless(2, {"args": ['{"port": "Bu'], "kwargs": {}})
    )
    assert (reasons(findings), reasons(findings, "pairing")) == (["invalid_call_executed"], ["paired"])


def test_a_placeholder_is_no_result():
    placeholder = {"role": "tool", "parts": [{"type": "text", "content": "[tool-result: ferries]"}]}
    findings = judge(tool(1, "a"), chat(2, [ASK, placeholder]))
    assert (reasons(findings), reasons(findings, "pairing")) == (["content_not_captured"], ["paired"])


@pytest.mark.parametrize(
    ("kept", "reason"),
    [("a " * 2**16, "single_result_overflow"), ("a " * 2**9, "token_count_unavailable")],
    ids=["long", "short"],
)
def test_what_an_exporter_left_of_a_result_can_block_but_never_pass(kept, reason):
    assert reasons(judge(tool(1, "a", {"gen_ai.tool.call.result": f"{kept}…[truncated]"})), "size") == [reason]


def test_without_content_the_providers_count_shows_a_lone_results_overflow():
    unseen = {"gen_ai.tool.call.result": None}
    before, after = chat(1, more=usage(30)), chat(4, more=usage(90_000))
    assert reasons(judge(before, tool(2, "a", unseen), after), "size") == ["single_result_overflow"]
    assert set(reasons(judge(before, tool(2, "a", unseen), tool(3, "b", unseen), after), "size")) == {
        "token_count_unavailable"
    }


@pytest.mark.parametrize(
    ("scope", "resource", "release"),
    [
        ("agent_framework", {"service.version": "1.2"}, None),
        ("agent_framework", {"service.version": "7"}, "7"),
        ("@mastra/otel-exporter", {"service.version": "7", "telemetry.sdk.name": "@mastra/otel-exporter"}, None),
        ("harbour", {"service.version": "1.2"}, "1.2"),
    ],
)
def test_a_frameworks_own_version_is_no_release(scope, resource, release):
    scopes = [{"scope": {"name": scope, "version": "1.2"}, "spans": [chat(1, [ASK])]}]
    (item,) = items_of({"resourceSpans": [{"resource": {"attributes": pairs(resource)}, "scopeSpans": scopes}]})
    assert read_item(item, "test", 1).role.dimensions.release == release


@pytest.mark.parametrize(("operation", "found"), [("acompletion", ["completed"]), ("aembedding", [])])
def test_a_span_with_messages_and_a_model_is_a_call_whatever_its_operation(operation, found):
    own = {"gen_ai.operation.name": operation, "gen_ai.request.model": "gpt-5"}
    assert reasons(judge(chat(1, [ASK], more=own), tool(2, "a")), "response") == found


@pytest.mark.parametrize("naming", [("planner.run", {}), ("kickoff", {"graph.node.id": "planner"})])
def test_an_agent_may_be_named_by_its_span(naming):
    assert {
        each.agent for each in judge(chat(2, [ASK], inside=1), agent(1, None, 9, naming[1]) | {"name": naming[0]})
    } == {"planner"}
