"""Gemini generateContent, with keys in camelCase or, as Python dumps them, in snake_case."""

from typing import Any

from toolwitness.dialects.blocks import read_content
from toolwitness.dialects.fields import Json, identifier, mapping, objects, role_of, sequence, token_sum
from toolwitness.dialects.results import is_placeholder, make_result, server_result
from toolwitness.dialects.shape import Call, Path, Reply, Result, Turn

_CONTENT: Path = ("response", "candidates", 0, "content")


def read_turns(contents: list[Any], root: Path) -> list[Turn]:
    # The SDKs also take a bare text or part in place of a turn.
    return [
        _turn(content, (*root, n))
        if isinstance(content, dict) and ("parts" in content or "role" in content)
        else Turn((*root, n), "user", read_content(content, (*root, n), "gemini", read_tool))
        for n, content in enumerate(contents)
    ]


def read_tool(part: Json, path: Path) -> Call | Result | None:
    if call := _either(part, "functionCall", "function_call"):
        signed = bool(part.get("thoughtSignature") or part.get("thought_signature"))
        name = identifier(call.get("name"))
        return Call(path, identifier(call.get("id")), name, call.get("args"), parsed=True, signed=signed)
    if answer := _either(part, "functionResponse", "function_response"):
        response = answer.get("response")
        error = mapping(response).get("error")
        result = make_result(path, identifier(answer.get("id")), identifier(answer.get("name")), response, bool(error))
        result.running = (answer.get("willContinue") or answer.get("will_continue")) is True
        result.added = any(isinstance(text, str) and is_placeholder(text) for text in mapping(response).values())
        return result
    if call := _either(part, "toolCall", "tool_call"):
        tool = identifier(call.get("toolType") or call.get("tool_type"))
        return Call(path, identifier(call.get("id")), tool, call.get("args"), parsed=True, server=True)
    if answer := _either(part, "toolResponse", "tool_response"):
        return server_result(path, identifier(answer.get("id")), None, answer.get("response"))
    return None


def read_reply(body: Json) -> Reply:
    reply = read_chunks([body])
    reply.ended = True
    return reply


def read_chunks(chunks: list[Json]) -> Reply:
    parts: list[Any] = []
    opening: Json | None = None  # the first piece of a call whose arguments are streamed
    stop = tokens = None
    for chunk in chunks:
        chunk = mapping(chunk.get("response")) or chunk  # Code Assist wraps each one
        usage = _either(chunk, "usageMetadata", "usage_metadata")
        tokens = token_sum(usage, "promptTokenCount", "prompt_token_count") or tokens
        feedback = _either(chunk, "promptFeedback", "prompt_feedback")
        stop = identifier(feedback.get("blockReason") or feedback.get("block_reason")) or stop
        candidate = next((each for _, each in objects(chunk.get("candidates")) if not each.get("index")), {})
        stop = identifier(candidate.get("finishReason") or candidate.get("finish_reason")) or stop
        for part in sequence(mapping(candidate.get("content")).get("parts")):
            call = mapping(part).get("functionCall", mapping(part).get("function_call"))
            if not isinstance(call, dict):
                parts.append(part)
            elif call.get("willContinue") or call.get("will_continue"):
                opening = opening or part
            else:
                parts.append(opening or part)
                opening = None
    if opening and stop:
        parts.append(opening)
    return Reply([_turn({"role": "model", "parts": parts}, _CONTENT)], tokens, stop, ended=stop is not None)


def _turn(content: Json, path: Path) -> Turn:
    role = role_of(content)
    parts = read_content(content.get("parts"), (*path, "parts"), "gemini", read_tool)
    return Turn(path, "user" if role == "tool" else role, parts)


def _either(holder: Json, camel: str, snake: str) -> Json:
    return mapping(holder.get(camel) or holder.get(snake))
