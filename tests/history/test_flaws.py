"""Each provider's rule blocks only there, never after a 2xx, and is mended unless that takes invention."""

import base64
import json
import struct

import pytest

from tests import builders as b
from tests.cli.invoke import run
from tests.repair.histories import blocks_in, mended, with_history
from toolwitness.guards import check_history, repair_history

CLAUDE, GPT = "https://api.anthropic.com/v1/messages", "https://api.openai.com/v1/chat/completions"
RESPONSES, DEEPSEEK = "https://api.openai.com/v1/responses", "https://api.deepseek.com/chat/completions"
CONVERSE = "https://bedrock-runtime.eu-west-1.amazonaws.com/model/amazon.nova-pro-v1:0/converse"
MISTRAL = "https://api.mistral.ai/v1/chat/completions"
GOOGLE = "https://generativelanguage.googleapis.com/v1beta/openai/chat/completions"
ANSWER = {"role": "assistant", "content": "At ten."}
MARKED = {"type": "text", "text": "Hello.", "cache_control": {"type": "ephemeral"}}
REASONING = {"type": "reasoning", "id": "rs_1", "summary": []}
CONFIG = {"toolConfig": {"tools": [{"toolSpec": {"name": "ferries"}}]}}


def image(width):
    data = base64.b64encode(b"GIF89a" + struct.pack("<HH", width, 10) + bytes(30)).decode()
    return {"type": "image", "source": {"type": "base64", "media_type": "image/gif", "data": data}}


def claude(*blocks, content="On time.", model="claude-sonnet-4-5", then=(), **fields):
    asked = {"role": "assistant", "content": [*blocks, b.tool_use()]}
    return {"model": model, "messages": [b.QUESTION, asked, b.tells("a", content=content), *then], **fields}


def chat(name="ferries", arguments="{}", content="On time.", model="gpt-4o", then=(), said=None, **fields):
    call = {"id": "a", "type": "function", "function": {"name": name, "arguments": arguments}}
    asked = {"role": "assistant", "tool_calls": [call], **(said or {})}
    answered = {"role": "tool", "tool_call_id": "a", "content": content}
    return {"model": model, "messages": [b.QUESTION, asked, answered, *then], **fields}


def responses(*items, **fields):
    return {"model": "gpt-5", "input": [b.QUESTION, *items, b.NUDGE], **fields}


def converse(name="ferries", text="Looking.", result=({"text": "Yes."},), **fields):
    asked = {
        "role": "assistant",
        "content": [{"text": text}, {"toolUse": {"toolUseId": "a", "name": name, "input": {}}}],
    }
    answered = {"role": "user", "content": [{"toolResult": {"toolUseId": "a", "content": list(result)}}]}
    return {"messages": [{"role": "user", "content": [{"text": "Hi."}]}, asked, answered], **fields}


PICTURE = [{"type": "image_url", "image_url": {"url": "https://example.com/a.png"}}]
FAULTY = [
    ("empty_content", CLAUDE, claude({"type": "text", "text": ""}), True),
    ("empty_content", CLAUDE, claude(then=[{"role": "assistant", "content": []}, b.NUDGE]), True),
    ("empty_content", CLAUDE, claude(then=[ANSWER, {"role": "user", "content": ""}]), False),
    ("empty_content", CONVERSE, converse(text="", **CONFIG), True),
    ("empty_content", GPT, chat(then=[ANSWER | {"tool_calls": []}, b.NUDGE]), True),
    ("missing_reasoning", DEEPSEEK, chat(model="deepseek-v4-pro"), True),
    ("missing_reasoning", "https://api.moonshot.ai/v1/chat/completions", chat(model="kimi-k2-thinking"), True),
    ("missing_signature", CLAUDE, claude({"type": "thinking", "thinking": "Hm."}), True),
    ("missing_signature", GOOGLE, chat(model="gemini-3-pro"), False),
    ("invalid_turn_order", CLAUDE, claude(model="claude-opus-4-6", then=[ANSWER]), False),
    ("invalid_turn_order", MISTRAL, chat(model="mistral-large", then=[ANSWER]), False),
    ("reasoning_unpaired", RESPONSES, responses(REASONING, ANSWER), True),
    ("reasoning_unpaired", RESPONSES, responses(REASONING, store=False), True),
    ("invalid_media", GPT, chat(content=PICTURE), True),
    ("invalid_media", CLAUDE, claude(content=[image(8001)]), False),
    ("invalid_media", CLAUDE, claude(content=[image(2001), *[image(5)] * 20]), False),
    ("missing_tool_config", CONVERSE, converse(), False),
    ("invalid_text", CLAUDE, claude(content="Calm \ud83c"), True),
    ("invalid_text", CLAUDE, claude(system="Be \udf0a brief."), True),
    ("invalid_tool_name", CONVERSE, converse("ferries.list", **CONFIG), True),
    ("invalid_tool_name", GPT, chat(name=""), True),
    ("too_many_cache_marks", CLAUDE, claude(MARKED, content=[MARKED] * 3, system=[MARKED]), True),
    ("invalid_field", GPT, chat(arguments={"port": "Busan"}), True),
    ("invalid_field", "https://me.services.ai.azure.com/anthropic/v1/messages", claude(content={"at": 10}), True),
    ("invalid_field", "https://aiplatform.eu.rep.googleapis.com/v1/claude:rawPredict", claude(content=[1, 2]), True),
    ("invalid_field", GPT, chat(content=None), True),
    *(("invalid_field", CONVERSE, converse(result=[{"json": each}], **CONFIG), True) for each in ([1], [], 42, "Yes.")),
]
SOUND = [
    (CLAUDE, claude({"type": "text", "text": "\n\n"})),
    (CLAUDE, claude({"type": "text", "text": "Hm."}, {"type": "thinking", "thinking": "", "signature": "c2ln"})),
    (CLAUDE, claude(then=[{"role": "assistant", "content": ""}])),
    (CLAUDE, claude(model="claude-sonnet-4-20250514", then=[ANSWER])),
    (CLAUDE + "/count_tokens", claude(model="claude-opus-4-6", then=[ANSWER])),
    (CLAUDE, claude(content=[image(8000), *[image(5)] * 19])),
    (CLAUDE, claude(content=[MARKED] * 4)),
    (CLAUDE, claude(content="Calm \ufffd 🌊")),
    (GPT, chat(content="Calm \ud83c")),
    (GPT, chat(content="", said={"content": None})),
    (CONVERSE, converse(result=[{"json": {"ferries": [1]}}, {"json": {}}], **CONFIG)),
    (MISTRAL, chat(model="mistral-large", then=[ANSWER | {"prefix": True}])),
    (DEEPSEEK, chat(model="deepseek-v4-pro", said={"reasoning_content": ""})),
    (DEEPSEEK, chat(model="deepseek-v4-pro", thinking={"type": "disabled"})),
    (RESPONSES, responses(REASONING, REASONING | {"id": "rs_2"}, ANSWER | {"id": "msg_1"})),
    (RESPONSES, responses(REASONING | {"encrypted_content": "x"}, ANSWER, store=False)),
    ("https://me.services.ai.azure.com/models/chat/completions", chat(model="Llama-4", content=PICTURE)),
]


