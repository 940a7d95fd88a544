"""A real model behind the gateway: SmolLM2 in llama.cpp's server, through its OpenAI and Anthropic routes."""

import subprocess
import time
from contextlib import suppress
from urllib.request import urlopen

import pytest
from anthropic import Anthropic
from openai import BadRequestError, OpenAI

from infra.kafka.broker import free_port
from tests import builders as b
from tests.clients.programs import LLAMA, MODEL
from tests.gateway.serving import gateway
from toolwitness.findings.policy import Policy

pytestmark = pytest.mark.slow

REQUEST = {"model": "smollm2", "max_tokens": 12}
CALL = {"id": "call_0123456789ab", "type": "function", "function": {"name": "ferries", "arguments": "{}"}}
LONG = [b.QUESTION, {"role": "assistant", "content": "", "tool_calls": [CALL]}]
LONG += [{"role": "tool", "tool_call_id": CALL["id"], "content": b.TIMETABLE}]


@pytest.fixture(scope="module")
def model():
    url = f"http://127.0.0.1:{(port := free_port())}"
    command = [LLAMA / "bin/llama-server", "--model", MODEL, "--host", "127.0.0.1", "--port", str(port)]
    with subprocess.Popen([*command, "--ctx-size", "2048", "--threads", "1"], stderr=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None:
                with suppress(OSError), urlopen(f"{url}/health"):
                    break
                time.sleep(0.2)
            yield url
        finally:
            server.kill()


def test_a_streamed_chat_passes_as_one_conversation_in_each_api(model):
    with gateway(model) as served:
        chat, messages = OpenAI(base_url=f"{served.url}/other/v1", api_key="none"), [b.QUESTION]
        for _ in range(2):
            stream = chat.chat.completions.create(**REQUEST, messages=messages, stream=True)
            text = "".join(chunk.choices[0].delta.content or "" for chunk in stream if chunk.choices)
            messages += [{"role": "assistant", "content": text}, b.NUDGE]
        client, messages = Anthropic(base_url=f"{served.url}/other", api_key="none"), [b.NUDGE]
        for _ in range(2):
            with client.messages.stream(**REQUEST, messages=messages) as stream:
                messages += [{"role": "assistant", "content": stream.get_final_text()}, b.QUESTION]
    assert (served.reasons("blocked"), served.reasons("unobservable")) == ([], [])
    assert served.reasons("passed").count("completed") == 4
    assert len({event["conversation"] for event in served.events()}) == 2


@pytest.mark.parametrize("mend", [False, True])
def test_its_own_overflow_is_found_and_mended(model, mend):
    reply = None
    with gateway(model, mend=mend, policy=Policy(cap=400)) as served, suppress(BadRequestError):
        reply = OpenAI(base_url=f"{served.url}/other/v1", api_key="none").chat.completions.create(
            **REQUEST, messages=LONG
        )
    assert bool(reply and reply.choices[0].message.content) == mend
    assert ("context_overflow" in served.reasons("blocked"), served.reasons("unobservable")) == (True, [])
