import asyncio
import gc
import threading

import anthropic
import httpx
import httpx2
import openai
import pytest

from tests.builders import CUT_ARGUMENTS, QUESTION, asks, only
from tests.providers import Call, Failure, Provider, Reply
from toolwitness.integrations.sdk import attempts, capture

KEY = "sk-made-up-0123456789"
APIS = ("chat", "responses", "messages")


class Caller:
    """One API of one SDK, sync or async, behind one blocking method."""

    def __init__(self, api, asynchronous):
        self.api, self.asynchronous = api, asynchronous

    def client(self, url, recorder=None, retries=0):
        if self.api == "messages":
            kind = anthropic.AsyncAnthropic if self.asynchronous else anthropic.Anthropic
        else:
            kind, url = openai.AsyncOpenAI if self.asynchronous else openai.OpenAI, url + "/v1"
        client = kind(base_url=url, api_key=KEY, max_retries=retries)
        return capture(client, recorder) if recorder else client

    def create(self, client, **options):
        if self.api == "messages":
            return client.messages.create(model="claude-x", max_tokens=99, messages=[QUESTION], **options)
        if self.api == "chat":
            return client.chat.completions.create(model="gpt-5", messages=[QUESTION], **options)
        return client.responses.create(model="gpt-5", input=[QUESTION], **options)

    def ask(self, client, stream=False, leave=False):
        """All that the caller sees: the reply or its chunks, and any exception's type."""
        seen = []

        async def read():
            answer = await self.create(client, stream=stream)
            if not stream:
                return seen.append(answer.to_dict())
            async with answer:
                async for chunk in answer:
                    seen.append(chunk.to_dict())
                    if leave:
                        break
            return None

        try:
            if self.asynchronous:
                asyncio.run(read())
            elif not stream:
                seen.append(self.create(client, stream=False).to_dict())
            else:
                with self.create(client, stream=True) as answer:
                    for chunk in answer:
                        seen.append(chunk.to_dict())
                        if leave:
                            break
        except (openai.OpenAIError, anthropic.AnthropicError) as error:
            seen.append(type(error))
        return seen


@pytest.fixture(params=[(api, mode) for api in APIS for mode in (False, True)], ids=str)
def caller(request):
    return Caller(*request.param)


CHAT = Caller("chat", asynchronous=False)


@pytest.mark.parametrize(
    ("reply", "stream", "faults"),
    [
        (Reply("On time."), False, []),
        (Reply("On time."), True, []),
        (Reply("On time.", compressed=True), False, []),
        (Reply("On time.", compressed=True), True, []),
        (Reply("On time.", breaks="connection"), True, ["stream_interrupted"]),
        (Reply("On time.", breaks="error"), True, ["stream_interrupted"]),
        (Reply("On time.", breaks="silently"), True, ["stream_interrupted"]),
        (Reply(calls=[Call("a", "f", CUT_ARGUMENTS)], cut=True), True, ["invalid_arguments", "result_not_seen"]),
        (Failure(None), False, ["provider_unavailable"]),
        (Failure(400, "prompt is too long"), True, ["context_overflow"]),
    ],
)
def test_a_call_is_recorded_as_sent_and_the_caller_sees_no_difference(caller, trail, reply, stream, faults):
    with Provider(reply) as plain, Provider(reply) as provider:
        expected = caller.ask(caller.client(plain.url), stream)
        assert caller.ask(caller.client(provider.url, trail.recorder), stream) == expected
    [event], [request] = trail.events(), provider.requests
    assert (event["request"], event.get("status")) == (request.body, request.status)
    assert event["url"] == provider.url + request.path
    assert trail.faults() == faults
    assert faults or "ime." in str(event["response"])


def test_a_stream_is_not_held_back_and_leaving_it_is_no_failure(caller, trail):
    gate = threading.Event()
    with Provider(Reply("On time.", gate=gate)) as provider:
        assert len(caller.ask(caller.client(provider.url, trail.recorder), stream=True, leave=True)) == 1
        gate.set()
    assert [event["labels"] for event in trail.events()] == [{"abandoned": True}]
    assert trail.faults() == []


def test_a_stream_dropped_unread_is_recorded_in_the_conversation_that_began_it(trail):
    with Provider("On time.") as provider:
        with trail.recorder.conversation("trip"):
            stream = CHAT.create(CHAT.client(provider.url, trail.recorder), stream=True)
        del stream
        gc.collect()
    assert [event["conversation"] for event in trail.events()] == ["trip"]


