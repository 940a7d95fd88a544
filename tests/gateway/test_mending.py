import json

from tests import builders as b
from tests.gateway.serving import gateway
from tests.gateway.upstream import MESSAGES, asking
from tests.providers import Failure, Provider
from toolwitness.findings.policy import Policy

STUCK = [b.QUESTION, b.asks("toolu_0123456789ab"), b.NUDGE]
LOST = ["missing_result", "refused_pairing"]


def go_on(served, history, turns):
    history, statuses = list(history), []
    for turn in range(turns):
        statuses.append((answer := served.send(MESSAGES, asking(*history))).status)
        if answer.status == 200:
            history.append({"role": "assistant", "content": json.loads(answer.body)["content"]})
        history.append({"role": "user", "content": f"And at {turn}?"})
    return statuses


def test_a_stuck_conversation_is_refused_once_and_then_mended_to_the_same_bytes():
    with Provider("One.", "Two.", "Three.") as provider, gateway(provider.url, mend=True) as served:
        assert go_on(served, STUCK, 3) == [200] * 3
    assert [request.status for request in provider.requests] == [400, 200, 200, 200]
    first, second, third = (request.body["messages"] for request in provider.requests[1:])
    assert (third[: len(second)], second[: len(first)]) == (second, first)
    assert served.events()[0]["request"] == asking(*STUCK)
    assert (served.reasons("blocked"), served.reasons("unobservable")) == (LOST, [])
    assert all("The gateway mended this" in finding.message for finding in served.findings("blocked"))
    assert served.reasons("passed").count("original_preserved") == 1


def test_without_the_flag_nothing_is_changed_and_the_finding_says_that_it_would_help():
    with Provider("One.") as provider, gateway(provider.url) as served:
        assert go_on(served, STUCK, 2) == [400, 400]
    assert provider.requests[0].body == asking(*STUCK)
    assert {finding.reason for finding in served.findings("blocked") if "--mend" in finding.action} == set(LOST)
    assert len({event["conversation"] for event in served.events()}) == 1


def test_a_fault_that_the_provider_takes_is_left_alone():
    history = [b.QUESTION, b.asks("a"), b.tells("a"), b.asks("a"), b.tells("a")]
    with Provider("One.") as provider, gateway(provider.url, mend=True) as served:
        served.send(MESSAGES, asking(*history))
    assert [request.body for request in provider.requests] == [asking(*history)]


def test_what_cannot_be_mended_gets_the_providers_own_answer():
    with Provider(Failure(400, "temperature: too hot")) as provider, gateway(provider.url, mend=True) as served:
        answer = served.send(MESSAGES, asking())
    assert (answer.status, len(provider.requests)) == (400, 1)
    assert b"too hot" in answer.body


def test_a_mended_copy_that_is_refused_too_is_not_sent_again_or_called_mended():
    with Provider(Failure(400, "Still no."), "One.") as provider, gateway(provider.url, mend=True) as served:
        assert b"Still no." in served.send(MESSAGES, asking(*STUCK)).body
    assert len(provider.requests) == 2
    assert not any("mended this" in finding.message for finding in served.findings("blocked"))


def test_after_an_overflow_a_result_over_the_cap_is_fitted_with_its_notice():
    history = [b.QUESTION, b.asks("toolu_0123456789ab"), b.tells("toolu_0123456789ab", content=b.TIMETABLE)]
    with (
        Provider("One.", "Two.", max_prompt_tokens=5000) as provider,
        gateway(provider.url, mend=True, policy=Policy(cap=2000)) as served,
    ):
        assert go_on(served, history, 2) == [200, 200]
    _, first, second = (request.body["messages"] for request in provider.requests)
    assert second[:3] == first
    [result] = first[2]["content"]
    assert len(result["content"]) < len(b.TIMETABLE) / 5
    assert "single_result_overflow" in result["content"]
    assert "context_overflow" in served.reasons("blocked")
    assert served.reasons("unobservable") == []
    assert served.events()[0]["request"]["messages"] == history


def test_a_history_with_two_faults_goes_on_at_the_next_try():
    history = [*STUCK, b.asks("b"), b.tells("b", content=b.TIMETABLE)]
    with (
        Provider(Failure(400, "prompt is too long: 30000 tokens > 5000 maximum"), "One.", "Two.") as provider,
        gateway(provider.url, mend=True, policy=Policy(cap=2000)) as served,
    ):
        assert go_on(served, history, 3) == [400, 200, 200]
    assert len(provider.requests) == 4
    assert len({event["conversation"] for event in served.events()}) == 1


def test_a_result_that_comes_after_an_overflow_goes_whole_while_the_provider_takes_it():
    history = [b.QUESTION, b.asks("a"), b.tells("a", content=b.TIMETABLE)]
    with (
        Provider("One.", "Two.", max_prompt_tokens=5000) as provider,
        gateway(provider.url, mend=True, policy=Policy(cap=2000)) as served,
    ):
        for messages in history, [*history, b.asks("b"), later := b.tells("b", content=b.TIMETABLE[:9000])]:
            assert served.send(MESSAGES, asking(*messages), x_toolwitness_conversation="trip").status == 200
    _, first, second = (request.body["messages"] for request in provider.requests)
    assert (second[:3], second[-1]) == (first, later)


def test_a_moved_result_leaves_its_conversation_whole():
    history = [*STUCK, {"role": "assistant", "content": "Soon."}, b.tells("toolu_0123456789ab")]
    with Provider(*["Yes."] * 4) as provider, gateway(provider.url, mend=True) as served:
        assert go_on(served, history, 4) == [200] * 4
    assert (len(provider.refusals), len({event["conversation"] for event in served.events()})) == (1, 1)


def test_mending_rounds_no_number():
    call = b.asks("a")
    call["content"][0]["input"] = {"n": 2**64 + 1}
    with Provider("One.") as provider, gateway(provider.url, mend=True) as served:
        assert served.send(MESSAGES, asking(b.QUESTION, call, b.NUDGE)).status == 200
    assert provider.requests[1].body["messages"][1] == call
