"""OpenAI Chat Completions, which many other providers speak too."""

from collections.abc import Iterator
from typing import Any

from toolwitness.dialects.base import Dialect, Match
from toolwitness.dialects.blocks import foreign_tools, read_content
from toolwitness.dialects.fields import (
    Json,
    call_id_of,
    compact,
    first_tool,
    identifier,
    mapping,
    objects,
    role_of,
    sequence,
    token_sum,
    without_nulls,
    word,
)
from toolwitness.dialects.results import is_block_list, make_result
from toolwitness.dialects.shape import Block, Call, Flaw, Path, Reply, Turn
from toolwitness.dialects.streams import OpenBlock, Stream

_SIGNATURE_KEYS = ("extra_content", "provider_specific_fields")  # Google's, and LiteLLM's
_OTHER_OUTPUTS = ("audio", "images")  # which stand beside `content`
_MESSAGE: Path = ("response", "choices", 0, "message")


class OpenAIChat(Dialect):
    name = "openai-chat"
    endpoint = r"/chat/completions$"
    block_types = frozenset({"image_url", "file", "input_audio", "refusal"})
    records_signatures = True

    def match_message(self, message: Json) -> Match:
        has_tools = message.get("tool_calls") or message.get("function_call") or "tool_call_id" in message
        is_result = message.get("role") in ("tool", "function") and "parts" not in message
        return Match.YES if has_tools or is_result else Match.NO

    def match_request(self, request: Json) -> Match:
        return Match.YES if "function" in first_tool(request) or "functions" in request else Match.NO

    def match_reply(self, body: Json) -> Match:
        return Match.YES if "choices" in body else Match.NO

    def read_message(self, message: Any, path: Path) -> Turn | None:
        return read_turn(message, path) if isinstance(message, dict) else None

    def flaws_in(self, message: Json, path: Path) -> Iterator[Flaw]:
        content, calls = message.get("content", ""), message.get("tool_calls")
        if message.get("role") == "tool":
            if not (isinstance(content, str) or is_block_list(content)):
                yield Flaw("wrong_type", (*path, "content"))
            images = (n for n, part in objects(content) if part.get("type") == "image_url")
            yield from (Flaw("image_in_result", (*path, "content", n)) for n in images)
        elif calls == []:
            yield Flaw("empty_calls", (*path, "tool_calls"))
        elif calls and message.get("reasoning_content") is None:
            yield Flaw("no_reasoning", path)
        for n, entry in objects(calls):
            if function := mapping(entry.get("function")):
                if not function.get("name"):
                    yield Flaw("tool_name", (*path, "tool_calls", n, "function", "name"))
                if isinstance(function.get("arguments"), dict):
                    yield Flaw("wrong_type", (*path, "tool_calls", n, "function", "arguments"))

    def read_reply(self, body: Json) -> Reply:
        """Only the first choice is read: the others are alternatives, which the agent does not run."""
        choice = next((choice for _, choice in objects(body.get("choices"))), {})
        message = mapping(choice.get("message"))
        turn = read_turn({**message, "role": "assistant"}, _MESSAGE)
        turn.parts += [Block((*_MESSAGE, key), "media", key, None) for key in _OTHER_OUTPUTS if message.get(key)]
        return Reply([turn], _input_tokens(mapping(body.get("usage"))), identifier(choice.get("finish_reason")))

    def read_stream(self, stream: Stream, *, failed: bool) -> Reply | None:
        text: list[str] = []
        calls: list[OpenBlock] = []
        by_index: dict[str | None, OpenBlock] = {}
        stop = usage = None
        others: Json = {}
        for chunk in stream.chunks:
            usage = chunk.get("usage") or mapping(chunk.get("x_groq")).get("usage") or usage
            for _, choice in objects(chunk.get("choices")):
                if choice.get("index"):
                    continue
                stop = identifier(choice.get("finish_reason")) or stop
                delta = mapping(choice.get("delta"))
                text.append(word(delta.get("content")))
                others |= {key: True for key in _OTHER_OUTPUTS if delta.get(key)}
                legacy = [{"function": delta["function_call"]}] if _filled(delta, "function_call") else None
                for _, piece in objects(delta.get("tool_calls") or legacy):
                    _extend(piece, calls, by_index)
        ended = (stream.done and not failed) or stop is not None
        finished = (
            calls if ended and stop != "error" else [call for call in calls[:-1] if call.text.rstrip().endswith("}")]
        )
        message = {"content": "".join(text), "tool_calls": [_whole(call) for call in finished]} | others
        reply = self.read_reply({"choices": [{"message": message, "finish_reason": stop}], "usage": usage})
        reply.ended = ended
        return reply

    def write_result(self, call: Call, text: str, *, is_error: bool, item: Json, message: Json) -> Json | None:
        role = "function" if call.path[-1] == "function_call" else "tool"
        return without_nulls(role=role, tool_call_id=call.id, name=None if call.id else call.tool, content=text)