def test_a_task_cancelled_in_mid_stream_is_no_failure(trail):
    caller, gate = Caller("messages", asynchronous=True), threading.Event()

    async def read(client):
        async for _ in await caller.create(client, stream=True):
            asyncio.current_task().cancel()

    with Provider(Reply("On time.", gate=gate)) as provider:
        with pytest.raises(asyncio.CancelledError):
            asyncio.run(read(caller.client(provider.url, trail.recorder)))
        gate.set()
    assert [event["labels"] for event in trail.events()] == [{"abandoned": True}]
    assert trail.faults() == []


def test_the_sdks_retries_are_chained_and_a_new_call_is_not(caller, trail):
    with Provider(Failure(500), Failure(429), "On time.", "Still.") as provider:
        for _ in range(2):
            caller.ask(caller.client(provider.url, trail.recorder, retries=2))
    first, second, *_ = events = trail.events()
    assert [event.get("retry_of") for event in events] == [None, first["id"], second["id"], None]
    assert trail.passes("recovery") == ["restarted_whole"] * 2


def test_copies_stay_captured_and_capturing_twice_records_once(caller, trail):
    with Provider("On time.") as provider:
        client = capture(caller.client(provider.url, trail.recorder), trail.recorder, gateway="litellm")
        caller.ask(client.with_options(timeout=9))
    assert [event["gateway"] for event in trail.events()] == ["litellm"]


def test_a_refusal_is_traced_to_the_unanswered_call(trail):
    with Provider() as provider, pytest.raises(anthropic.BadRequestError):
        client = Caller("messages", False).client(provider.url, trail.recorder)
        client.messages.create(model="claude-x", max_tokens=9, messages=[QUESTION, asks("a"), QUESTION])
    assert trail.faults() == ["missing_result", "refused_pairing"]
    assert only(trail.findings(), "response").caused_by == only(trail.findings(), "pairing").id


def test_other_endpoints_are_left_out(trail):
    with Provider() as provider:
        client = CHAT.client(provider.url, trail.recorder)
        client.files.create(file=b"rows", purpose="batch")
        client.post("/messages/count_tokens", body={"messages": [QUESTION]}, cast_to=object)
    assert len(provider.requests) == 2
    assert trail.events() == []


def test_no_credential_is_recorded_even_when_echoed(trail):
    secrets = [KEY, "mcp-token-1", "tenant-secret-2", "query-secret-3", "url-secret-4", "mcp-url-secret-5"]
    mcp = {"type": "mcp", "authorization": secrets[1], "headers": {"X-Tenant": secrets[2]}}
    login = {"type": "function", "name": "login", "parameters": {"properties": {"password": {"type": "string"}}}}
    with Provider(Failure(401, f"Wrong: {' '.join(secrets)}")) as provider, pytest.raises(openai.AuthenticationError):
        url = provider.url.replace("//", f"//user:{secrets[4]}@")
        client = capture(openai.OpenAI(base_url=url, api_key=KEY), trail.recorder)
        client.responses.create(
            model="gpt-5",
            input=f"My key is {KEY}",
            tools=[mcp | {"server_url": f"{provider.url}/mcp?token={secrets[5]}"}, login],
            extra_query={"api_key": secrets[3]},
            extra_body={"mcp_servers": [{"authorization_token": secrets[1]}]},
        )
    assert [secret for secret in secrets if secret in trail.text] == []
    assert trail.events()[0]["request"]["tools"][1] == login
    assert provider.requests[0].body["tools"][0]["authorization"] == secrets[1]


@pytest.mark.parametrize("compressed", [False, True])
def test_a_response_past_the_limit_reaches_the_caller_and_is_reported(trail, monkeypatch, compressed):
    monkeypatch.setattr(attempts, "MAX_RESPONSE_BYTES", 2000)
    with Provider(Reply("calm " * 1000, compressed=compressed)) as provider:
        assert CHAT.create(CHAT.client(provider.url, trail.recorder)).choices[0].message.content == "calm " * 1000
    assert trail.faults() == ["response_not_recorded"]


@pytest.mark.parametrize("library", [httpx, httpx2])
def test_an_http_client_of_ones_own_that_reads_responses_early_is_captured(trail, library):
    http = library.Client(event_hooks={"response": [lambda response: response.read()]})
    with Provider(Reply("On time.", compressed=True)) as provider:
        CHAT.create(capture(openai.OpenAI(base_url=provider.url, api_key=KEY, http_client=http), trail.recorder))
    assert trail.events()[0]["response"]["choices"][0]["message"]["content"] == "On time."


def test_anything_but_an_sdk_client_is_refused_by_name(trail):
    with pytest.raises(TypeError, match="not str"):
        capture("client", trail.recorder)
