"""One history, written as each provider's requests and replies."""

from collections.abc import Callable, Iterable, Iterator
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


class Wire(NamedTuple):
    """How the synthetic agents of one dialect write their traffic."""

    messages: Callable[[DemoTurn], Iterable[Json]]
    request: Callable[[str, list[Json]], Json]  # given the model and the messages
    reply: Callable[[list[Json], int, str], Json]  # given the messages, the input tokens and the stop reason
    stops: tuple[str, str]  # the stop reasons of a reply without calls, and with
    id_prefix: str = "call"


def write_history(dialect: DialectName, turns: list[DemoTurn]) -> list[Json]:
    return [message for turn in turns for message in WIRES[dialect].messages(turn)]


def write_request(route: ModelRoute, turns: list[DemoTurn]) -> Json:
    return WIRES[route.dialect].request(route.model, write_history(route.dialect, turns))


def _tokens_of(said: list[Json]) -> int:
    return len(str(said)) // 4


def write_reply(dialect: DialectName, turn: DemoTurn, input_tokens: int, stop: str | None = None) -> Json:
    wire, has_calls = WIRES[dialect], any(isinstance(part, DemoCall) for part in turn.parts)
    return wire.reply(list(wire.messages(turn)), input_tokens, stop or wire.stops[has_calls])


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


WIRES: dict[DialectName, Wire] = {
    "anthropic": Wire(
        lambda turn: [{"role": turn.role, "content": list(map(_claude, turn.parts))}],
        lambda model, messages: {"model": model, "max_tokens": 2048, "messages": messages},
        lambda said, tokens, stop: {
            "type": "message",
            **said[0],
            "stop_reason": stop,
            "usage": {"input_tokens": tokens, "output_tokens": _tokens_of(said)},
        },
        ("end_turn", "tool_use"),
        "toolu",
    ),
    "bedrock": Wire(
        lambda turn: [{"role": turn.role, "content": list(map(_bedrock, turn.parts))}],
        lambda model, messages: {"modelId": model, "messages": messages},
        lambda said, tokens, stop: {
            "output": {"message": said[0]},
            "stopReason": stop,
            "usage": {"inputTokens": tokens, "outputTokens": _tokens_of(said)},
        },
        ("end_turn", "tool_use"),
        "tooluse",
    ),
    "gemini": Wire(
        lambda turn: [{"role": "user" if turn.role == "user" else "model", "parts": list(map(_gemini, turn.parts))}],
        lambda model, messages: {"contents": messages},
        lambda said, tokens, stop: {
            "candidates": [{"content": said[0], "finishReason": stop}],
            "usageMetadata": {"promptTokenCount": tokens, "candidatesTokenCount": _tokens_of(said)},
        },
        ("STOP", "STOP"),
    ),
    "openai-chat": Wire(
        _chat_messages,
        lambda model, messages: {"model": model, "max_tokens": 2048, "messages": messages},
        lambda said, tokens, stop: {
            "object": "chat.completion",
            "choices": [{"message": said[0], "finish_reason": stop}],
            "usage": {"prompt_tokens": tokens, "completion_tokens": _tokens_of(said)},
        },
        ("stop", "tool_calls"),
    ),
    "openai-responses": Wire(
        lambda turn: (_responses_item(turn.role, part) for part in turn.parts),
        lambda model, messages: {"model": model, "input": messages},
        lambda said, tokens, stop: {
            "object": "response",
            "status": "completed",
            "output": said,
            "usage": {"input_tokens": tokens, "output_tokens": _tokens_of(said)},
        },
        ("", ""),
    ),
}