DIALECT = OpenAIChat()


def read_turn(message: Json, path: Path) -> Turn:
    role, content = role_of(message), message.get("content")
    if role == "tool":
        # SWE-agent lists the ids that one message answers.
        ids = [message["tool_call_id"]] if "tool_call_id" in message else sequence(message.get("tool_call_ids"))
        tool = identifier(message.get("name")) or identifier(message.get("tool_name"))
        return Turn(path, role, [make_result(path, identifier(each), tool, content) for each in ids or [None]])
    parts = read_content(content, (*path, "content"), DIALECT)
    parts += read_calls(message, path) if "role" in message else foreign_tools(message, path)
    if message.get("tool_calls") and isinstance(content, list):
        listed = {part.id for part in parts if isinstance(part, Call) and part.id}
        for part in parts:  # an export may show each call in the content too
            if isinstance(part, Block) and part.type == "tool_call" and call_id_of(part.raw) in listed:
                part.kind = "foreign"
    return Turn(path, role, parts)


def read_calls(message: Json, path: Path) -> list[Call]:
    if entries := message.get("tool_calls"):
        return [read_call(entry, (*path, "tool_calls", n)) for n, entry in objects(entries)]
    if legacy := _filled(message, "function_call"):
        return [read_call({"function": legacy}, (*path, "function_call"))]
    return []


def read_call(entry: Json, path: Path) -> Call:
    call_id = identifier(entry.get("id"))
    if custom := _filled(entry, "custom"):
        return Call(path, call_id, identifier(custom.get("name")), custom.get("input"), free_text=True)
    function = mapping(entry.get("function")) or entry
    signed = any(map(entry.get, _SIGNATURE_KEYS)) or "__thought__" in (call_id or "")
    return Call(path, call_id, identifier(function.get("name")), function.get("arguments"), signed=signed)


def _filled(holder: Json, key: str) -> Json:
    """Return the object at `key`, or {} if all its values are empty.

    Some servers send unused fields as empty strings.
    """
    value = mapping(holder.get(key))
    return value if any(value.values()) else {}


def _extend(piece: Json, calls: list[OpenBlock], by_index: dict[str | None, OpenBlock]) -> None:
    index, call_id = identifier(piece.get("index")), identifier(piece.get("id"))
    custom = _filled(piece, "custom")
    function = custom or mapping(piece.get("function"))
    name = identifier(function.get("name"))
    call = by_index.get(index)
    # Some servers give every call the same index, or none, and some repeat the name on every piece.
    if call is None or (name and call.start["name"] and _is_another(call, call_id)):
        call = by_index[index] = OpenBlock({"id": None, "name": None, "custom": bool(custom)})
        calls.append(call)
    call.start["id"] = call.start["id"] or call_id
    call.start["name"] = call.start["name"] or name
    if arguments := function.get("arguments") or function.get("input"):
        call.pieces.append(compact(arguments) or "")
        call.closed = call.pieces[-1].startswith("{") and call.pieces[-1].endswith("}") and len(call.pieces) == 1


def _is_another(call: OpenBlock, call_id: str | None) -> bool:
    return call_id != call.start["id"] if call_id and call.start["id"] else call.closed


def _whole(call: OpenBlock) -> Json:
    key, field = ("custom", "input") if call.start["custom"] else ("function", "arguments")
    return {"id": call.start["id"], key: {"name": call.start["name"], field: call.text}}


def _input_tokens(usage: Json) -> int | None:
    prompt = token_sum(usage, "prompt_tokens") or 0
    cached = token_sum(usage.get("prompt_tokens_details"), "cached_tokens")
    cached = token_sum(usage, "cache_read_input_tokens", "cache_creation_input_tokens") or cached or 0
    # Some gateways keep Anthropic's way of counting, in which the prompt's count excludes cached tokens.
    return (prompt + cached if cached > prompt else prompt) or None
