"""One history, spelt as each provider's requests and replies."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import orjson

from toolwitness.events.models import DialectName

Json: TypeAlias = dict[str, Any]


@dataclass
class DemoCall:
    id: str
    tool: str
    arguments: Json | str
    signed: bool = True


class DemoResult(NamedTuple):
    call: DemoCall
    text: str
    is_error: bool = False


Part: TypeAlias = str | DemoCall | DemoResult | Json  # a Json part is sent as it is


class DemoTurn(NamedTuple):
    role: str
    parts: list[Part]


class ModelRoute(NamedTuple):
    dialect: DialectName
    provider: str
    model: str
    url: str
    gateway: str | None = None


def as_text(value: object) -> str:
    return value if isinstance(value, str) else orjson.dumps(value).decode()


def spell_history(dialect: DialectName, turns: list[DemoTurn]) -> list[Json]:
    return [message for turn in turns for message in _messages(dialect, turn)]


def spell_request(route: ModelRoute, turns: list[DemoTurn]) -> Json:
    messages = spell_history(route.dialect, turns)
    match route.dialect:
        case "gemini":
            return {"contents": messages}
        case "bedrock":
            return {"modelId": route.model, "messages": messages}
        case "openai-responses":
            return {"model": route.model, "input": messages}
    return {"model": route.model, "max_tokens": 2048, "messages": messages}


def spell_reply(dialect: DialectName, turn: DemoTurn, input_tokens: int, stop: str | None = None) -> Json:
    messages, calls = list(_messages(dialect, turn)), any(isinstance(part, DemoCall) for part in turn.parts)
    match dialect:
        case "gemini":
            candidate = {"content": messages[0], "finishReason": stop or "STOP"}
            return {"candidates": [candidate], "usageMetadata": {"promptTokenCount": input_tokens}}
        case "openai-responses":
            usage = {"input_tokens": input_tokens}
            return {"object": "response", "status": "completed", "output": messages, "usage": usage}
        case "openai-chat":
            choice = {"message": messages[0], "finish_reason": stop or ("tool_calls" if calls else "stop")}
            return {"object": "chat.completion", "choices": [choice], "usage": {"prompt_tokens": input_tokens}}
    stop = stop or ("tool_use" if calls else "end_turn")
    if dialect == "bedrock":
        return {"output": {"message": messages[0]}, "stopReason": stop, "usage": {"inputTokens": input_tokens}}
    return {"type": "message", **messages[0], "stop_reason": stop, "usage": {"input_tokens": input_tokens}}


def _messages(dialect: DialectName, turn: DemoTurn) -> Iterator[Json]:
    match dialect:
        case "gemini":
            yield {"role": "user" if turn.role == "user" else "model", "parts": list(map(_gemini, turn.parts))}
        case "openai-chat":
            yield from _chat_messages(turn)
        case "openai-responses":
            yield from (_responses_item(turn.role, part) for part in turn.parts)
        case _:
            yield {"role": turn.role, "content": list(map(_bedrock if dialect == "bedrock" else _claude, turn.parts))}


def _claude(part: Part) -> Json:
    match part:
        case DemoCall(id, tool, arguments):
            return {"type": "tool_use", "id": id, "name": tool, "input": arguments}
        case DemoResult(call, text, is_error):
            return {"type": "tool_result", "tool_use_id": call.id, "content": text, "is_error": is_error}
    return {"type": "text", "text": part} if isinstance(part, str) else part


def _bedrock(part: Part) -> Json:
    match part:
        case DemoCall(id, tool, arguments):
            return {"toolUse": {"toolUseId": id, "name": tool, "input": arguments}}
        case DemoResult(call, text, is_error):
            status = "error" if is_error else "success"
            return {"toolResult": {"toolUseId": call.id, "content": [{"text": text}], "status": status}}
    return {"text": part} if isinstance(part, str) else part


def _gemini(part: Part) -> Json:
    match part:
        case DemoCall(id, tool, arguments, signed):
            signature = {"thoughtSignature": "c3ludGhldGlj"} if signed else {}
            return {"functionCall": {"id": id, "name": tool, "args": arguments}, **signature}
        case DemoResult(call, text, is_error):
            response = {"error" if is_error else "output": text}
            return {"functionResponse": {"id": call.id, "name": call.tool, "response": response}}
    return {"text": part} if isinstance(part, str) else part


def _responses_item(role: str, part: Part) -> Json:
    match part:
        case DemoCall(id, tool, arguments):
            return {"type": "function_call", "call_id": id, "name": tool, "arguments": as_text(arguments)}
        case DemoResult(call, text):
            return {"type": "function_call_output", "call_id": call.id, "output": text}
    return {"type": "message", "role": role, "content": part} if isinstance(part, str) else part


def _chat_messages(turn: DemoTurn) -> Iterator[Json]:
    calls, words = [], []
    for part in turn.parts:
        match part:
            case DemoCall(id, tool, arguments):
                function = {"name": tool, "arguments": as_text(arguments)}
                calls.append({"id": id, "type": "function", "function": function})
            case DemoResult(call, text):
                yield {"role": "tool", "tool_call_id": call.id, "content": text}
            case _:
                words.append(as_text(part))
    if calls or words:
        yield {"role": turn.role, "content": "\n".join(words) or None, **({"tool_calls": calls} if calls else {})}
