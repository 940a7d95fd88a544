"""What a record leaves out, or cannot say, is never a block."""

import pytest

from tests import builders as b
from tests.builders import NUDGE, QUESTION, asks, call, judge, only, reasons, request, result, snapshot, tells
from toolwitness.findings.policy import Policy
from toolwitness.ledger.conversation import Conversation


def blocks(findings):
    return [finding.reason for finding in findings if finding.verdict == "blocked"]


@pytest.mark.parametrize("record", [snapshot, request])
@pytest.mark.parametrize("second_id", ["a", "b"])
@pytest.mark.parametrize("lost", [{1}, {2}, {3}, {4}, {2, 3}, {1, 3}, {1, 4}])
def test_a_sound_history_with_messages_missing_has_no_block(record, second_id, lost):
    whole = [QUESTION, asks("a"), tells("a"), asks(second_id), tells(second_id), NUDGE]
    findings = judge(record(*(message for n, message in enumerate(whole) if n not in lost), partial=True))
    assert blocks(findings) == []
    assert only(findings, "history").reason == "content_not_captured"
    if len(lost) == 1:
        assert "history_not_visible" in reasons(findings, "pairing").values()


def test_a_fault_within_one_message_of_a_partial_history_is_still_blocked():
    assert blocks(judge(snapshot(QUESTION, asks("a", "a"), partial=True))) == ["duplicate_call_id"]


def test_a_reported_call_may_be_answered_in_the_missing_part_of_a_later_request():
    findings = judge(call(round=1), request(QUESTION, round=2, partial=True))
    assert only(findings, "pairing").reason == "history_not_visible"


@pytest.mark.parametrize("arguments", ['{"port": "Bu... (litellm_truncated 90 chars)', '"__REDACTED__"'])
def test_arguments_that_a_logger_damaged_are_unobservable_until_seen_whole(arguments):
    logged = call(arguments=arguments)
    assert only(judge(logged, result()), "arguments").reason == "arguments_not_captured"
    assert only(judge(logged, snapshot(QUESTION, asks("a"))), "arguments").reason == "valid_arguments"


def test_an_object_with_a_redacted_value_is_valid():
    assert only(judge(call(arguments='{"key": "__REDACTED__"}')), "arguments").reason == "valid_arguments"


@pytest.mark.parametrize("place", [0, 2])
def test_a_free_text_call_is_valid_as_an_event_too(place):
    item = {"type": "custom_tool_call", "call_id": "a", "name": "ferries", "input": "to Busan"}
    steps = [call(arguments="to Busan"), result()]
    exchange = {"request": {"model": "gpt-5", "input": [QUESTION]}, "status": 200, "response": {"output": [item]}}
    steps.insert(place, {"type": "model.call", **exchange})
    assert reasons(judge(*steps), "arguments") == {"a": "valid_arguments"}


def test_results_of_a_reused_id_that_overtake_each_other_go_to_their_own_rounds():
    early = result(round=2, content=b.TIMETABLE, tokens=60_000)
    findings = judge(call(round=1), early, result(round=1), call(round=2))
    assert reasons(findings, "pairing") == {"a": "paired", "a#2": "paired"}
    assert reasons(findings, "size") == {"a": "within_cap", "a#2": "single_result_overflow"}


def test_an_early_result_is_weighed_with_the_call_that_takes_it_over():
    exchange = request(QUESTION, round=2, **b.replied(b.tool_use("a")))
    steps = [call(round=1), result(round=2, tokens=60_000), exchange, call(round=2)]
    conversation, latest = Conversation("trip", Policy(), None), {}
    for record in b.records_of(b.events_of(steps)):
        conversation.add(record)
        latest.update(conversation.judge(2**62)[1])
    assert reasons(filter(None, latest.values()), "size") == {"a#2": "single_result_overflow"}
