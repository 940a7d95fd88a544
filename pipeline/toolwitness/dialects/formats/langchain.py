"""LangChain messages, as `messages_to_dict`, `dumpd` or `model_dump` spell them."""

from collections import defaultdict, deque
from typing import Any

from toolwitness.dialects.base import Dialect, Match
from toolwitness.dialects.blocks import read_block, read_content
from toolwitness.dialects.fields import (
    Json,
    identifier,
    known_role,
    mapping,
    objects,
    role_of,
    sequence,
    token_sum,
    word,
)
from toolwitness.dialects.formats import openai_chat
from toolwitness.dialects.formats.carried import read_any_tool
from toolwitness.dialects.results import make_result
from toolwitness.dialects.shape import Call, Part, Path, Reply, Turn
from toolwitness.dialects.stops import mark_cut_off

_KINDS = ("human", "ai", "system", "tool", "function", "chat", "remove")


class LangChain(Dialect):
    name = "langchain"
    block_types = frozenset({"non_standard", "text-plain", "reasoning_content"})
    is_framework = True
    keeps_empty_lists = True

    def match_message(self, message: Json) -> Match:
        return Match.WRAPS if unwrap(message) else Match.NO

    def is_message(self, item: Json) -> bool:
        return unwrap(item) is not None

    def is_envelope(self, message: Json) -> bool:
        return unwrap(message) is not None

    def match_reply(self, body: Json) -> Match:
        return Match.YES if unwrap(body) else Match.NO

    def read_message(self, message: Any, path: Path) -> Turn | None:
        return _turn(message, path) if isinstance(message, dict) else None

    def read_reply(self, body: Json) -> Reply:
        turn, found = _turn(body, ("response",)), unwrap(body)
        fields = found[1] if found else {}
        return Reply([turn] if turn else [], token_sum(fields.get("usage_metadata"), "input_tokens"), _stop(fields))

    def write_result(self, call: Call, text: str, *, is_error: bool, item: Json, message: Json) -> Json | None:
        status = "error" if is_error else "success"
        own = _message_like(
            message, "tool", {"content": text, "name": call.tool, "tool_call_id": call.id, "status": status}
        )
        return own or openai_chat.DIALECT.write_result(call, text, is_error=is_error, item=item, message=message)

    def write_user_message(self, text: str, media: list[Json], *, neighbour: Json) -> Json:
        plain = super().write_user_message(text, media, neighbour=neighbour)
        return _message_like(neighbour, "human", {"content": plain["content"]}) or plain

    def copies_of_calls(self, message: Json, turn: Turn) -> dict[Path, list[Path]]:
        """A call in `tool_calls` is repeated in the message's content and in its chunks."""
        copies: dict[Path, list[Path]] = {}
        if turn.role != "assistant" or not (found := unwrap(message)):
            return copies
        _, fields, inside = found
        for key in ("content", "tool_call_chunks"):
            listed: defaultdict[str | None, list[Call]] = defaultdict(list)
            for part in reversed(turn.parts):
                if isinstance(part, Call) and "content" not in part.path:
                    listed[part.id].append(part)
            for n, block in objects(fields.get(key)):
                path = (*turn.path, *inside, key, n)
                ids = [each.id for each in read_any_tool(block, path) if isinstance(each, Call)]
                for call_id in ids if key == "content" else [identifier(block.get("id"))]:
                    if listed[call_id]:
                        copies.setdefault(listed[call_id].pop().path, []).append(path)
        return copies


DIALECT = LangChain()


def unwrap(message: Json) -> tuple[str, Json, Path] | None:
    """A message's kind, its fields and the path to them; None if it is not LangChain's."""
    name = word(message.get("type"))
    key = "kwargs" if name == "constructor" else "data"
    if name == "constructor":
        name = word((sequence(message.get("id")) or [""])[-1])
    kind = name.removesuffix("Chunk").removesuffix("Message").lower()
    if kind not in _KINDS:
        return None
    if isinstance(fields := message.get(key), dict):
        return (kind, fields, (key,)) if key == "kwargs" or "content" in fields else None
    return (kind, message, ()) if "content" in message else None


