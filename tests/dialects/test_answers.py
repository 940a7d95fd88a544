import json

import pytest

from tests.dialects import wire
from tests.dialects.wire import BODIES, CITY, CITY_TEXT, STREAMS, calls_in, exchange, refused, sse

REPLIES = {
    **BODIES,
    **{f"{name}-text": json.dumps(body) for name, body in BODIES.items()},
    **{f"{name}-stream": sse(*chunks) for name, chunks in STREAMS.items()},
    "crlf-and-bom": "\ufeff" + sse(*STREAMS["chat"]).replace("\n", "\r\n"),
    "list-of-chunks": STREAMS["anthropic"],
    "json-lines": "\n".join(map(json.dumps, STREAMS["chat"])),
}


@pytest.mark.parametrize("name", REPLIES)
def test_a_reply_gives_its_calls_and_its_input_tokens(name):
    answer = exchange(status=200, response=REPLIES[name]).answer
    (call,) = calls_in(answer.turns)
    assert (answer.outcome, answer.input_tokens, call.tool, call.path[0]) == ("completed", 30, "weather", "response")
    assert call.arguments in (CITY, CITY_TEXT)
    assert not call.cut_off


@pytest.mark.parametrize("name", STREAMS)
@pytest.mark.parametrize("ending", [[], [("error", {"error": {"type": "overloaded_error"}})]])
def test_a_call_that_a_broken_stream_left_unfinished_is_no_call(name, ending):
    answer = exchange(status=200, response=sse(*STREAMS[name][:2], *ending)).answer
    assert (answer.outcome, answer.chunks, calls_in(answer.turns)) == ("stream_interrupted", 2, [])


def test_a_call_that_was_finished_before_the_stream_broke_is_a_call():
    answer = exchange(status=200, response=sse(*STREAMS["anthropic"][:-1]), error="ReadTimeout").answer
    assert (answer.outcome, len(calls_in(answer.turns))) == ("stream_interrupted", 1)


def test_streamed_calls_that_share_an_index_stay_apart():
    chunks = [{"choices": [{"delta": wire.chat_calls(call_id)}]} for call_id in "ab"]
    answer = exchange(response=sse(*chunks) + "data: [DONE]\n\n").answer
    assert [(call.id, call.arguments) for call in calls_in(answer.turns)] == [("a", CITY_TEXT), ("b", CITY_TEXT)]


def test_fields_filled_with_empty_strings_are_not_calls():
    message = wire.chat_calls("a")
    message["tool_calls"][0]["custom"] = {"name": "", "input": ""}
    blank = {"function_call": {"name": "", "arguments": ""}}
    replies = [exchange(response={"choices": [{"message": each}]}).answer for each in (message, blank)]
    assert [[call.tool for call in calls_in(answer.turns)] for answer in replies] == [["weather"], []]


@pytest.mark.parametrize(
    ("content", "cut"), [([wire.use("a"), wire.use("b")], [False, True]), ([wire.use("a"), wire.text()], [False])]
)
def test_the_length_limit_cuts_only_a_call_that_ends_the_reply(content, cut):
    answer = exchange(response={"content": content, "stop_reason": "max_tokens"}).answer
    assert [call.cut_off for call in calls_in(answer.turns)] == cut


