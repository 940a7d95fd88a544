"""Small histories in each dialect's own spelling."""

import json

from toolwitness.dialects.shape import Call, Result
from toolwitness.events.models import ModelCall
from toolwitness.history.reading.exchange import read_exchange

CITY = {"city": "Oslo"}
CITY_TEXT = json.dumps(CITY)
ASK = {"role": "user", "content": "Weather?"}
SAY = {"role": "assistant", "content": "One moment."}
GEMINI_ASK = {"role": "user", "parts": [{"text": "Weather?"}]}


def exchange(request=None, **fields):
    return read_exchange(ModelCall(id="e", time=0, conversation="c", request=request, **fields))


def claude(*messages, **fields):
    return exchange({"model": "claude-haiku-4-5", "messages": list(messages)}, dialect="anthropic", **fields)


def gpt(*messages, **fields):
    return exchange({"model": "gpt-5", "messages": list(messages)}, dialect="openai-chat", **fields)


def responses(*items, options=None, **fields):
    return exchange({"model": "gpt-5", "input": list(items), **(options or {})}, **fields)


def gemini(*contents, model="gemini-2.5-pro", **fields):
    return exchange({"contents": list(contents)}, model=model, **fields)


def refused(message, status=400):
    return {"status": status, "response": {"error": {"message": message}}}


def user(*blocks):
    return {"role": "user", "content": list(blocks)}


def assistant(*blocks):
    return {"role": "assistant", "content": list(blocks)}


def text(words="Note."):
    return {"type": "text", "text": words}


def use(call_id="a", **more):
    return {"type": "tool_use", "id": call_id, "name": "weather", "input": CITY, **more}


def answer(call_id="a", **more):
    return {"type": "tool_result", "tool_use_id": call_id, "content": "Rain", **more}


def chat_calls(*ids, arguments=CITY_TEXT):
    calls = [{"id": i, "type": "function", "function": {"name": "weather", "arguments": arguments}} for i in ids]
    return {"role": "assistant", "content": None, "tool_calls": calls}


def chat_answer(call_id="a", content="Rain"):
    return {"role": "tool", "tool_call_id": call_id, "content": content}


def item_call(call_id="a", **more):
    return {"type": "function_call", "call_id": call_id, "name": "weather", "arguments": CITY_TEXT, **more}


def item_answer(call_id="a", output="Rain"):
    return {"type": "function_call_output", "call_id": call_id, "output": output}


def gemini_calls(*names, **more):
    return {"role": "model", "parts": [{"functionCall": {"name": name, "args": CITY}, **more} for name in names]}


def gemini_answers(*names):
    return {"role": "user", "parts": [{"functionResponse": {"name": n, "response": {"sky": "Rain"}}} for n in names]}


def bedrock_use(call_id="a"):
    return {"toolUse": {"toolUseId": call_id, "name": "weather", "input": CITY}}


def bedrock_answer(call_id="a"):
    return {"toolResult": {"toolUseId": call_id, "content": [{"text": "Rain"}]}}


def sse(*chunks):
    """Each chunk is its data, or its event's name and its data."""
    named = [chunk if isinstance(chunk, tuple) else ("chunk", chunk) for chunk in chunks]
    return "".join(f"event: {name}\ndata: {json.dumps(data, ensure_ascii=False)}\n\n" for name, data in named)


def calls_in(turns):
    return [part for turn in turns for part in turn.parts if isinstance(part, Call)]


def results_in(turns):
    return [part for turn in turns for part in turn.parts if isinstance(part, Result)]


_AI = {"type": "ai", "content": "", "tool_calls": [{"id": "a", "name": "weather", "args": CITY}]}
_TOOL = {"type": "tool", "content": "Rain", "tool_call_id": "a"}

