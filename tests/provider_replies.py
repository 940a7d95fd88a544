"""The mock provider's replies in each dialect, whole and streamed."""

import json
from typing import NamedTuple


class About(NamedTuple):
    number: int
    model: str
    tokens: int


def error(dialect, status, message):
    kind = "invalid_request_error" if status and status < 500 else "api_error"
    if dialect == "anthropic":
        return {"type": "error", "error": {"type": kind, "message": message}}
    if dialect == "gemini":
        name = "INVALID_ARGUMENT" if kind == "invalid_request_error" else "INTERNAL"
        return {"error": {"code": status, "message": message, "status": name}}
    code = "context_length_exceeded" if "context" in message else None
    return {"error": {"message": message, "type": kind, "param": None, "code": code}}


def whole(dialect, reply, about):
    return _WRITERS[dialect][0](reply, about)


def stream(dialect, reply, about):
    chunks = list(_WRITERS[dialect][1](reply, about))
    if reply.breaks:
        last = max(n for n, chunk in enumerate(chunks) if _is_content(chunk))
        chunks[last:] = [error(dialect, 529, "Overloaded")] if reply.breaks == "error" else []
    events = [(f"event: {c['type']}\n" if "type" in c else "") + f"data: {json.dumps(c)}\n\n" for c in chunks]
    return events + ["data: [DONE]\n\n"] * (dialect == "openai-chat" and not reply.breaks)


def _is_content(chunk):
    if "choices" in chunk:
        return bool(chunk["choices"][0]["delta"])
    return "candidates" in chunk or ("delta" in chunk and "usage" not in chunk)


def _halves(text):
    return [half for half in (text[: len(text) // 2], text[len(text) // 2 :]) if half]


def _chat(reply, about):
    message = {"role": "assistant", "content": reply.text or None}
    if reply.calls:
        message["tool_calls"] = [_chat_call(call, call.text) for call in reply.calls]
    stop = "length" if reply.cut else "tool_calls" if reply.calls else "stop"
    return {
        "id": f"chatcmpl-{about.number}",
        "object": "chat.completion",
        "created": 1,
        "model": about.model,
        "choices": [{"index": 0, "message": message, "finish_reason": stop}],
        "usage": {"prompt_tokens": about.tokens, "completion_tokens": 9, "total_tokens": about.tokens + 9},
    }


def _chat_call(call, arguments):
    return {"id": call.id, "type": "function", "function": {"name": call.tool, "arguments": arguments}}


def _chat_chunks(reply, about):
    body = _chat(reply, about) | {"object": "chat.completion.chunk"}
    deltas = [{"role": "assistant", "content": ""}, *({"content": half} for half in _halves(reply.text))]
    for n, call in enumerate(reply.calls):
        deltas.append({"tool_calls": [{"index": n, **_chat_call(call, "")}]})
        deltas += [{"tool_calls": [{"index": n, "function": {"arguments": half}}]} for half in _halves(call.text)]
    for delta in deltas:
        yield body | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}], "usage": None}
    yield body | {"choices": [{"index": 0, "delta": {}, "finish_reason": body["choices"][0]["finish_reason"]}]}


def _message(reply, about):
    content = [{"type": "text", "text": reply.text}] if reply.text else []
    content += [{"type": "tool_use", "id": c.id, "name": c.tool, "input": _object(c.text)} for c in reply.calls]
    return {
        "id": f"msg_{about.number}",
        "type": "message",
        "role": "assistant",
        "model": about.model,
        "content": content,
        "stop_reason": "max_tokens" if reply.cut else "tool_use" if reply.calls else "end_turn",
        "stop_sequence": None,
        "usage": {"input_tokens": about.tokens, "output_tokens": 9},
    }


def _object(text):
    """Unstreamed, Anthropic has no way to send malformed arguments."""
    try:
        return json.loads(text)
    except ValueError:
        return {}


