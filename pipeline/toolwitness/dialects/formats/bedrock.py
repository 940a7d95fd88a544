"""Amazon Bedrock Converse."""

import re
from collections.abc import Iterator
from typing import Any

from toolwitness.dialects.base import Dialect, Match
from toolwitness.dialects.blocks import foreign_tools, read_content
from toolwitness.dialects.fields import (
    Json,
    identifier,
    mapping,
    objects,
    role_of,
    sequence,
    token_sum,
    word,
)
from toolwitness.dialects.formats.anthropic import is_empty_content, value_call
from toolwitness.dialects.results import make_result
from toolwitness.dialects.shape import Call, Flaw, Path, Reply, Result, Turn
from toolwitness.dialects.streams import OpenBlock, Stream
from toolwitness.events.values import as_text

_MESSAGE: Path = ("response", "output", "message")
_TOOL_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
_INPUT_COUNTS = ("inputTokens", "cacheReadInputTokens", "cacheWriteInputTokens")


class Bedrock(Dialect):
    name = "bedrock"
    endpoint = r"/converse(-stream)?$"
    block_types = frozenset({"reasoningContent", "cachePoint", "guardContent", "citationsContent"})
    tool_block_types = frozenset({"toolUse", "toolResult"})
    has_untyped_blocks = True
    results_belong = "with all of its round's results in the one user message right after {}"
    result_blocks_key = "content"
    alternates_roles = True

    def match_request(self, request: Json) -> Match:
        return Match.NO if request.keys().isdisjoint(("toolConfig", "inferenceConfig", "modelId")) else Match.LIKELY

    def match_reply(self, body: Json) -> Match:
        whole = "stopReason" in body or "message" in mapping(body.get("output"))
        return Match.YES if whole or any(key.startswith(("messageSt", "contentBlock")) for key in body) else Match.NO

    def read_message(self, message: Any, path: Path) -> Turn | None:
        return _turn(message, path) if isinstance(message, dict) else None

    def flaws_in(self, message: Json, path: Path) -> Iterator[Flaw]:
        if is_empty_content(message.get("content")):
            yield Flaw("empty_message", path)
            return
        for n, block in objects(message.get("content")):
            at, call, result = (*path, "content", n), mapping(block.get("toolUse")), mapping(block.get("toolResult"))
            if block.get("text") == "":
                yield Flaw("empty_text", at)
            if call or result:
                yield Flaw("tool_block", at)
            if call and not _TOOL_NAME.fullmatch(word(call.get("name"))):
                yield Flaw("tool_name", (*at, "toolUse", "name"))
            if not isinstance(result.get("content", []), list):
                yield Flaw("wrong_type", (*at, "toolResult", "content"))
            for m, inner in objects(result.get("content")):
                if not isinstance(inner.get("json"), dict | None):  # exports write null for each field that is unset
                    yield Flaw("wrong_type", (*at, "toolResult", "content", m))

    def read_reply(self, body: Json) -> Reply:
        message = {**mapping(mapping(body.get("output")).get("message")), "role": "assistant"}
        tokens = token_sum(body.get("usage"), *_INPUT_COUNTS)
        return Reply([_turn(message, _MESSAGE)], tokens, identifier(body.get("stopReason")))

    def read_stream(self, stream: Stream, *, failed: bool) -> Reply | None:
        blocks: dict[str | None, OpenBlock] = {}
        stop = usage = None
        for chunk in stream.chunks:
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
        reply = self.read_reply({"output": {"message": {"content": content}}, "usage": usage, "stopReason": stop})
        for part in reply.turns[0].parts:
            if isinstance(part, Call):
                part.parsed = False  # a stream delivers the input as text
        reply.ended = stop is not None
        return reply

    def write_result(self, call: Call, text: str, *, is_error: bool, item: Json, message: Json) -> Json | None:
        status = "error" if is_error else "success"
        return {"toolResult": {"toolUseId": call.id, "content": [{"text": text}], "status": status}}

    def write_field(self, key: str, value: Any) -> Any:
        if key != "content":  # one block of the content, whose `json` is no object
            return {"text": as_text(value["json"])}
        return [{"json": value} if isinstance(value, dict) else {"text": as_text(value)}]

    def write_text(self, text: str, role: str = "user") -> Json:
        return {"text": text}

    def id_field(self, part: Call | Result) -> str:
        return "toolUseId"


DIALECT = Bedrock()


def read_tool(block: Json, path: Path) -> Call | Result | None:
    if isinstance(use := block.get("toolUse"), dict):
        return value_call(use, path, identifier(use.get("toolUseId")), server=use.get("type") == "server_tool_use")
    if isinstance(result := block.get("toolResult"), dict):
        failed = result.get("status") == "error"
        return make_result(path, identifier(result.get("toolUseId")), None, result.get("content"), failed)
    return None


def _turn(message: Json, path: Path) -> Turn:
    role = role_of(message)
    parts = read_content(message.get("content"), (*path, "content"), DIALECT, read_tool)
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
