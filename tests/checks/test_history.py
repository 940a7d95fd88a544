from tests.builders import QUESTION, asks, judge, only, request, snapshot, tells, tool_use

PIECE = {"type": "input_json_delta", "partial_json": "{"}
SPOILT = {"role": "assistant", "content": [tool_use(), PIECE]}
BLIND = {"type": "model.call", "status": 200}


def test_clean_histories_are_one_pass():
    assert only(judge(request(QUESTION), snapshot(QUESTION, asks("a"), tells("a"))), "history").reason == "replayable"


def test_an_artifact_is_one_finding_wherever_it_moves_and_is_resolved_once_stripped():
    steps = [snapshot(QUESTION, SPOILT, tells("a")), request(QUESTION, QUESTION, SPOILT, tells("a"))]
    finding = only(judge(*steps), "history")
    assert (finding.reason, finding.events, finding.resolved) == ("streaming_artifact", ("e0", "e1"), False)
    assert finding.evidence["path"] == "messages[1].content[1]"
    assert only(judge(*steps, request(QUESTION, asks("a"), tells("a"))), "history").resolved


def test_one_unrecorded_request_takes_the_pass_away():
    assert only(judge(request(QUESTION), BLIND, BLIND), "history").reason == "content_not_captured"


def test_a_request_that_is_no_chat_has_no_history_to_miss():
    body = {"model": "text-embedding-3-small", "input": ["ferry"]}
    embedding = {"type": "model.call", "url": "https://api.openai.com/v1/embeddings", "request": body, "status": 200}
    assert [finding.reason for finding in judge(embedding)] == ["completed"]
