import json
from random import Random

import pytest

from tests import builders as b
from tests.masking.samples import github_token, masker
from tests.masking.test_credentials import read
from tests.readers.otlp import spans as s
from toolwitness.audit.offline import judge_all
from toolwitness.findings.policy import Policy
from toolwitness.ledger import exposures
from toolwitness.masking.masker import Masker

KEY, OTHER = github_token(1), github_token(2)
ASK = {"role": "user", "content": "When is the ferry?"}
LEAK = [ASK, b.asks("a"), b.tells("a", content=f"TOKEN={KEY}")]


def exposed(findings):
    return [each for each in findings if each.check == "credentials"]


def sent(body, **fields):
    return {"type": "model.call", "request": {"model": "m", "messages": [ASK]} | body, **fields}


def test_a_credential_is_blocked_once_with_the_tool_that_leaked_it():
    later = [*LEAK, b.asks("b", port=KEY), b.tells("b", content=f"{KEY} {OTHER}")]
    first, second = exposed(b.judge(b.request(ASK), b.request(*LEAK), b.request(*later, status=200), b.request(ASK)))
    assert (first.verdict, first.reason, first.tool, first.events) == (
        "blocked",
        "credential_exposed",
        "ferries",
        ("e1",),
    )
    assert first.evidence == {"found_in": "a tool's result", "path": "messages[2].content[0]", "call_id": "a"}
    assert first.message == "A GitHub token was sent to the model, in the result of ferries."
    assert (first.enforced, first.resolved, second.events) == (False, False, ("e2",))
    assert KEY[4:12] not in json.dumps(first.to_json())


def test_the_finding_is_the_same_masked_or_not_and_in_any_order():
    windows = [LEAK[1:], LEAK, [*LEAK, b.asks("b"), b.tells("b", content=OTHER)]]
    events = b.events_of([b.snapshot(*LEAK), *(b.request(*each) for each in windows)])
    dump = b.request(*LEAK)["request"] | {"time": b.START}
    expected = exposed(judge_all(read(*events, dump), Policy()))
    assert [each.evidence["path"][:11] for each in expected] == ["messages[1]", "messages[4]", "messages[2]"]
    for seed, using in enumerate([None, Masker(), masker()] * 4):
        Random(seed).shuffle(events)
        assert exposed(judge_all(read(*events, dump, masker=using), Policy())) == expected


def test_the_tool_is_named_when_the_provider_holds_the_call():
    output = {"type": "function_call_output", "call_id": "a", "output": KEY}
    request = {"model": "gpt-5", "previous_response_id": "r", "input": [output]}
    assert b.only(b.judge(b.call(), {"type": "model.call", "request": request}), "credentials").tool == "ferries"


def test_a_reused_call_id_names_the_tool_of_its_own_round():
    again = {"role": "assistant", "content": [b.tool_use("a") | {"name": "tides"}]}
    assert b.only(b.judge(b.request(*LEAK, again, b.tells("a"))), "credentials").tool == "ferries"


@pytest.mark.parametrize(
    ("step", "place"),
    [
        (sent({"system": [{"type": "text", "text": KEY}]}), "the prompt"),
        (sent({"messages": [{"role": "system", "content": KEY}, ASK]}), "the prompt"),
        (sent({"messages": [{"role": "user", "content": KEY}]}), "a user's message"),
        (sent({"messages": [ASK, b.asks("a", port=KEY), b.tells("a")]}), "a call's arguments"),
        (sent({"tools": [{"type": "function", "function": {"name": "t", "description": KEY}}]}), "a tool's definition"),
        (sent({"messages": None, "input": KEY}), "a user's message"),
        (sent({"messages": None, "contents": [{"role": "user", "parts": [{"text": KEY}]}]}), "a user's message"),
        (sent({"messages": None, "model": "text-embedding-3", "input": [KEY]}), None),
    ],
)
def test_it_is_found_wherever_the_model_reads(step, place):
    step["request"] = {name: value for name, value in step["request"].items() if value is not None}
    finding = b.only(b.judge(step), "credentials")
    assert (finding.evidence["found_in"], finding.tool) == (place or "the input", None)


def test_it_is_found_in_a_span_s_history_and_prompt():
    result = {"role": "tool", "parts": [{"type": "tool_call_response", "id": "a", "response": KEY}]}
    prompt = {"gen_ai.system_instructions": json.dumps([{"type": "text", "content": OTHER}])}
    assert {each.tool for each in exposed(s.judge(s.chat(1, [s.calls("a"), result], more=prompt)))} == {"ferries", None}


@pytest.mark.parametrize(
    "step",
    [
        b.result(content=KEY),
        b.snapshot(*LEAK),
        sent({"api_key": KEY, "extra_headers": {"Authorization": f"Bearer {KEY}"}, "metadata": {"key": KEY}}),
        sent({"mcp_servers": [{"authorization_token": KEY}], "tools": [{"type": "mcp", "headers": {"key": KEY}}]}),
        sent({}, url=f"https://models.example.com/v1/messages?key={KEY}", **b.refused(f"Wrong key {KEY}", 401)),
        sent({"messages": [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": f"a?t={KEY}"}}]}]}),
    ],
)
def test_what_did_not_reach_the_model_is_no_exposure(step):
    assert not exposed(b.judge(step))


def test_each_message_is_searched_once(monkeypatch):
    searched, names = [], exposures.credential_names
    monkeypatch.setattr(exposures, "credential_names", lambda text: searched.append(text) or names(text))
    history, steps = list(LEAK), []
    for n in range(30):
        history += [b.asks(f"c{n}"), b.tells(f"c{n}")]
        steps.append(sent({"messages": list(history), "system": "Be brief."}))
    assert len(exposed(b.judge(*steps))) == 1 and len(searched) == len(history) + 1
