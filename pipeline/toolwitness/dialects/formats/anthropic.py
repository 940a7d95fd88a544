"""Anthropic Messages."""

from collections.abc import Iterable, Iterator
from typing import Any

from toolwitness.dialects.base import Dialect, Match
from toolwitness.dialects.blocks import foreign_tools, read_content
from toolwitness.dialects.fields import (
    Json,
    first_tool,
    identifier,
    mapping,
    objects,
    role_of,
    token_sum,
    word,
)
from toolwitness.dialects.images import longer_side, true_type
from toolwitness.dialects.results import is_block_list, make_result, server_result
from toolwitness.dialects.shape import Block, Call, Flaw, Part, Path, Reply, Result, Turn
from toolwitness.dialects.streams import OpenBlock, Stream

_CALLS = ("tool_use", "server_tool_use", "mcp_tool_use")
_INPUT_COUNTS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


class Anthropic(Dialect):
    name = "anthropic"
    endpoint = r"/v1/messages(/count_tokens)?$"
    block_types = frozenset({"thinking", "redacted_thinking", "search_result", "container_upload", "image", "document"})
    tool_block_types = frozenset({*_CALLS, "tool_result"})
    server_state_keys = ("thread",)
    results_belong = "at the start of the user turn right after {}"
    result_blocks_key = "content"
    merges_same_role = True
    pairs_server_tools = True
    alternates_roles = True

    def match_request(self, request: Json) -> Match:
        declared = "input_schema" in first_tool(request) or "anthropic_version" in request
        return Match.LIKELY if declared else Match.NO

    def match_reply(self, body: Json) -> Match:
        if word(body.get("type")).startswith(("message_", "content_block_")):
            return Match.YES
        has_blocks = isinstance(body.get("content"), list) and not body.get("tool_calls") and "messages" not in body
        return Match.LIKELY if has_blocks else Match.NO

    def read_message(self, message: Any, path: Path) -> Turn | None:
        if not isinstance(message, dict):
            return None
        parts = read_content(message.get("content"), (*path, "content"), self, read_tool)
        _withdraw_calls(parts, None)
        return Turn(path, role_of(message), parts + foreign_tools(message, path))

    def continues_on_server(self, request: Json) -> bool:
        return mapping(request.get("thread")).get("type") not in (None, "create")

    def flaws_in(self, message: Json, path: Path) -> Iterator[Flaw]:
        content, role = message.get("content"), role_of(message)
        if role != "system" and is_empty_content(content):
            yield Flaw("empty_message", path)
        elif isinstance(content, list):
            for n, block in objects(content):
                yield from _flaws_of_block(block, (*path, "content", n))
                if block.get("type") == "text" and block.get("text") == "":
                    yield Flaw("empty_text", (*path, "content", n))

    def read_reply(self, body: Json) -> Reply:
        parts = read_content(body.get("content"), ("response", "content"), DIALECT, read_tool)
        tokens = token_sum(body.get("usage"), *_INPUT_COUNTS)
        _withdraw_calls(parts, stop := identifier(body.get("stop_reason")))
        return Reply([Turn(("response",), "assistant", parts)], tokens, stop)

    def read_stream(self, stream: Stream, *, failed: bool) -> Reply | None:
        if "content" in stream.chunks[0]:
            return None  # a whole response
        blocks: dict[str | None, OpenBlock] = {}
        message: Json = {}
        usage: Json = {}
        stop, ended = None, False
        for chunk in stream.chunks:
            kind, index, delta = chunk.get("type"), identifier(chunk.get("index")), mapping(chunk.get("delta"))
            if kind == "content_block_delta" and index in blocks:
                blocks[index].pieces.append(word(delta.get("partial_json")) or word(delta.get("text")))
            elif kind == "content_block_start":
                blocks[index] = OpenBlock(mapping(chunk.get("content_block")))
            elif kind == "content_block_stop" and index in blocks:
                blocks[index].closed = True
                if chunk.get("incomplete") is True:  # the provider leaves it out of the message
                    del blocks[index]
            elif kind == "message_start":
                message = mapping(chunk.get("message"))
                usage |= mapping(message.get("usage"))
            elif kind == "message_delta":
                stop = identifier(delta.get("stop_reason")) or stop
                usage |= {key: count for key, count in mapping(chunk.get("usage")).items() if count}
            elif kind == "message_stop":
                ended = True
        # With programmatic tool calling, the first event may already hold whole blocks.
        reply = self.read_reply({**message, "usage": usage})
        reply.stop = stop or reply.stop
        reply.ended = ended or reply.stop is not None
        _add_blocks(reply, blocks.values())
        _withdraw_calls(reply.turns[0].parts, reply.stop)
        return reply

    def write_result(self, call: Call, text: str, *, is_error: bool, item: Json, message: Json) -> Json | None:
        # Anthropic refuses an empty error.
        failure = {"is_error": True, "content": text or "(empty)"} if is_error else {}
        return {"type": "tool_result", "tool_use_id": call.id, "content": text, **failure}

    def id_field(self, part: Call | Result) -> str:
        return "id" if isinstance(part, Call) else "tool_use_id"


def _withdraw_calls(parts: list[Part], stop: str | None) -> None:
    """Those of a model that went on to refuse, whether or not another took over at a `fallback` block."""
    is_refused = stop == "refusal"
    for part in reversed(parts):
        if isinstance(part, Block):
            is_refused = is_refused or part.type == "fallback"
        elif is_refused and isinstance(part, Call):
            part.withdrawn = part.asynchronous = True


def _add_blocks(reply: Reply, blocks: Iterable[OpenBlock]) -> None:
    """A call whose block was never closed is left out, unless the reply ended."""
    parts = reply.turns[0].parts
    for block in blocks:
        start = {**block.start, "text": block.text} if block.start.get("type") == "text" else block.start
        for part in read_content(start, ("response", "content", len(parts)), DIALECT, read_tool):
            if isinstance(part, Call) and block.text:
                part.arguments, part.parsed, part.null_input = block.text, False, False
            if block.closed or reply.ended or not isinstance(part, Call):
                parts.append(part)


DIALECT = Anthropic()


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


def _flaws_of_block(block: Json, path: Path) -> Iterator[Flaw]:
    kind, content = block.get("type"), block.get("content")
    if block.get("cache_control"):
        yield Flaw("cache_mark", (*path, "cache_control"))
    if kind == "thinking" and not block.get("signature"):
        yield Flaw("unsigned_thinking", path)
    elif kind == "image":
        source = mapping(block.get("source"))
        yield Flaw("image", path, longer_side(source.get("data")))
        if true_type(source.get("data"), source.get("media_type")):
            yield Flaw("media_type", (*path, "source", "media_type"))
    elif kind == "tool_result" and not (content is None or isinstance(content, str) or is_block_list(content)):
        yield Flaw("wrong_type", (*path, "content"))
    elif kind == "tool_result":
        for n, inner in objects(content):
            yield from _flaws_of_block(inner, (*path, "content", n))


def is_empty_content(content: Any) -> bool:
    """Nothing at all, or only white space. A single empty text block is a flaw of its own."""
    if isinstance(content, list):
        texts = [mapping(block).get("text") for block in content]
        return all(isinstance(text, str) and not text.strip() for text in texts) and (any(texts) or not texts)
    return isinstance(content, str) and not content.strip()


def value_call(block: Json, path: Path, call_id: str | None, *, server: bool) -> Call:
    """A call whose `input` must be an object, as here and in Bedrock."""
    value = block.get("input")
    null = value is None and "input" in block
    return Call(path, call_id, identifier(block.get("name")), value, null_input=null, parsed=True, server=server)
