"""What single frameworks write in ways of their own. tests/frameworks runs the real ones."""

import json

import pytest

from tests import builders as b
from tests.cli.invoke import run
from tests.readers.otlp.spans import ASK, answer, calls, chat, export, failed, judge, pairs, reasons, span, tool

HIDDEN = {"gen_ai.tool.call.arguments": None, "gen_ai.tool.call.result": None}
ANTHROPIC = {"scope": "com.anthropic.sdk.python"}


def test_strands_has_all_the_results_of_a_round_in_one_message():
    uses = [{"toolUse": {"toolUseId": each, "name": "ferries", "input": {}}} for each in "ab"]
    results = [{"toolResult": {"toolUseId": each, "content": [{"text": "At nine."}]}} for each in "ab"]
    events = [
        {"name": f"gen_ai.{role}.message", "attributes": pairs({"content": json.dumps(content)})}
        for role, content in (("user", [{"text": "When?"}]), ("assistant", uses), ("tool", results))
    ]
    assert reasons(judge(chat(1, events=events)), "pairing") == ["paired"] * 2


def test_the_vercel_ai_sdk_6_has_names_of_its_own():
    common = {"ai.telemetry.metadata.sessionId": "trip", "ai.telemetry.functionId": "planner"}
    asked = [{"toolCallId": each, "toolName": "ferries", "input": "{}"} for each in "ab"]
    model = {"ai.operationId": "ai.streamText.doStream", "ai.response.toolCalls": json.dumps(asked)}
    model["ai.prompt.messages"] = json.dumps([{"role": "user", "content": [{"type": "text", "text": "When?"}]}])
    ran = {"ai.operationId": "ai.toolCall", "ai.toolCall.name": "ferries", "ai.toolCall.id": "a"}
    ran |= {"ai.toolCall.args": "{}", "ai.toolCall.result": '"Nine"'}
    findings = judge(span(1, common | model, scope="ai"), span(2, common | ran, scope="ai"))
    assert b.reasons(findings, "pairing") == {"a": "paired", "b": "result_not_seen"}
    assert {(f.conversation, f.agent) for f in findings} == {("trip", "planner")}
    assert b.only(findings, "size").evidence["bytes"] == 4


def test_a_history_that_anthropics_sdk_truncated_is_not_passed():
    finding = b.only(judge(chat(1, [ASK], None, {"anthropic.content.truncated": True}, **ANTHROPIC)), "history")
    assert (finding.reason, "MAX_CONTENT_BYTES" in finding.action) == ("content_not_captured", True)


def test_a_continuation_of_an_anthropic_thread_has_no_orphan():
    provider = {"gen_ai.provider.name": "anthropic"}
    findings = judge(chat(1, [ASK], calls("a"), provider), chat(2, [answer("a")], None, provider))
    assert reasons(findings, "pairing") == ["paired"]


@pytest.mark.parametrize(
    ("scope", "named"),
    [
        ("ai", "recordInputs"),
        ("pydantic-ai", "include_content"),
        ("com.anthropic.sdk.python", "ANTHROPIC_OPEN_TELEMETRY_TRACES_CONTENT_MODE"),
        ("opentelemetry.instrumentation.openai.v1", "TRACELOOP_TRACE_CONTENT"),
        ("opentelemetry.instrumentation.openai_v2", "CAPTURE_MESSAGE_CONTENT"),
        ("agent_framework", "enable_sensitive_data"),
        ("aiohttp", "whether its instrumentation has a setting"),
    ],
)
def test_advice_names_only_the_setting_of_the_instrumentation_that_sent_the_span(scope, named):
    [action] = {f.action for f in judge(chat(1, scope=scope), tool(2, "a", HIDDEN, scope=scope)) if f.action}
    assert named in action
    assert "OPENINFERENCE" not in action


def test_advice_names_no_setting_that_is_evidently_on():
    findings = judge(chat(1, [ASK], scope="pydantic-ai"), chat(2, scope="pydantic-ai", **failed("503 Overloaded")))
    assert "include_content" not in b.only(findings, "history").action


def test_telemetry_that_is_missing_for_one_cause_is_explained_once(tmp_path):
    spans = [chat(1), *(tool(n, f"call_{n}", HIDDEN) for n in range(2, 8))]
    (tmp_path / "spans.json").write_text(json.dumps(export(*spans)))
    printed = run("check", tmp_path / "spans.json", exits=3).stdout
    assert (printed.count("What to do"), "12 more with the same cause" in printed) == (1, True)


def test_a_span_that_is_no_part_of_a_run_still_names_the_conversation_of_its_trace(tmp_path):
    spans = [tool(2, "a", inside=1), span(1, {"session.id": "trip", "url.full": "http://harbour.example/?key=1"})]
    (tmp_path / "spans.json").write_text(json.dumps(export(*spans)))
    found = map(json.loads, run("check", tmp_path / "spans.json", "--json").stdout.splitlines())
    assert {finding["conversation"] for finding in found} == {"trip"}