def _message_chunks(reply, about):
    body = _message(reply, about)
    yield {"type": "message_start", "message": body | {"content": [], "stop_reason": None}}
    texts = [reply.text] * bool(reply.text) + [call.text for call in reply.calls]
    for n, (block, text) in enumerate(zip(body["content"], texts, strict=True)):
        is_text = block["type"] == "text"
        empty = {"text": ""} if is_text else {"input": {}}
        yield {"type": "content_block_start", "index": n, "content_block": block | empty}
        kind, key = ("text_delta", "text") if is_text else ("input_json_delta", "partial_json")
        for half in _halves(text):
            yield {"type": "content_block_delta", "index": n, "delta": {"type": kind, key: half}}
        yield {"type": "content_block_stop", "index": n}
    stop = {"stop_reason": body["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": stop, "usage": body["usage"]}
    yield {"type": "message_stop"}


def _response(reply, about):
    text = {"type": "output_text", "text": reply.text, "annotations": []}
    output = [{"type": "message", "role": "assistant", "content": [text]}] if reply.text else []
    output += [{"type": "function_call", "call_id": c.id, "name": c.tool, "arguments": c.text} for c in reply.calls]
    return {
        "id": f"resp_{about.number}",
        "object": "response",
        "created_at": 1,
        "model": about.model,
        "status": "incomplete" if reply.cut else "completed",
        "incomplete_details": {"reason": "max_output_tokens"} if reply.cut else None,
        "output": [
            item | {"id": f"{'fc' if 'call_id' in item else 'msg'}_{about.number}_{n}", "status": "completed"}
            for n, item in enumerate(output)
        ],
        "usage": {"input_tokens": about.tokens, "output_tokens": 9, "total_tokens": about.tokens + 9},
    }


def _response_chunks(reply, about):
    body = _response(reply, about)
    begun = {"status": "in_progress", "output": [], "incomplete_details": None, "usage": None}
    yield {"type": "response.created", "response": body | begun}
    for n, item in enumerate(body["output"]):
        is_text, at = item["type"] == "message", {"output_index": n, "item_id": item["id"], "content_index": 0}
        empty = {"content": []} if is_text else {"arguments": ""}
        yield {
            "type": "response.output_item.added",
            "output_index": n,
            "item": item | empty | {"status": "in_progress"},
        }
        if is_text:
            yield {"type": "response.content_part.added", **at, "part": item["content"][0] | {"text": ""}}
        for half in _halves(reply.text if is_text else item["arguments"]):
            yield {
                "type": f"response.{'output_text' if is_text else 'function_call_arguments'}.delta",
                **at,
                "delta": half,
            }
        yield {"type": "response.output_item.done", "output_index": n, "item": item}
    yield {"type": f"response.{body['status']}", "response": body}


def _candidates(reply, about):
    parts = [{"text": reply.text}] if reply.text else []
    parts += [{"functionCall": {"name": call.tool, "args": _object(call.text)}} for call in reply.calls]
    stop = "MAX_TOKENS" if reply.cut else "STOP"
    usage = {"promptTokenCount": about.tokens, "candidatesTokenCount": 9, "totalTokenCount": about.tokens + 9}
    candidate = {"content": {"role": "model", "parts": parts}, "finishReason": stop, "index": 0}
    return {"responseId": f"gemini-{about.number}", "candidates": [candidate], "usageMetadata": usage}


def _candidate_chunks(reply, about):
    body = _candidates(reply, about)
    [candidate] = body["candidates"]
    parts = [{"text": half} for half in _halves(reply.text)] + candidate["content"]["parts"][bool(reply.text) :]
    for n, part in enumerate(parts, 1):
        ending = {"finishReason": candidate["finishReason"]} if n == len(parts) else {}
        yield body | {"candidates": [{"content": {"role": "model", "parts": [part]}, "index": 0, **ending}]}


_WRITERS = {
    "gemini": (_candidates, _candidate_chunks),
    "openai-chat": (_chat, _chat_chunks),
    "openai-responses": (_response, _response_chunks),
    "anthropic": (_message, _message_chunks),
}
