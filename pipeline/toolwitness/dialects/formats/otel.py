"""Messages as the OpenTelemetry GenAI conventions spell them: a `role` and typed `parts`."""

from typing import Any

from toolwitness.dialects.base import Dialect, Match
from toolwitness.dialects.blocks import read_content
from toolwitness.dialects.fields import (
    Json,
    decoded,
    identifier,
    objects,
    role_of,
    token_sum,
    without_nulls,
)
from toolwitness.dialects.results import make_result, server_result
from toolwitness.dialects.shape import Call, Path, Reply, Result, Turn


class OpenTelemetry(Dialect):
    name = "otel"
    is_framework = True
    results_belong = "right after {}"
    result_blocks_key = "parts"
    omits_invalid_calls = True

    def match_message(self, message: Json) -> Match:
        parts = objects(message.get("parts"))
        return Match.LIKELY if parts and "type" in parts[0][1] else Match.NO

    def is_envelope(self, message: Json) -> bool:
        return "parts" in message

    def match_reply(self, body: Json) -> Match:
        return Match.LIKELY if "messages" in body else Match.NO

    def read_message(self, message: Any, path: Path) -> Turn | None:
        return _turn(message, path) if isinstance(message, dict) else None

    def read_reply(self, body: Json) -> Reply:
        """Each output message is one choice, and only the first is read."""
        first = [message for _, message in objects(decoded(body.get("messages")))[:1]]
        stop = identifier(first[0].get("finish_reason")) if first else None
        turns = [_turn(message, ("response", "messages", 0)) for message in first]
        return Reply(turns, token_sum(body.get("usage"), "input_tokens"), stop)

    def write_result(self, call: Call, text: str, *, is_error: bool, item: Json, message: Json) -> Json | None:
        return without_nulls(type="tool_call_response", id=call.id, name=None if call.id else call.tool, response=text)

    def write_results_message(self, results: list[Any]) -> Json:
        return {"role": "tool", "parts": results}

    def write_text(self, text: str, role: str = "user") -> Json:
        return {"type": "text", "content": text}

    def id_field(self, part: Call | Result) -> str:
        return "id"

    def holds_parsed_arguments(self, path: Path, current: Any) -> bool:
        if path[-1] == "arguments":
            return not isinstance(current, str)
        return super().holds_parsed_arguments(path, current)


DIALECT = OpenTelemetry()


def _turn(message: Json, path: Path) -> Turn:
    return Turn(path, role_of(message), read_content(message.get("parts"), (*path, "parts"), DIALECT, read_tool))


def read_tool(part: Json, path: Path) -> Call | Result | None:
    kind, call_id, tool = part.get("type"), identifier(part.get("id")), identifier(part.get("name"))
    if kind == "tool_call":
        return Call(path, call_id, tool, part.get("arguments"))
    if kind == "tool_call_response":
        # Earlier drafts of the conventions called the field `result`.
        content = part.get("response", part.get("result"))
        return Result(path, call_id, tool, None) if content is None else make_result(path, call_id, tool, content)
    if kind == "server_tool_call":
        return Call(path, call_id, tool, part.get(kind), free_text=True, server=True)
    if kind == "server_tool_call_response":
        return server_result(path, call_id, tool, part.get(kind))
    return None
