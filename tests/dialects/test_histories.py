import json

import pytest

from tests.dialects import wire
from tests.dialects.wire import ASK, CITY, CITY_TEXT, ROUNDS, calls_in, exchange, results_in
from toolwitness.dialects import looks_like_messages
from toolwitness.dialects.shape import format_path
from toolwitness.history.reading.exchange import read_snapshot
from toolwitness.history.rules.pairing import pair_history


@pytest.mark.parametrize("spelling", ROUNDS)
def test_every_spelling_is_recognised_and_paired_by_its_shape(spelling):
    dialect, key, messages = ROUNDS[spelling]
    assert looks_like_messages(messages)
    for read in (exchange({key: messages}), exchange(json.dumps({key: messages})), read_snapshot(messages, None)):
        (pair,) = pair_history(read)
        assert (read.dialect_name, pair.call.tool, pair.faults, pair.gap) == (dialect, "weather", (), None)
        assert pair.call.arguments in (CITY, CITY_TEXT)
        assert "Rain" in pair.results[0].text
        assert pair.call.path[0] == (key if read.sent else "messages")


@pytest.mark.parametrize(
    "value",
    [[], "text", ["a"], [{"name": "Ada", "role": "admin"}], [{"role": "user", "name": "Ada"}], [{"type": "tool.call"}]],
)
def test_other_lists_are_not_messages(value):
    assert not looks_like_messages(value)


@pytest.mark.parametrize(
    ("fields", "provider"),
    [
        ({"model": "gpt-5"}, "openai"),
        ({"model": "gpt-5", "url": "/v1/chat/completions"}, "openai"),
        ({"model": "gpt-oss-20b"}, None),
        ({"model": "anthropic/claude-haiku-4-5"}, None),
        ({"model": "gpt-5", "url": "https://API.groq.com:443/openai/v1/chat/completions"}, "groq"),
        ({"model": "gpt-5", "url": "http://localhost:8000/v1/chat/completions"}, None),
        ({"model": "gpt-5", "url": "https://api.openai.com.example.org/v1/chat/completions"}, None),
        ({"model": "gpt-5", "url": "https://[broken"}, None),
        ({"model": "gpt-5", "gateway": "litellm"}, None),
        ({"model": "gpt-5", "gateway": "litellm", "provider": "OpenAI"}, "openai"),
        ({"provider": "aws.bedrock"}, "bedrock"),
    ],
)
def test_the_provider_is_stated_or_told_by_host_or_else_by_model(fields, provider):
    assert exchange({"messages": [ASK]}, **fields).provider == provider


def test_the_url_names_the_dialect_and_the_model():
    url = "https://bedrock-runtime.eu-west-1.amazonaws.com/model/amazon.nova-lite-v1%3A0/converse?key=x"
    read = exchange({"messages": []}, url=url)
    assert (read.dialect_name, read.provider, read.model) == ("bedrock", "bedrock", "amazon.nova-lite-v1:0")


@pytest.mark.parametrize(
    "body", [{"model": "text-embedding-3-small", "input": "a"}, {"input": [[1, 2]]}, {"prompt": "Once upon"}]
)
def test_a_request_that_is_no_chat_has_no_history_to_miss(body):
    read = exchange(body)
    assert (read.chat, read.history) == (False, None)


@pytest.mark.parametrize("body", [None, {"model": "gpt-5"}, {"messages": "redacted-by-litellm"}, '{"messages": [{"ro'])
def test_messages_that_were_not_recorded_are_not_an_empty_history(body):
    read = exchange(body)
    assert (read.chat, read.history) == (True, None)


def test_a_plain_string_is_one_user_turn():
    assert [turn.role for turn in exchange({"model": "gpt-5", "input": "[1]"}).history.turns] == ["user"]


@pytest.mark.parametrize(
    ("options", "drops"),
    [
        ({"truncation": "auto"}, True),
        ({"truncation": "disabled"}, False),
        ({"transforms": ["middle-out"]}, True),
        ({"plugins": [{"id": "context-compression"}]}, True),
        ({"plugins": [{"id": "context-compression", "enabled": False}]}, False),
    ],
)
def test_settings_that_let_the_provider_drop_input_are_named(options, drops):
    assert bool(wire.responses(ASK, options=options).auto_truncation) == drops


def test_langchain_lists_a_streamed_call_once_with_its_raw_text():
    message = {
        "type": "ai",
        "content": [wire.use(input={}, partial_json='{"city": "Os')],
        "tool_calls": [{"id": "a", "name": "weather", "args": {"city": "Os"}}],
        "response_metadata": {"stop_reason": "max_tokens"},
    }
    (call,) = calls_in(read_snapshot([message], None).history.turns)
    assert (call.arguments, call.parsed, call.cut_off) == ('{"city": "Os', False, True)


def test_langchain_calls_that_are_invalid_or_only_in_content_are_calls():
    message = {"type": "ai", "content": [wire.item_call("a")], "invalid_tool_calls": [{"id": "b", "args": "{"}]}
    calls = calls_in(read_snapshot([{"type": "ai", "data": message}], None).history.turns)
    assert [format_path(call.path) for call in calls] == [
        "messages[0].data.content[0]",
        "messages[0].data.invalid_tool_calls[0]",
    ]


def test_a_snapshot_may_mix_dialects():
    (pair,) = pair_history(read_snapshot([ASK, wire.assistant(wire.use()), wire.chat_answer()], None))
    assert (pair.call.id, pair.faults, len(pair.results)) == ("a", (), 1)


@pytest.mark.parametrize(
    ("output", "added"),
    [
        ("[toolwitness: added] Not run.", True),
        ("Tool call weather with id a could not be executed - arguments were malformed or truncated.", True),
        ("[System: Tool execution skipped/interrupted by user. No result.]", True),
        ("aborted", True),
        ("aborted 3 jobs", False),
        ("Tool call log: fine", False),
    ],
)
def test_placeholders_are_told_from_answers(output, added):
    (result,) = results_in(wire.responses(wire.item_answer(output=output)).history.turns)
    assert result.added == added


def test_a_server_result_is_measured_without_its_encrypted_payload():
    hit = {"type": "web_search_result", "title": "Oslo", "encrypted_content": "x" * 9000}
    block = {"type": "web_search_tool_result", "tool_use_id": "s", "content": [hit]}
    (result,) = results_in(wire.claude(wire.assistant(block)).history.turns)
    assert result.text == '[{"type":"web_search_result","title":"Oslo"}]'
