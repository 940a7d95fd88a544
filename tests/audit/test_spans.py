"""A trace is one story: whose each span is, which spans are one call, and how a run ended."""

import json
import random

import pytest

from tests import builders as b
from tests.readers.otlp.spans import (
    ASK,
    NOW,
    agent,
    answer,
    audit,
    blocks,
    calls,
    chat,
    export,
    failed,
    judge,
    read,
    reasons,
    span,
    tool,
)
from toolwitness.findings.policy import Policy
from toolwitness.ledger.conversation import Conversation

REFUSED = failed("Error code: 400 - `tool_use` ids were found without `tool_result` blocks immediately after: call_1a")
DONE = {"role": "assistant", "parts": [{"type": "text", "content": "At nine."}]}
ANSWERED = [ASK, calls("call_1a"), answer("call_1a")]
COUNTED = {"gen_ai.usage.input_tokens": 70}


def turn(n, call_id, **where):
    history = [ASK, calls(call_id), answer(call_id)]
    return [chat(n, [ASK], calls(call_id), **where), tool(n + 1, call_id, **where), chat(n + 2, history, DONE, **where)]


def step(n, until, **fields):
    return agent(n, None, until, operation="agent_step", **fields)


STORIES = {
    "a sub-agent": [
        agent(1, "planner", 30),
        step(2, 20, inside=1),
        chat(3, [ASK], calls("call_1a"), inside=2),
        tool(4, "call_1a", inside=2),
        agent(5, "researcher", 15, inside=4),
        step(6, 14, inside=5),
        *turn(7, "call_2b", inside=6),
        chat(21, ANSWERED, DONE, inside=1),
    ],
    "a title after a refusal": [
        agent(1, "planner", 5, **REFUSED),
        chat(2, [ASK, calls("call_1a"), ASK], inside=1, **REFUSED),
        agent(6, "titler", 9),
        chat(7, [ASK], DONE, inside=6),
    ],
    "a handoff": [
        agent(1, "planner", 5),
        chat(2, [ASK], calls("call_1a"), inside=1),
        tool(3, "call_1a", inside=1),
        agent(6, "clerk", 9),
        chat(7, ANSWERED, DONE, inside=6),
    ],
    "two instrumentations": [
        chat(1, [ASK], calls("call_1a")),
        chat(2, inside=1, scope="sdk"),
        tool(3, "call_1a"),
        step(4, 6, inside=3),
        tool(5, None, inside=4, scope="mcp"),
        chat(7, None, None, COUNTED),
        chat(8, ANSWERED, DONE, COUNTED, scope="sdk"),
    ],
    "a tool kills the run": [
        agent(1, "planner", 9, **failed("RuntimeError: db down")),
        step(2, 8, inside=1, **failed("RuntimeError: db down")),
        chat(3, [ASK], calls("call_1a"), inside=2),
        tool(4, "call_1a", inside=2, **failed("RuntimeError: db down")),
    ],
    "errors that are caught": [
        agent(1, "planner", 30),
        step(2, 3, inside=1, **failed("TimeoutError")),
        chat(4, [ASK], calls("call_1a"), inside=1),
        tool(5, "call_1a", inside=1, **failed("RuntimeError: db down")),
        agent(6, "researcher", 7, inside=5, **failed("RuntimeError: db down")),
        chat(8, ANSWERED, DONE, inside=1),
    ],
}


def of(findings, check):
    return [finding for finding in findings if finding.check == check]


def test_a_sub_agents_calls_bear_its_name_and_keep_the_ids_that_they_have_without_it():
    findings = judge(*STORIES["a sub-agent"])
    assert {f.subject: f.agent for f in of(findings, "pairing")} == {"call_1a": "planner", "call_2b": "researcher"}
    assert {f.verdict for f in findings} == {"passed"}
    bare = [each for each in STORIES["a sub-agent"] if "endTimeUnixNano" not in each]
    assert {f.id for f in judge(*bare)} == {f.id for f in findings}


def test_another_agents_success_does_not_resolve_a_block_and_the_refusal_explains_the_failed_run():
    findings = judge(*STORIES["a title after a refusal"])
    assert blocks(findings) == {("missing_result", "call_1a"), "refused_pairing"}
    assert not b.only(findings, "pairing").resolved


def test_two_agents_that_use_one_call_id_have_a_finding_each():
    spans = [agent(1, "planner", 5), *turn(2, "0", inside=1), agent(6, "clerk", 10), *turn(7, "0", inside=6)]
    assert len({f.id for f in of(judge(*spans), "pairing")}) == 2


def test_an_agent_that_carries_on_a_history_shares_its_calls():
    assert reasons(judge(*STORIES["a handoff"]), "pairing") == ["paired"]


def test_spans_of_one_call_are_one_call_whether_nested_or_side_by_side():
    findings = judge(*STORIES["two instrumentations"])
    assert [reasons(findings, check) for check in ("pairing", "response", "history")] == [
        ["paired"],
        ["completed"] * 2,
        ["replayable"],
    ]


