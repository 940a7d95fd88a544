import json

import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from tests import builders as b
from tests.gateway.serving import KEY, gateway
from tests.providers import Call, Provider, Reply

CREATE = {"type": "response.create", "model": "gpt-4.1"}


def opened(served, **headers):
    url = f"ws://127.0.0.1:{served.port}/openai/v1/responses"
    return connect(url, additional_headers={"authorization": f"Bearer {KEY}", **headers}, proxy=None)


def ask(socket, **request):
    socket.send(json.dumps(CREATE | request))
    while (event := json.loads(socket.recv(10)))["type"] not in ("response.completed", "error"):
        pass
    return event


def test_each_call_on_a_socket_is_recorded_but_not_its_warm_up():
    result = {"type": "function_call_output", "call_id": "a", "output": "On time."}
    with (
        Provider(Reply(calls=[Call("a", "ferries")]), "On time.") as provider,
        gateway(provider.url) as served,
        opened(served) as socket,
    ):
        ask(socket, input=[], generate=False)
        first = ask(socket, input=[b.QUESTION])["response"]["id"]
        ask(socket, input=[result], previous_response_id=first)
    assert provider.requests[0].headers["authorization"] == f"Bearer {KEY}"
    assert (len(served.events()), served.reasons("blocked"), served.reasons("unobservable")) == (2, [], [])
    assert "paired" in served.reasons("passed")


def test_a_refusal_on_a_socket_is_passed_on_and_blocked():
    lost = {"type": "function_call", "call_id": "a", "name": "ferries", "arguments": "{}"}
    with Provider() as provider, gateway(provider.url) as served, opened(served) as socket:
        assert ask(socket, input=[b.QUESTION, lost, b.NUDGE])["status"] == 400
    assert served.reasons("blocked") == ["missing_result", "refused_pairing"]


def test_codex_is_sent_to_http_where_its_requests_can_be_mended():
    with Provider() as provider, gateway(provider.url, mend=True) as served, pytest.raises(InvalidStatus, match="426"):
        opened(served, originator="codex_exec")