# One answered call to `weather` in every dialect and spelling: the dialect, the request's key, the messages.
ROUNDS = {
    "anthropic": ("anthropic", "messages", [ASK, assistant(text(), use()), user(answer())]),
    "chat": ("openai-chat", "messages", [ASK, chat_calls("a"), chat_answer()]),
    "chat-legacy": (
        "openai-chat",
        "messages",
        [
            {"role": "assistant", "function_call": {"name": "weather", "arguments": CITY_TEXT}},
            {"role": "function", "name": "weather", "content": "Rain"},
        ],
    ),
    "swe-agent": (
        "openai-chat",
        "messages",
        [chat_calls("a"), {"role": "tool", "tool_call_ids": ["a"], "content": "Rain"}],
    ),
    "responses": ("openai-responses", "input", [ASK, item_call(id="fc_1"), item_answer()]),
    "gemini": ("gemini", "contents", [GEMINI_ASK, gemini_calls("weather"), gemini_answers("weather")]),
    "gemini-snake": (
        "gemini",
        "contents",
        [
            GEMINI_ASK,
            {"role": "model", "parts": [{"text": None, "function_call": {"name": "weather", "args": CITY}}]},
            {"role": "function", "parts": [{"function_response": {"name": "weather", "response": {"sky": "Rain"}}}]},
        ],
    ),
    "bedrock": ("bedrock", "messages", [user({"text": "Weather?"}), assistant(bedrock_use()), user(bedrock_answer())]),
    "langchain-fields": ("langchain", "messages", [_AI, _TOOL]),
    "langchain-dict": ("langchain", "messages", [{"type": "ai", "data": _AI}, {"type": "tool", "data": _TOOL}]),
    "langchain-dumpd": (
        "langchain",
        "messages",
        [
            {"lc": 1, "type": "constructor", "id": ["langchain", "AIMessageChunk"], "kwargs": _AI},
            {"lc": 1, "type": "constructor", "id": ["langchain", "ToolMessage"], "kwargs": _TOOL},
        ],
    ),
    "otel": (
        "otel",
        "messages",
        [
            {"role": "assistant", "parts": [{"type": "tool_call", "id": "a", "name": "weather", "arguments": CITY}]},
            {"role": "tool", "parts": [{"type": "tool_call_response", "id": "a", "response": "Rain"}]},
        ],
    ),
}

_HALVES = (CITY_TEXT[:5], CITY_TEXT[5:])
_GEMINI_REPLY = {
    "candidates": [{"content": gemini_calls("weather"), "finishReason": "STOP"}],
    "usageMetadata": {"promptTokenCount": 30},
}

# Replies that ask for that call, having read 30 tokens.
BODIES = {
    "anthropic": {"content": [use()], "usage": {"input_tokens": 10, "cache_read_input_tokens": 20}},
    "chat": {"choices": [{"message": chat_calls("a")}], "usage": {"prompt_tokens": 30}},
    "responses": {"output": [item_call()], "error": None, "usage": {"input_tokens": 30}},
    "gemini": _GEMINI_REPLY,
    "gemini-array": [_GEMINI_REPLY],
    "bedrock": {
        "output": {"message": assistant(bedrock_use())},
        "usage": {"inputTokens": 5, "cacheWriteInputTokens": 25},
    },
    "langchain": {**_AI, "usage_metadata": {"input_tokens": 30}},
    "otel": {"messages": ROUNDS["otel"][2][:1], "usage": {"input_tokens": 30}},
}
# The same as streams. After the first two chunks, the call is still unfinished.
STREAMS = {
    "anthropic": [
        {"type": "message_start", "message": {"content": [], "usage": {"input_tokens": 30}}},
        {"type": "content_block_start", "index": 0, "content_block": use(input={})},
        *({"type": "content_block_delta", "index": 0, "delta": {"partial_json": half}} for half in _HALVES),
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"input_tokens": None}},
    ],
    "chat": [
        {"choices": [{"delta": {"tool_calls": [{"index": 0, "id": "a", "function": {"name": "weather"}}]}}]},
        *({"choices": [{"delta": {"tool_calls": [{"index": 0, "function": {"arguments": h}}]}}]} for h in _HALVES),
        {"choices": [{"delta": {}, "finish_reason": "tool_calls"}], "usage": {"prompt_tokens": 30}},
    ],
    "responses": [
        {"type": "response.output_item.added", "item": item_call(arguments="")},
        {"type": "response.function_call_arguments.delta", "delta": CITY_TEXT},
        {"type": "response.output_item.done", "item": item_call()},
        {"type": "response.completed", "response": {"output": [], "usage": {"input_tokens": 30}}},
    ],
    "gemini": [*[{"candidates": [{"content": {"parts": [{"text": "So\u2028"}]}}]}] * 2, _GEMINI_REPLY],
    "bedrock": [
        ("contentBlockStart", {"contentBlockIndex": 0, "start": {"toolUse": {"toolUseId": "a", "name": "weather"}}}),
        *(("contentBlockDelta", {"contentBlockIndex": 0, "delta": {"toolUse": {"input": h}}}) for h in _HALVES),
        ("contentBlockStop", {"contentBlockIndex": 0}),
        ("messageStop", {"stopReason": "tool_use"}),
        ("metadata", {"usage": {"inputTokens": 30}}),
    ],
}