def test_equal_calls_that_one_instrumentation_reports_stay_apart():
    assert len(of(judge(chat(1, [ASK], DONE, COUNTED), chat(2, [ASK], DONE, COUNTED)), "response")) == 2


@pytest.mark.parametrize("lead", [-0.5, 0.5])
def test_a_call_that_the_recorder_and_a_span_both_report_is_one_call(lead):
    named = {"gen_ai.conversation.id": "trip"}
    spans = [chat(10**6, [ASK], calls("a", arguments={"port": "Busan"}), named), tool(2 * 10**6, "a", named)]
    steps = [b.request(b.QUESTION, **b.replied(b.tool_use("a"))), b.call("a"), b.result("a")]
    times = [NOW / 1e6 + lead + at for at in (1, 2, 2.1)]
    events = [event | {"time": time} for event, time in zip(b.events_of(steps), times, strict=True)]
    findings = audit([*read(*map(export, spans)), *b.records_of(events)])
    assert (reasons(findings, "pairing"), reasons(findings, "response")) == (["paired"], ["completed"])


def test_a_tool_span_with_an_id_of_the_frameworks_own_joins_the_models_call():
    findings = judge(chat(1, [ASK], calls("ferries_0")), tool(2, "adk-7"))
    assert [(f.subject, f.reason) for f in of(findings, "pairing")] == [("ferries_0", "paired")]


def test_a_run_that_dies_is_blocked_once_with_the_tools_failure_as_its_cause():
    found = {f.reason: f for f in of(judge(*STORIES["a tool kills the run"]), "execution")}
    assert found.keys() == {"run_failed", "failure_reported"}
    run = found["run_failed"]
    assert (run.caused_by, run.tool, run.agent) == (found["failure_reported"].id, "ferries", "planner")


def test_an_error_that_a_step_or_a_tool_catches_fails_no_run():
    assert reasons(judge(*STORIES["errors that are caught"]), "execution") == ["failure_reported"]


@pytest.mark.parametrize("error", ["CancelledError()", "asyncio.exceptions.CancelledError", "GraphInterrupt(())"])
def test_a_cancellation_or_a_pause_is_no_failure(error):
    assert not of(judge(agent(1, "planner", 9, **failed(error)), tool(2, "a", inside=1, **failed(error))), "execution")


def test_a_tools_own_words_about_cancelling_are_a_failure():
    assert reasons(judge(tool(1, "a", **failed("The sailing was cancelled"))), "execution") == ["failure_reported"]


def test_a_framework_that_refuses_a_history_blocks_the_calls_that_it_names():
    findings = judge(agent(1, "planner", 2, **failed("Tool results are missing for tool calls call_1a, call_2b.")))
    assert blocks(findings) == {("missing_result", "call_1a"), ("missing_result", "call_2b")}


def test_a_call_awaits_approval_until_it_is_run_or_denied():
    waits = {"final_result": json.dumps({"approvals": [{"tool_call_id": "call_1a"}]})}
    paused = [agent(1, "planner", 3, waits), chat(2, [ASK], calls("call_1a"), inside=1)]
    assert reasons(judge(*paused), "pairing") == ["awaiting_approval"]
    assert reasons(judge(*paused, tool(4, "call_1a")), "pairing") == ["paired"]
    denial = answer("call_1a")
    denial["parts"][0]["response"] = "The tool call was denied."
    denied = judge(*paused, chat(4, [ASK, calls("call_1a"), denial], DONE))
    assert (reasons(denied, "execution"), b.only(denied, "pairing").evidence["answer"]) == (["call_denied"], "denied")


def test_structured_output_needs_no_result():
    parameters = {"model_request_parameters": json.dumps({"output_tools": [{"name": "ferries"}]})}
    assert reasons(judge(chat(1, [ASK], calls("a"), parameters)), "pairing") == ["answered_by_framework"]


def test_an_outline_keeps_no_content_and_reads_the_same_from_the_store():
    state = {"openinference.span.kind": "CHAIN", "input.value": "secret " * 999, "metadata": '{"lc_agent_name": "a"}'}
    [first] = read(export(span(1, state)))
    [again] = read(json.loads(first.original))
    assert b"secret" not in first.original
    assert (again.original, again.role, again.role.agent) == (first.original, first.role, "a")


@pytest.mark.parametrize("seed", range(15))
@pytest.mark.parametrize("story", STORIES)
def test_after_each_span_the_findings_are_those_of_the_spans_so_far(story, seed):
    spans = random.Random(seed).sample(STORIES[story], len(STORIES[story]))
    conversation, standing = Conversation(spans[0]["traceId"], Policy(), None), {}
    for n, each in enumerate(spans, 1):
        conversation.add(*read(export(each)))
        afresh, findings = conversation.judge(2**62)
        standing = ({} if afresh else standing) | dict(findings)
        due = audit([record for each in spans[:n] for record in read(export(each))])
        assert {name: each for name, each in standing.items() if each} == {each.id: each for each in due}