def _message_like(neighbour: Json, kind: str, fields: Json) -> Json | None:
    """A new message, serialised in the same way as `neighbour`. None if that is not a LangChain message."""
    if not (found := unwrap(neighbour)):
        return None
    fields = {"type": kind, **fields}
    if found[2] == ("kwargs",):
        name = [*sequence(neighbour["id"])[:-1], f"{kind.title()}Message"]
        return {"lc": 1, "type": "constructor", "id": name, "kwargs": fields}
    return {"type": kind, "data": fields} if found[2] else fields


def _turn(message: Json, path: Path) -> Turn | None:
    if not (found := unwrap(message)):
        return openai_chat.read_turn(message, path)  # LangChain also accepts Chat Completions messages
    kind, fields, inside = found
    if kind == "remove":
        return None
    role, content, at = known_role(kind) or role_of(fields), fields.get("content"), (*path, *inside)
    if role == "tool":
        call_id, tool = identifier(fields.get("tool_call_id")), identifier(fields.get("name"))
        return Turn(path, role, [make_result(path, call_id, tool, content, fields.get("status") == "error")])
    turn = Turn(path, role, _content(content, (*at, "content")))
    if role == "assistant":
        turn.parts = _with_listed_calls(turn.parts, fields, at)
        mark_cut_off([turn], _stop(fields))
    return turn


def _content(content: Any, path: Path) -> list[Part]:
    if not isinstance(content, list):
        return read_content(content, path, DIALECT)
    parts: list[Part] = []
    for n, block in enumerate(content):
        found = read_any_tool(block, (*path, n)) if isinstance(block, dict) else []
        if found and isinstance(call := found[0], Call):
            # A streamed block holds its input as text. It is null, empty or {} while the text is elsewhere.
            call.arguments = word(block.get("partial_json")) or call.arguments
            call.parsed = call.null_input = False
        parts += found or [read_block(block, (*path, n), DIALECT)]
    return parts


def _with_listed_calls(content: list[Part], fields: Json, path: Path) -> list[Part]:
    """Add the calls of `tool_calls` to the content's parts, so that each call appears once.

    `tool_calls` repeats the call blocks of `content`, but leniently parsed, so the raw argument text is preferred.
    """
    listed = [
        Call((*path, key, n), identifier(entry.get("id")), identifier(entry.get("name")), entry.get("args"))
        for key in ("tool_calls", "invalid_tool_calls")
        for n, entry in objects(fields.get(key))
    ]
    listed = listed or openai_chat.read_calls(mapping(fields.get("additional_kwargs")), (*path, "additional_kwargs"))
    if not listed:
        return content
    raw_text = {identifier(chunk.get("id")): chunk.get("args") for _, chunk in objects(fields.get("tool_call_chunks"))}
    blocks: dict[str | None, deque[Call]] = {}
    for part in content:
        if isinstance(part, Call):
            blocks.setdefault(part.id, deque()).append(part)
    repeated = set()
    for call in listed:
        text = word(raw_text.get(call.id)) if call.id else ""
        if duplicates := blocks.get(call.id):
            duplicate = duplicates.popleft()
            text = text or word(duplicate.arguments)
            call.free_text, call.asynchronous = duplicate.free_text, duplicate.asynchronous
            repeated.add(call.id)
        call.arguments = text if text.strip() else call.arguments
    return [part for part in content if not (isinstance(part, Call) and part.id in repeated)] + [*listed]


def _stop(fields: Json) -> str | None:
    metadata = mapping(fields.get("response_metadata"))
    reasons = (metadata.get(key) for key in ("normalized_finish_reason", "finish_reason", "stop_reason", "stopReason"))
    return identifier(next(filter(None, reasons), mapping(metadata.get("incomplete_details")).get("reason")))
