import pytest

from tests import builders as b
from tests.builders import QUESTION, TIMETABLE, asks, judge, only, parallel, request, tells

CARRYING = [QUESTION, asks("a"), tells("a", content=TIMETABLE)]


def test_a_call_with_no_answer_recorded_has_no_response_finding():
    assert b.reasons(judge(request(QUESTION)), "response") == {}


@pytest.mark.parametrize(
    ("answer", "reason", "enforced"),
    [
        ({"status": 200}, "completed", None),
        (b.OVERFLOW, "context_overflow", True),
        (b.refused("Overloaded", 529), "provider_unavailable", None),
        ({"status": 200, "error": "timed out", "chunks": 3}, "stream_interrupted", None),
    ],
)
def test_the_answer_is_judged(answer, reason, enforced):
    finding = only(judge(request(QUESTION, **answer)), "response")
    assert (finding.reason, finding.enforced, finding.provider) == (reason, enforced, "anthropic")


def test_a_refusal_is_caused_by_the_earliest_block_of_its_kind():
    first = request(QUESTION, asks("b"), b.NUDGE)
    findings = judge(first, request(QUESTION, asks("a"), b.NUDGE, asks("b"), b.NUDGE, **b.UNPAIRED))
    [earliest] = [finding for finding in findings if (finding.check, finding.subject) == ("pairing", "b")]
    assert only(findings, "response").caused_by == earliest.id


def test_an_overflow_is_caused_by_the_oversize_result_even_if_that_is_reported_later():
    findings = judge(request(*CARRYING, **b.OVERFLOW), b.result(content=TIMETABLE, tokens=300_000))
    assert only(findings, "response").caused_by == only(findings, "size").id


def test_fewer_input_tokens_than_one_result_has_shows_dropped_input():
    answer = b.replied(input_tokens=20_000)
    assert only(judge(*parallel(40_000), request(*CARRYING, **answer)), "response").reason == "input_truncated"
    shortened = [QUESTION, asks("a"), tells("a", content="shortened")]
    assert only(judge(*parallel(40_000), request(*shortened, **answer)), "response").reason == "completed"


def test_a_provider_that_may_drop_input_cannot_be_passed():
    body = {"model": "gpt-5", "input": "Hi", "truncation": "auto"}
    assert only(judge({"type": "model.call", "request": body, "status": 200}), "response").reason == "auto_truncation"
