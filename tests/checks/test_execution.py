import pytest

from tests import builders as b


def rounds(count, content=lambda n: "None yet."):
    return [message for n in range(count) for message in (b.asks(f"c{n}"), b.tells(f"c{n}", content=content(n)))]


def loops(*steps, **policy):
    found = b.judge(*steps, **policy)
    return [(each.subject, each.evidence["rounds"]) for each in found if each.reason == "repeated_call"]


@pytest.mark.parametrize("window", [4, 100])
def test_a_loop_is_one_finding_however_many_requests_show_it(window):
    history = rounds(12)
    assert loops(*(b.request(b.QUESTION, *history[:end][-window:]) for end in range(2, 25, 2))) == [("c0", 12)]


def test_four_rounds_a_new_result_a_users_word_or_a_polling_tool_is_no_loop():
    assert loops(b.request(b.QUESTION, *rounds(5))) == [("c0", 5)]
    assert loops(b.request(b.QUESTION, *rounds(4))) == []
    assert loops(b.request(b.QUESTION, *rounds(9, str))) == []
    assert loops(b.request(b.QUESTION, *rounds(8)[:8], b.NUDGE, *rounds(8)[8:])) == []
    assert loops(b.request(b.QUESTION, *rounds(9)), polling_tools=("ferries",)) == []


def test_tool_events_show_a_loop_by_their_rounds():
    steps = [step(f"c{n}", round=n) for n in range(6) for step in (b.call, b.result)]
    assert loops(*steps) == [("c0", 6)]
    assert loops(*steps[:6], {"type": "model.call", "round": "answer", "status": 200}, *steps[6:]) == []


def test_a_tools_error_is_a_pass_that_can_be_counted_wherever_it_shows():
    in_history = b.tells("b")
    in_history["content"][0]["is_error"] = True
    steps = [b.call("a"), b.result("a", is_error=True), b.request(b.QUESTION, b.asks("b"), in_history)]
    findings = b.judge(*steps, b.call("c"), b.result("c"))
    assert b.reasons(findings, "execution") == dict.fromkeys("ab", "failure_reported")


def test_a_reported_failure_of_the_run_is_blocked_unless_a_refusal_explains_it():
    died = {"type": "run.failure", "error": "RuntimeError: db down"}
    findings = b.judge(b.call(), b.result(is_error=True), died | {"call_id": "a"})
    assert [f.evidence["call"] for f in findings if f.reason == "run_failed"] == ["a"]
    assert not b.reasons(b.judge(b.request(b.QUESTION, **b.OVERFLOW), died), "execution")


def test_a_call_that_waits_is_not_left_behind_and_is_one_call_when_it_is_resumed():
    waiting = [b.call(round=1), b.result(round=1, approval="pending"), b.call("b", round=2), b.result("b", round=2)]
    assert b.reasons(b.judge(*waiting), "pairing") == {"a": "awaiting_approval", "b": "paired"}
    resumed = b.judge(*waiting, b.call(round=1), b.result(round=1))
    assert b.reasons(resumed, "pairing") == dict.fromkeys("ab", "paired")
    assert b.reasons(b.judge(*waiting, b.result(round=1, approval="denied")), "execution") == {"a": "call_denied"}
