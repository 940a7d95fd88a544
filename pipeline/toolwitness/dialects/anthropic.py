"""Anthropic Messages."""

from typing import Any

from toolwitness.dialects.blocks import foreign_tools, read_content
from toolwitness.dialects.fields import Json, identifier, mapping, objects, role_of, token_sum, word
from toolwitness.dialects.results import make_result, server_result
from toolwitness.dialects.shape import Call, Path, Reply, Result, Turn
from toolwitness.dialects.streams import OpenBlock

_CALLS = ("tool_use", "server_tool_use", "mcp_tool_use")
_INPUT_COUNTS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


def read_turns(messages: list[Any], root: Path) -> list[Turn]:
    turns = []
    for n, message in objects(messages):
        path = (*root, n)
        parts = read_content(message.get("content"), (*path, "content"), "anthropic", read_tool)
        turns.append(Turn(path, role_of(message), parts + foreign_tools(message, path)))
    return turns


def read_tool(block: Json, path: Path) -> Call | Result | None:
    kind = word(block.get("type"))
    if kind == "text":
        return None
    if kind in _CALLS:
        return value_call(block, path, identifier(block.get("id")), server=kind != "tool_use")
    call_id, content = identifier(block.get("tool_use_id")), block.get("content")
    if kind == "tool_result":
        status = block.get("status")
        result = make_result(path, call_id, None, content, block.get("is_error") is True or status == "failed")
        result.running = status == "running"
        return result
    if kind.endswith("_tool_result") and call_id:
        failed = block.get("is_error") is True or word(mapping(content).get("type")).endswith("_error")
        return server_result(path, call_id, None, content, failed)
    return None


def value_call(block: Json, path: Path, call_id: str | None, *, server: bool) -> Call:
    """A call whose `input` must be an object, as here and in Bedrock."""
    value = block.get("input")
    null = value is None and "input" in block
    return Call(path, call_id, identifier(block.get("name")), value, null_input=null, parsed=True, server=server)


def read_reply(body: Json) -> Reply:
    parts = read_content(body.get("content"), ("response", "content"), "anthropic", read_tool)
    tokens = token_sum(body.get("usage"), *_INPUT_COUNTS)
    return Reply([Turn(("response",), "assistant", parts)], tokens, identifier(body.get("stop_reason")))


def read_chunks(chunks: list[Json]) -> Reply:
    blocks: dict[str | None, OpenBlock] = {}
    message: Json = {}
    usage: Json = {}
    stop, ended = None, False
    for chunk in chunks:
        kind, index, delta = chunk.get("type"), identifier(chunk.get("index")), mapping(chunk.get("delta"))
        if kind == "content_block_delta" and index in blocks:
            blocks[index].pieces.append(word(delta.get("partial_json")) or word(delta.get("text")))
        elif kind == "content_block_start":
            blocks[index] = OpenBlock(mapping(chunk.get("content_block")))
        elif kind == "content_block_stop" and index in blocks:
            blocks[index].closed = True
        elif kind == "message_start":
            message = mapping(chunk.get("message"))
            usage |= mapping(message.get("usage"))
        elif kind == "message_delta":
            stop = identifier(delta.get("stop_reason")) or stop
            usage |= {key: count for key, count in mapping(chunk.get("usage")).items() if count}
        elif kind == "message_stop":
            ended = True
    # With programmatic tool calling, the first event may already hold whole blocks.
    reply = read_reply({**message, "usage": usage})
    reply.stop = stop or reply.stop
    reply.ended = ended or reply.stop is not None
    parts = reply.turns[0].parts
    for block in blocks.values():
        start = {**block.start, "text": block.text} if block.start.get("type") == "text" else block.start
        for part in read_content(start, ("response", "content", len(parts)), "anthropic", read_tool):
            if isinstance(part, Call):
                if not (block.closed or reply.ended):
                    continue
                if block.text:
                    part.arguments, part.parsed, part.null_input = block.text, False, False
            parts.append(part)
    return reply
