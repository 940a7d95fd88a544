"""Messages as the OpenTelemetry GenAI conventions spell them: a `role` and typed `parts`."""

from typing import Any

from toolwitness.dialects.blocks import read_content
from toolwitness.dialects.fields import Json, decoded, identifier, objects, role_of, token_sum
from toolwitness.dialects.results import is_placeholder, result_text, server_result
from toolwitness.dialects.shape import Call, Path, Reply, Result, Turn


def read_turns(messages: list[Any], root: Path) -> list[Turn]:
    return [
        Turn((*root, n), role_of(message), read_content(message.get("parts"), (*root, n, "parts"), "otel", read_tool))
        for n, message in objects(messages)
    ]


def read_tool(part: Json, path: Path) -> Call | Result | None:
    kind, call_id, tool = part.get("type"), identifier(part.get("id")), identifier(part.get("name"))
    if kind == "tool_call":
        return Call(path, call_id, tool, part.get("arguments"))
    if kind == "tool_call_response":
        # Earlier drafts of the conventions called the field `result`.
        text = result_text(part.get("response", part.get("result")))
        return Result(path, call_id, tool, text, added=is_placeholder(text or ""))
    if kind == "server_tool_call":
        return Call(path, call_id, tool, part.get(kind), free_text=True, server=True)
    if kind == "server_tool_call_response":
        return server_result(path, call_id, tool, part.get(kind))
    return None


def read_reply(body: Json) -> Reply:
    """Each output message is one choice, and only the first is read."""
    first = [message for _, message in objects(decoded(body.get("messages")))[:1]]
    stop = identifier(first[0].get("finish_reason")) if first else None
    return Reply(read_turns(first, ("response", "messages")), token_sum(body.get("usage"), "input_tokens"), stop)
