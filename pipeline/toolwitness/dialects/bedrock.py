"""Amazon Bedrock Converse."""

from typing import Any

from toolwitness.dialects.anthropic import value_call
from toolwitness.dialects.blocks import foreign_tools, read_content
from toolwitness.dialects.fields import Json, identifier, mapping, objects, role_of, sequence, token_sum, word
from toolwitness.dialects.results import make_result
from toolwitness.dialects.shape import Call, Path, Reply, Result, Turn
from toolwitness.dialects.streams import OpenBlock

_MESSAGE: Path = ("response", "output", "message")
_INPUT_COUNTS = ("inputTokens", "cacheReadInputTokens", "cacheWriteInputTokens")


def read_turns(messages: list[Any], root: Path) -> list[Turn]:
    return [_turn(message, (*root, n)) for n, message in objects(messages)]


def read_tool(block: Json, path: Path) -> Call | Result | None:
    if isinstance(use := block.get("toolUse"), dict):
        return value_call(use, path, identifier(use.get("toolUseId")), server=use.get("type") == "server_tool_use")
    if isinstance(result := block.get("toolResult"), dict):
        failed = result.get("status") == "error"
        return make_result(path, identifier(result.get("toolUseId")), None, result.get("content"), failed)
    return None


def read_reply(body: Json) -> Reply:
    message = {**mapping(mapping(body.get("output")).get("message")), "role": "assistant"}
    tokens = token_sum(body.get("usage"), *_INPUT_COUNTS)
    return Reply([_turn(message, _MESSAGE)], tokens, identifier(body.get("stopReason")))


def read_chunks(chunks: list[Json]) -> Reply:
    blocks: dict[str | None, OpenBlock] = {}
    stop = usage = None
    for chunk in chunks:
        for name, event in chunk.items():
            event = mapping(event)
            if name == "messageStop":
                stop = word(event.get("stopReason"))
            elif name == "metadata":
                usage = event.get("usage")
            elif name.startswith("contentBlock"):
                block = blocks.setdefault(identifier(event.get("contentBlockIndex")), OpenBlock({}))
                block.closed = name == "contentBlockStop"
                block.start |= mapping(event.get("start"))
                block.pieces.append(_piece(mapping(event.get("delta"))))
    content = [_whole(block) for block in blocks.values() if block.closed or stop is not None]
    reply = read_reply({"output": {"message": {"content": content}}, "usage": usage, "stopReason": stop})
    for part in reply.turns[0].parts:
        if isinstance(part, Call):
            part.parsed = False  # a stream delivers the input as text
    reply.ended = stop is not None
    return reply


def _turn(message: Json, path: Path) -> Turn:
    role = role_of(message)
    parts = read_content(message.get("content"), (*path, "content"), "bedrock", read_tool)
    if role == "assistant":
        for part in parts:
            if isinstance(part, Result):
                part.server = True
    return Turn(path, role, parts + foreign_tools(message, path))


def _piece(delta: Json) -> str:
    if result := sequence(delta.get("toolResult")):
        return make_result((), None, None, result).text or ""
    return word(delta.get("text")) or word(mapping(delta.get("toolUse")).get("input"))


def _whole(block: OpenBlock) -> Json:
    for key, field in (("toolUse", "input"), ("toolResult", "content")):
        if key in block.start:
            return {key: {**mapping(block.start[key]), field: block.text}}
    return {"text": block.text}
