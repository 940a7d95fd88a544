import json
import random
import time
from collections import defaultdict
from io import BytesIO

import pytest

from tests import builders as b
from tests.gateway.serving import gateway
from tests.gateway.upstream import MESSAGES, asking
from tests.providers import Call, Failure, Provider, Reply
from tests.readers.otlp import spans
from toolwitness.audit.offline import judge_all
from toolwitness.findings.policy import Policy
from toolwitness.readers.documents import read_stream

SESSION = "344fa4b7-0595-4efa-b718-63b682cc737b"
TRACE = "4bf92f3577b34da6a3ce929d0e0e4736"


@pytest.mark.parametrize(
    ("headers", "fields", "conversation"),
    [
        ({"x_toolwitness_conversation": "%EB%B6%80%EC%82%B0", "session_id": "other"}, {}, "부산"),
        ({"x_claude_code_session_id": SESSION}, {}, SESSION),
        ({}, {"metadata": {"user_id": f"user_1_account__session_{SESSION}"}}, SESSION),
        ({"session_id": SESSION}, {}, SESSION),
        ({}, {"conversation": {"id": "conv_1"}}, "conv_1"),
        ({"traceparent": f"00-{TRACE}-00f067aa0ba902b7-01"}, {}, TRACE),
        ({"traceparent": f"00-{TRACE}-00f067aa0ba902b7-01", "baggage": "a=1, session.id=s1"}, {}, "s1"),
    ],
)
def test_a_call_is_filed_where_it_says(headers, fields, conversation):
    with Provider("On time.") as provider, gateway(provider.url) as served:
        served.send(MESSAGES, asking() | fields, **headers)
    assert served.events()[0]["conversation"] == conversation


@pytest.mark.parametrize("seed", range(4))
def test_users_who_open_alike_stay_apart_and_whole_in_any_order_and_with_any_window(seed):
    rng = random.Random(seed)

    def reply(_):
        return Reply(calls=[Call(f"toolu_{rng.randbytes(8).hex()}", "ferries", {"port": "Busan"})])

    histories = [[b.QUESTION] for _ in range(6)]
    with Provider(*[reply] * 40) as provider, gateway(provider.url) as served:
        for user in rng.choices(range(6), k=40):
            history = histories[user]
            window = history[:1] + history[1:][-2 * rng.choice([1, 2, 99]) :]
            answer = served.send(MESSAGES, asking(*window) | {"system": "Be brief."}, x_toolwitness_agent=str(user))
            [call] = json.loads(answer.body)["content"]
            history += [b.asks(call["id"]), b.tells(call["id"], content=f"See {call['id']}.")]
    filed = {(event["agent"], event["conversation"]) for event in served.events()}
    assert len(filed) == len({user for user, _ in filed}) == len({conversation for _, conversation in filed})
    assert served.reasons("blocked") == []


def test_chats_with_the_same_words_throughout_are_still_two():
    said = {"role": "assistant", "content": "On time."}
    with Provider(*["On time."] * 6) as provider, gateway(provider.url) as served:
        for turns in (0, 0, 1, 1, 2, 2):
            served.send(MESSAGES, asking(b.QUESTION, *[said, b.NUDGE] * turns))
    lengths = defaultdict(list)
    for event in served.events():
        lengths[event["conversation"]].append(len(event["request"]["messages"]))
    assert list(lengths.values()) == [[1, 3, 5]] * 2


def test_a_retry_and_a_response_that_is_carried_on_stay_in_their_conversation():
    request = {"model": "gpt-4.1", "input": [b.QUESTION]}
    with Provider(Failure(503), "On time.", "Still.") as provider, gateway(provider.url) as served:
        served.send("/openai/v1/responses", request)
        reply = json.loads(served.send("/openai/v1/responses", request, x_stainless_retry_count="1").body)
        served.send("/openai/v1/responses", request | {"previous_response_id": reply["id"]})
    failed, retry, later = served.events()
    assert failed["conversation"] == retry["conversation"] == later["conversation"]
    assert retry["retry_of"] == failed["id"]


@pytest.mark.parametrize(("status", "conversations"), [(529, 2), (400, 4)])
def test_a_first_request_is_tried_again_only_after_a_failure_that_can_pass(status, conversations):
    with Provider(Failure(status), Failure(status), "One.", "Two.") as provider, gateway(provider.url) as served:
        for _ in range(4):
            served.send(MESSAGES, asking())
    assert len({event["conversation"] for event in served.events()}) == conversations


def test_a_call_that_a_span_also_reports_counts_once():
    span = spans.chat(1, [spans.ASK], spans.calls("toolu_0123456789ab"))
    with Provider(Reply(calls=[Call("toolu_0123456789ab", "ferries")])) as provider, gateway(provider.url) as served:
        span["startTimeUnixNano"] = str(time.time_ns())
        served.send(MESSAGES, asking(), traceparent=f"00-{span['traceId']}-{span['spanId']}-01")
        span["endTimeUnixNano"] = str(time.time_ns())
    both = BytesIO(b"\n".join([*served.lines, json.dumps(spans.export(span)).encode()]))
    checks = [finding.check for finding in judge_all(read_stream(both, "both", now=0, refuse=pytest.fail), Policy())]
    assert (checks.count("response"), checks.count("pairing")) == (1, 1)
