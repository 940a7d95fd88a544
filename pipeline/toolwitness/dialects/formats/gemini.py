"""Gemini generateContent, with keys in camelCase or, as Python dumps them, in snake_case."""

from collections.abc import Iterator
from typing import Any

from toolwitness.dialects.base import Dialect, Match
from toolwitness.dialects.blocks import read_content
from toolwitness.dialects.fields import (
    Json,
    identifier,
    mapping,
    objects,
    role_of,
    sequence,
    token_sum,
    without_nulls,
)
from toolwitness.dialects.results import is_placeholder, make_result, server_result
from toolwitness.dialects.shape import Call, Flaw, Path, Reply, Result, Turn
from toolwitness.dialects.streams import Stream

_CONTENT: Path = ("response", "candidates", 0, "content")


class Gemini(Dialect):
    name = "gemini"
    endpoint = r":(stream)?generatecontent$"
    history_key = "contents"
    takes_bare_message = True
    server_state_keys = ("cachedContent", "cached_content")
    block_types = frozenset(
        {"inlineData", "inline_data", "fileData", "file_data"}
        | {"executableCode", "executable_code", "codeExecutionResult", "code_execution_result"}
    )
    results_belong = "in the user turn right after {}"
    result_blocks_key = "parts"
    records_signatures = True

    def match_message(self, message: Json) -> Match:
        parts = objects(message.get("parts"))
        return Match.LIKELY if parts and "type" not in parts[0][1] else Match.NO

    def is_message(self, item: Json) -> bool:
        return item.keys() == {"parts"} and bool(objects(item["parts"]))

    def match_reply(self, body: Json) -> Match:
        fields = mapping(body.get("response") or body).keys()
        return Match.NO if fields.isdisjoint(("candidates", "usageMetadata", "promptFeedback")) else Match.YES

    def read_message(self, message: Any, path: Path) -> Turn | None:
        if isinstance(message, dict) and ("parts" in message or "role" in message):
            return _turn(message, path)
        # The SDKs also take a bare text or part in place of a turn.
        return Turn(path, "user", read_content(message, path, self, read_tool))

    def flaws_in(self, message: Json, path: Path) -> Iterator[Flaw]:
        for n, part in objects(message.get("parts")):
            for key in ("functionResponse", "function_response"):
                if not isinstance(mapping(part.get(key)).get("response"), dict | None):
                    yield Flaw("wrong_type", (*path, "parts", n, key, "response"))

    def read_reply(self, body: Json) -> Reply:
        reply = _assemble([body])
        reply.ended = True
        return reply

    def read_stream(self, stream: Stream, *, failed: bool) -> Reply | None:
        return _assemble(stream.chunks)

    def is_ignored(self, turn: Turn) -> bool:
        return turn.is_closing_chunk

    def continues(self, previous: Turn, turn: Turn) -> bool:
        return previous.first_call is not None and turn.first_call is not None

    def write_result(self, call: Call, text: str, *, is_error: bool, item: Json, message: Json) -> Json | None:
        key = "function_response" if item.get("function_call") else "functionResponse"
        return {key: without_nulls(id=call.id, name=call.tool, response={"error" if is_error else "output": text})}

    def write_field(self, key: str, value: Any) -> Any:
        return {"output": value}

    def write_text(self, text: str, role: str = "user") -> Json:
        return {"text": text}

    def id_field(self, part: Call | Result) -> str:
        return "id"

    def holds_parsed_arguments(self, path: Path, current: Any) -> bool:
        return path[-1] == "args" or super().holds_parsed_arguments(path, current)


DIALECT = Gemini()


def read_tool(part: Json, path: Path) -> Call | Result | None:
    if call := _either(part, "functionCall", "function_call"):
        signed = bool(part.get("thoughtSignature") or part.get("thought_signature"))
        name = identifier(call.get("name"))
        return Call(path, identifier(call.get("id")), name, call.get("args"), parsed=True, signed=signed)
    if answer := _either(part, "functionResponse", "function_response"):
        response = answer.get("response")
        error = mapping(response).get("error")
        result = make_result(path, identifier(answer.get("id")), identifier(answer.get("name")), response, bool(error))
        result.has_media = bool(answer.get("parts"))
        result.running = (answer.get("willContinue") or answer.get("will_continue")) is True
        result.added = any(isinstance(text, str) and is_placeholder(text) for text in mapping(response).values())
        return result
    if call := _either(part, "toolCall", "tool_call"):
        tool = identifier(call.get("toolType") or call.get("tool_type"))
        return Call(path, identifier(call.get("id")), tool, call.get("args"), parsed=True, server=True)
    if answer := _either(part, "toolResponse", "tool_response"):
        return server_result(path, identifier(answer.get("id")), None, answer.get("response"))
    return None


def _assemble(chunks: list[Json]) -> Reply:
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
    parts = read_content(content.get("parts"), (*path, "parts"), DIALECT, read_tool)
    return Turn(path, "user" if role == "tool" else role, parts)


def _either(holder: Json, camel: str, snake: str) -> Json:
    return mapping(holder.get(camel) or holder.get(snake))
