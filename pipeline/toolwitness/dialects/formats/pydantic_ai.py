"""Pydantic AI's messages, as `all_messages_json` writes them: requests and responses, made of parts."""

from typing import Any

from toolwitness.dialects.base import Dialect, Match
from toolwitness.dialects.blocks import read_block
from toolwitness.dialects.fields import Json, identifier, objects, token_sum, without_nulls, word
from toolwitness.dialects.results import make_result, server_result
from toolwitness.dialects.shape import Block, BlockKind, Call, Part, Path, Reply, Result, Role, Turn
from toolwitness.dialects.stops import mark_cut_off

_SYSTEM_PARTS = ("system-prompt", "instruction")
_BLOCKS: dict[str, BlockKind] = {"thinking": "thinking", "file": "media"} | dict.fromkeys(  # type: ignore[assignment]
    ("text", "user-prompt", "retry-prompt", "retry-feedback", *_SYSTEM_PARTS), "text"
)


class PydanticAI(Dialect):
    name = "pydantic-ai"
    is_framework = True
    results_belong = "in the request right after {}"
    result_blocks_key = "parts"
    merges_same_role = True
    alternates_roles = True

    def match_message(self, message: Json) -> Match:
        return Match.WRAPS if self.is_message(message) else Match.NO

    def is_message(self, item: Json) -> bool:
        return item.get("kind") in ("request", "response") and isinstance(item.get("parts"), list)

    def is_envelope(self, message: Json) -> bool:
        return self.is_message(message)

    def match_reply(self, body: Json) -> Match:
        return Match.WRAPS if self.is_message(body) else Match.NO

    def read_message(self, message: Any, path: Path) -> Turn | None:
        if not isinstance(message, dict):
            return None
        parts = [_part(part, (*path, "parts", n)) for n, part in objects(message.get("parts"))]
        role: Role = "assistant" if message.get("kind") == "response" else "user"
        if parts and all(isinstance(part, Block) and part.type in _SYSTEM_PARTS for part in parts):
            role = "system"
        turn = Turn(path, role, parts)
        mark_cut_off([turn], identifier(message.get("finish_reason")))
        return turn

    def read_reply(self, body: Json) -> Reply:
        turn = self.read_message(body, ("response",))
        return Reply([turn] if turn else [], token_sum(body.get("usage"), "input_tokens"))

    def write_result(self, call: Call, text: str, *, is_error: bool, item: Json, message: Json) -> Json | None:
        outcome = "failed" if is_error else None
        return without_nulls(
            part_kind="tool-return", tool_name=call.tool, tool_call_id=call.id, content=text, outcome=outcome
        )

    def write_results_message(self, results: list[Any]) -> Json:
        return {"kind": "request", "parts": results}

    def write_text(self, text: str, role: str = "user") -> Json:
        return {"part_kind": "text" if role == "assistant" else "user-prompt", "content": text}

    def write_user_message(self, text: str, media: list[Json], *, neighbour: Json) -> Json:
        return {"kind": "request", "parts": [self.write_text(text)]}

    def id_field(self, part: Call | Result) -> str:
        return "tool_call_id"


DIALECT = PydanticAI()


def _part(part: Json, path: Path) -> Part:
    kind, content = word(part.get("part_kind")), part.get("content")
    call_id, tool = identifier(part.get("tool_call_id")), identifier(part.get("tool_name"))
    failed = kind == "retry-prompt" or part.get("outcome") not in (None, "success")
    if kind in ("tool-call", "builtin-tool-call"):
        return Call(path, call_id, tool, part.get("args"), server=kind != "tool-call")
    if kind == "builtin-tool-return":
        return server_result(path, call_id, tool, content, failed)
    if kind == "tool-return" or (kind == "retry-prompt" and tool):  # without a tool, a retry is about the reply's text
        return make_result(path, call_id, tool, content, failed)
    if kind in _BLOCKS or (kind.endswith("-delta") and kind != "tool-call-delta"):
        return Block(path, _BLOCKS.get(kind, "other"), kind, part)
    return read_block(part | {"type": kind}, path, DIALECT)