@pytest.fixture(autouse=True)
def _events_may_hold_half_a_surrogate_pair(monkeypatch):
    monkeypatch.setattr(b, "orjson", type("Json", (), {"dumps": lambda value: json.dumps(value).encode()}))


def sent(url, request, **fields):
    return {"type": "model.call", "url": url, "request": request, **fields}


@pytest.mark.parametrize(("reason", "url", "request_", "mendable"), FAULTY)
def test_a_rule_blocks_only_where_it_holds_and_is_mended_without_invention(reason, url, request_, mendable):
    event = sent(url, request_)
    assert blocks_in(event) == {reason}
    assert blocks_in(event | {"status": 200}) == blocks_in(event | {"provider": "elsewhere"}) == set()
    assert {each.reason for each in check_history(request_, url=url).problems} == {reason}
    repair = mended(event)
    assert {each.reason for each in repair.unmended} == (set() if mendable else {reason})
    assert blocks_in(with_history(event, repair)) == (set() if mendable else {reason})
    assert check_history(repair_history(request_, url=url).history, url=url).ok == mendable


@pytest.mark.parametrize(("url", "request_"), SOUND)
def test_what_providers_accept_is_neither_blocked_nor_changed(url, request_):
    assert blocks_in(sent(url, request_)) == set()
    assert mended(sent(url, request_)).patch == ()


def test_a_result_in_its_new_type_reads_as_before():
    assert repair_history(chat(content=None), url=GPT).history == chat(content="")
    before = converse(result=[{"json": {"at": 10}}, {"json": [1, "a"]}], **CONFIG)
    after = converse(result=[{"json": {"at": 10}}, {"text": '[1,"a"]'}], **CONFIG)
    assert repair_history(before, url=CONVERSE).history == after


def test_a_mended_text_resolves_the_block_though_it_reads_the_same():
    findings = b.judge(sent(CLAUDE, claude(content="Calm \ud83c")), sent(CLAUDE, claude(content="Calm \ufffd")))
    assert b.only(findings, "history").resolved


def test_the_command_writes_the_mended_text(tmp_path):
    (tmp_path / "a.json").write_text(json.dumps(claude(content="Calm \ud83c")))
    run("repair", tmp_path / "a.json")
    assert "Calm \ufffd" in (tmp_path / "a.repaired.json").read_text()


@pytest.mark.parametrize("arguments", [{"sea": "Calm \ud83c"}, {"\ud83c": 1}])
@pytest.mark.parametrize("result", ["Calm \ud83c", [{"type": "text", "text": "\ud83c"}]])
def test_the_guards_take_half_a_surrogate_pair_anywhere(arguments, result):
    messages = [
        {"role": "user", "content": "Hi"},
        {"role": "assistant", "content": [{"type": "tool_use", "id": "a", "name": "tides", "input": arguments}]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a", "content": result}]},
    ]
    assert {each.reason for each in check_history(messages, url=CLAUDE).problems} == {"invalid_text"}
    assert repair_history(messages, provider="elsewhere").history == messages