WORDINGS = {
    "refused_pairing": [
        "messages.3: `tool_use` ids were found without `tool_result` blocks immediately after: a",
        "unexpected `tool_use_id` found in `tool_result` blocks",
        "`tool_use` ids must be unique",
        "each tool_use must have a single result",
        "messages.1.content.0.tool_use.id: String should match pattern",
        "Invalid 'messages[1].tool_calls[0].id': string too long. Expected a string with maximum length 40",
        "Invalid 'input[1].call_id': string too long.",
        "messages with role 'tool' must be a response to a preceeding message",
        "'tool_call_id' of 'a' not found in 'tool_calls' of previous message",
        "Duplicate value for 'tool_call_id'",
        "No tool call found for function call output",
        "No tool output found for custom tool call a",
        "Duplicate function_call_output for call_id a",
        "the number of function response parts is equal to the number of function call parts",
        "function call turn comes immediately after a user turn",
        "Expected toolResult blocks at messages.2.content",
        "The number of toolResult blocks at messages.2 exceeds the number of toolUse blocks of previous turn",
        "The toolUse blocks at messages.1.content contain duplicate Ids",
        "Not the same number of function calls and responses",
        "Tool call id was call_0 but must be a-z, A-Z, 0-9, with a length of 9",
        "Unexpected role 'tool' after role 'user'",
        'litellm.BadRequestError: {\\"message\\": \\"No tool\\n output found\\"} also failed: prompt is too long',
    ],
    "context_overflow": [
        "prompt is too long: 210000 tokens > 200000 maximum",
        "input length and `max_tokens` exceed context limit: 190000 + 20000 > 200000",
        "This model's maximum context length is 8192 tokens, and the functions take 900 of them",
        "Your input exceeds the context window of this model",
        "Input tokens exceed the configured limit of 272000 tokens",
        "The input token count (9) exceeds the maximum number of tokens allowed (8)",
        "Input is too long for requested model",
        "Prompt contains 40000 tokens, too large for model with 32768 maximum context length",
        "The decoder prompt is longer than the maximum model length",
        "Input validation error: `inputs` tokens + `max_new_tokens` must be <= 4096",
        "The conversation does not fit in the model's context",
        "Your request exceeded model token limit: 262144",
        "Please reduce the length of the messages or completion",
        "litellm.ContextWindowExceededError: upstream said no",
    ],
    "model_not_allowed": [
        "key not allowed to access model. Tried to access b",
        "b is not available for this API key, or the model name is invalid",
        "Project p does not have access to model b",
    ],
    "refused_content": [
        "Invalid value: 'input_json_delta'. Supported values are: 'text'",
        "Input tag 'reasoning' found using 'type' does not match any of the expected tags: 'tool_use', 'tool_result'",
        "messages.1.content.0.tool_use.input: Input should be an object",
        "Invalid tool call in messages: arguments must be a JSON object string",
        "Function call is missing a thought_signature in functionCall parts",
        "Invalid `signature` in `thinking` block",
        "Item 'rs_1' of type 'reasoning' was provided without its required following item",
        "Item 'fc_1' of type 'function_call' was provided without its required 'reasoning' item",
    ],
    "refused_other": [
        "Incorrect API key provided",
        "The request signature we calculated does not match",
        "The model `b` does not exist or you do not have access to it",
        "max_tokens: 90000 > 64000, which is the maximum allowed number of output tokens",
        "Invalid 'metadata.note': string too long",
    ],
    "refused_tools": ["Invalid 'tools[0].function.name': string too long", "tools: Tool names must be unique."],
}


@pytest.mark.parametrize(("kind", "words"), [(kind, words) for kind, each in WORDINGS.items() for words in each])
def test_a_refusal_is_classified_by_what_it_says(kind, words):
    answer = exchange(**refused(words)).answer
    assert (answer.outcome, answer.error) == (kind, words)


@pytest.mark.parametrize(
    ("fields", "outcome"),
    [
        (refused("Too many tokens, prompt is too long", 429), "provider_unavailable"),
        (refused("Request too large on tokens per minute (TPM)", 413), "refused_other"),
        ({"status": 413, "response": "<html>nginx</html>"}, "context_overflow"),
        ({"status": 502, "response": "<html>Bad gateway</html>"}, "provider_unavailable"),
        ({"status": 503, "chunks": 4}, "stream_interrupted"),
        ({"status": 404}, "refused_other"),
        ({"status": 200}, "completed"),
        ({"error": "Request timed out."}, "provider_unavailable"),
        ({"status": 200, "error": "timed out", "chunks": 3}, "stream_interrupted"),
        ({"error": "Error code: 401 - bad key"}, "refused_other"),
        ({"status": 200, "response": {"error": {"code": 502, "message": "Down"}}}, "provider_unavailable"),
        ({"status": 200, "response": sse({"type": "error", "code": "context_length_exceeded"})}, "context_overflow"),
        ({"status": 200, "response": sse(("validationException", {"message": "No."}))}, "refused_other"),
        ({"status": 400, "response": [{"error": {"message": "Input is too long"}}]}, "context_overflow"),
        (
            {"status": 400, "response": {"error": {"message": "Failed", "metadata": {"raw": "prompt is too long"}}}},
            "context_overflow",
        ),
    ],
)
def test_the_status_and_the_place_of_an_error_decide_its_kind(fields, outcome):
    assert exchange(**fields).answer.outcome == outcome


def test_a_request_alone_has_no_answer():
    assert wire.claude(wire.ASK).answer is None


def test_a_count_of_zero_is_no_count():
    assert exchange(response={"choices": [], "usage": {"prompt_tokens": 0}}).answer.input_tokens is None
