import pytest

from tests import builders as b
from tests.builders import NUDGE, OVERFLOW, QUESTION, judge, only, request

CUT = request(QUESTION, status=200, error="timed out", chunks=4)
DENIED = request(QUESTION, gateway="litellm", **b.refused("key not allowed to access model", 403))


@pytest.mark.parametrize(
    ("failed", "retry", "reason"),
    [
        (CUT, request(QUESTION, partial_output="discarded"), "restarted_whole"),
        (CUT, request(QUESTION, partial_output="kept"), "partial_stream_spliced"),
        (CUT, request(QUESTION), "partial_output_unknown"),
        (request(QUESTION, status=503), request(QUESTION), "restarted_whole"),
        (request(QUESTION, **OVERFLOW), request(QUESTION), "refusal_retried"),
        (request(QUESTION, **OVERFLOW), request(NUDGE), "restarted_whole"),
        (request(QUESTION, **OVERFLOW), request(QUESTION, model="claude-long"), "restarted_whole"),
        (DENIED, request(QUESTION), "gateway_bypassed"),
        (DENIED, request(QUESTION, gateway="litellm"), "restarted_whole"),
        (b.call(), request(QUESTION), "retried_call_not_seen"),
    ],
)
def test_a_retry_is_judged_against_the_call_that_failed(failed, retry, reason):
    assert only(judge(failed, retry | {"retry_of": "e0"}), "recovery").reason == reason


def test_the_failed_call_may_be_in_another_thread_and_bear_a_later_time():
    findings = judge(request(QUESTION, retry_of="e1", thread="fallback"), DENIED)
    assert only(findings, "recovery").reason == "gateway_bypassed"


def test_a_400_leads_back_to_the_403():
    spoilt = [QUESTION, {"role": "assistant", "content": [b.tool_use(), {"type": "input_json_delta"}]}, b.tells("a")]
    refusal = b.refused("Input tag 'input_json_delta' does not match any of the expected tags")
    findings = judge(DENIED, request(QUESTION, retry_of="e0"), b.snapshot(*spoilt), request(*spoilt, **refusal))
    by_id, chain = {finding.id: finding for finding in findings}, [findings[-1]]
    while chain[-1].caused_by:
        chain.append(by_id[chain[-1].caused_by])
    due = ["refused_content", "streaming_artifact", "gateway_bypassed", "model_not_allowed"]
    assert [finding.reason for finding in chain] == due
