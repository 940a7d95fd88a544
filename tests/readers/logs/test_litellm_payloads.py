import json

import pytest

from tests.readers.logs.writing import findings, payload, read, trouble

CUT = "... (litellm_truncated skipped 90000 chars) ..."


def history(arguments="{}", result="ok"):
    call = {"id": "c1", "type": "function", "function": {"name": "search", "arguments": arguments}}
    return [
        {"role": "user", "content": "Find it"},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c1", "content": result},
    ]


def failure(code, message, **more):
    error = {"error_code": code, "error_class": "APIError", "error_message": message}
    return payload(status="failure", response={}, error_information=error, **more)


def test_a_batch_is_filed_by_session_or_else_trace():
    records = read(json.dumps([payload(session_id="s9"), payload()]).encode())
    assert [(each.conversation, each.events[0].gateway) for each in records] == [("s9", "litellm"), ("t1", "litellm")]


def test_sound_calls_pass():
    assert trouble([payload(messages=history()), payload(call_type="aembedding", messages=["a"], response={})]) == []


def test_a_retry_under_the_same_id_is_no_conflict():
    assert trouble([failure("429", "Slow down"), payload()]) == ["provider_unavailable"]


def test_a_refusal_is_classified_and_has_its_cause():
    said = "An assistant message with 'tool_calls' must be followed by tool messages responding to each 'tool_call_id'."
    found = {each.reason: each for each in findings([failure("400", said, messages=history()[:2])])}
    assert found["refused_pairing"].caused_by == found["missing_result"].id


@pytest.mark.parametrize(
    "messages",
    [
        [{"role": "user", "content": "redacted-by-litellm"}],
        '[{"role": "user", "con... truncated by litellm',
        history(arguments=f'{{"q": "a{CUT}'),
        history(result=f"a{CUT}z"),
    ],
    ids=["redacted", "cut whole", "cut arguments", "cut result"],
)
def test_damage_by_logging_is_unobservable(messages):
    found = findings([payload(messages=messages, response="data: {... truncated by litellm")])
    assert {each.verdict for each in found} == {"passed", "unobservable"}


def test_a_result_that_logging_cut_does_not_pass_for_small():
    assert "within_cap" not in {each.reason for each in findings([payload(messages=history(result=f"a{CUT}z"))])}


@pytest.mark.parametrize(
    "said",
    ["Incorrect API key provided: hunter2-x", "Received API Key = sk-hunter2", "at https://llm.test/v1?key=hunter2"],
)
def test_no_finding_quotes_a_key(said):
    found = findings([failure("401", said)])
    assert "[removed]" in repr(found)
    assert "hunter2" not in repr(found)
