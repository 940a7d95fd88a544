"""OpenAI Responses. Its history is a flat list, and each item is read as a turn."""

from collections.abc import Iterator
from typing import Any

from toolwitness.dialects.base import Dialect, Match
from toolwitness.dialects.blocks import foreign_tools, read_block, read_content
from toolwitness.dialects.fields import (
    Json,
    identifier,
    mapping,
    objects,
    role_of,
    token_sum,
    without_nulls,
    word,
)
from toolwitness.dialects.results import is_block_list, make_result, server_result
from toolwitness.dialects.shape import Block, Call, Flaw, Part, Path, Reply, Result, Turn
from toolwitness.dialects.streams import Stream

# Each call that the client answers, and the field that holds its arguments.
_CALLS = {
    "function_call": "arguments",
    "custom_tool_call": "input",
    "computer_call": "action",
    "shell_call": "action",
    "local_shell_call": "action",
    "apply_patch_call": "operation",
    "tool_search_call": "arguments",
    "video_read_call": "arguments",
    "video_metadata_call": "arguments",
    "clock_call": "arguments",
    "multi_agent_call": "arguments",
    "program": "code",
}
_OUTPUTS = frozenset({f"{kind}_output" for kind in _CALLS} | {"tool_search_output"})
# The provider runs these, unless the item says `execution: "client"`. Their results are items of their own.
_EITHER_SIDE = ("tool_search", "video_", "clock_", "multi_agent_", "program")
# Each call that the provider runs, and the field of the same item that holds its result, if that is shown.
_HOSTED = {
    "web_search_call": "results",
    "file_search_call": "results",
    "code_interpreter_call": "outputs",
    "image_generation_call": "revised_prompt",
    "mcp_call": "output",
}
_UNFINISHED = ("in_progress", "searching", "interpreting", "generating", "calling")
_ENDINGS = ("response.completed", "response.incomplete", "response.failed", "response.done")
# The other calls want a screenshot, an exit code or a list of tools as their result, which a repair would invent.
_OUTPUT_TYPES = {
    "function_call": "function_call_output",
    "local_shell_call": "function_call_output",
    "custom_tool_call": "custom_tool_call_output",
    "apply_patch_call": "apply_patch_call_output",
}
_ID_PREFIXES = {
    "reasoning": "rs",
    "function_call": "fc",
    "custom_tool_call": "ctc",
    "message": "msg",
    "assistant": "msg",
}
_TEXT_OUTPUTS = ("function_call_output", "custom_tool_call_output")
_ITEM_TYPES = frozenset(
    {*_CALLS, *_OUTPUTS, *_HOSTED, "reasoning", "item_reference", "mcp_approval_request", "mcp_approval_response"}
)


class OpenAIResponses(Dialect):
    name = "openai-responses"
    endpoint = r"/responses(/compact|/input_tokens)?$"
    history_key = "input"
    server_state_keys = ("previous_response_id", "conversation")
    block_types = frozenset(
        {"input_text", "output_text", "input_image", "input_file", "input_audio", "refusal"}
        | {"reasoning", "reasoning_text", "summary_text", "web_search_call"}
    )
    results_belong = "among the outputs right after {} and the other calls of its round"
    is_flat = True

    def match_message(self, message: Json) -> Match:
        return Match.YES if self.is_message(message) else Match.NO

    def is_message(self, item: Json) -> bool:
        return word(item.get("type")) in _ITEM_TYPES

    def match_reply(self, body: Json) -> Match:
        is_chunk = word(body.get("type")).startswith("response.")
        return Match.YES if is_chunk or isinstance(body.get("output"), list) else Match.NO

    def read_message(self, message: Any, path: Path) -> Turn | None:
        return _turn(message, path) if isinstance(message, dict) else None

    def refers_to_server(self, message: Json) -> bool:
        kind = message.get("type")  # a reference may leave it out
        return kind == "item_reference" or (not kind and "id" in message and "role" not in message)

    def flaws_in(self, message: Json, path: Path) -> Iterator[Flaw]:
        kind, output = word(message.get("type")), message.get("output", "")
        item_id, prefix = word(message.get("id")), _ID_PREFIXES.get(kind or word(message.get("role")), "")
        if kind == "reasoning" and message.get("encrypted_content"):
            yield Flaw("encrypted", path)
        if item_id and not item_id.startswith(prefix):
            yield Flaw("foreign_id", path)
        elif kind == "reasoning":
            if message.get("id"):
                yield Flaw("sealed_reasoning" if message.get("encrypted_content") else "reasoning", path)
        elif message.get("id") and message.get("role") in (None, "assistant") and not kind.endswith("_output"):
            yield Flaw("stored_item", path)
        if kind == "function_call":
            if not message.get("name"):
                yield Flaw("tool_name", (*path, "name"))
            if isinstance(message.get("arguments"), dict):
                yield Flaw("wrong_type", (*path, "arguments"))
        elif kind in _TEXT_OUTPUTS and not (isinstance(output, str | None) or is_block_list(output)):
            yield Flaw("wrong_type", (*path, "output"))

    def read_reply(self, body: Json) -> Reply:
        turns = [_turn(item, ("response", "output", n)) for n, item in objects(body.get("output"))]
        for turn in turns:
            turn.role = "assistant"
            for part in turn.parts:
                if isinstance(part, Result):
                    part.server = True
        stop = identifier(mapping(body.get("incomplete_details")).get("reason"))
        stop = stop or ("completed" if body.get("status") == "completed" else None)
        return Reply(turns, token_sum(body.get("usage"), "input_tokens"), stop)

    def read_stream(self, stream: Stream, *, failed: bool) -> Reply | None:
        final = next((chunk for chunk in reversed(stream.chunks) if chunk.get("type") in _ENDINGS), None)
        body = mapping(mapping(final).get("response"))
        # Some servers leave the final event's output empty, and a failed response may hold half an item.
        if not body.get("output") or body.get("status") == "failed":
            done = [chunk.get("item") for chunk in stream.chunks if chunk.get("type") == "response.output_item.done"]
            body = {**body, "output": done}
        reply = self.read_reply(body)
        reply.ended = final is not None
        return reply

    def continues(self, previous: Turn, turn: Turn) -> bool:
        return not any(isinstance(part, Block) and part.kind == "text" for part in turn.parts)

    def write_result(self, call: Call, text: str, *, is_error: bool, item: Json, message: Json) -> Json | None:
        if not (kind := _OUTPUT_TYPES.get(item["type"] if "call_id" in item else "function_call")):
            return None
        status = ("failed" if is_error else "completed") if kind == "apply_patch_call_output" else None
        name = None if call.id else call.tool
        return without_nulls(type=kind, call_id=call.id, name=name, output=text, status=status)

    def write_text(self, text: str, role: str = "user") -> Json:
        return {"type": "output_text" if role == "assistant" else "input_text", "text": text}

    def write_item(self, block: Json, role: str) -> Json:
        return {"role": role, "content": [block]}

    def id_field(self, part: Call | Result) -> str:
        return "call_id"


DIALECT = OpenAIResponses()


def _server_tools(item: Json, path: Path, kind: str) -> list[Part]:
    """Calls that the provider runs, and its requests for approval."""
    name, item_id = identifier(item.get("name")), identifier(item.get("id"))
    if kind in _HOSTED:
        call = Call(path, item_id, name or kind.removesuffix("_call"), item.get("arguments"), server=True)
        if item.get("status") in _UNFINISHED:
            return [call]
        failed = item.get("status") == "failed" or bool(item.get("error"))
        shown = item.get(_HOSTED[kind]) or item.get("error") or ""
        return [call, server_result(path, item_id, call.tool, shown, failed)]
    if kind == "mcp_approval_request":
        # No provider is known to refuse an unanswered approval request, so it may stay open.
        return [Call(path, item_id, name, item.get("arguments"), asynchronous=True)]
    if kind == "mcp_approval_response":
        return [Result(path, identifier(item.get("approval_request_id")), None, word(item.get("reason")))]
    return []


def read_tools(item: Json, path: Path) -> list[Part]:
    kind, name = word(item.get("type")), identifier(item.get("name"))
    # An item's `id` differs from its `call_id`. It serves as the call's id only for item types that have no `call_id`.
    call_id, item_id = identifier(item.get("call_id")), identifier(item.get("id"))
    # A kind that is newer than this table can be read if it says who runs it.
    execution = item.get("execution") if call_id else None
    hosted = item.get("execution") != "client" and (kind.startswith(_EITHER_SIDE) or execution == "server")
    if kind in _CALLS or (execution and kind.endswith("_call") and kind not in _HOSTED):
        arguments = {"actions": batch} if (batch := item.get("actions")) else item.get(_CALLS.get(kind, "arguments"))
        call = Call(path, call_id, name or kind.removesuffix("_call"), arguments, server=hosted)
        call.free_text, call.asynchronous = kind in ("custom_tool_call", "program"), item.get("async") is True
        call.namespace = identifier(item.get("namespace"))
        return [call]
    if kind in _OUTPUTS or (call_id and kind.endswith("_call_output")):
        call_id = call_id or (item_id if kind == "local_shell_call_output" else None)
        output = next((item[key] for key in ("output", "tools", "result") if key in item), None)
        result = make_result(path, call_id, name, output, item.get("status") == "failed")
        result.server, result.may_repeat = hosted, kind == "custom_tool_call_output"
        result.added = result.added or result.text == "aborted"  # Codex's placeholder
        return [result]
    return _server_tools(item, path, kind)


def _turn(item: Json, path: Path) -> Turn:
    if parts := read_tools(item, path):
        answers = isinstance(parts[0], Result) and not parts[0].server
        return Turn(path, "tool" if answers else "assistant", parts)
    if "role" in item:
        parts = read_content(item.get("content"), (*path, "content"), DIALECT)
        return Turn(path, role_of(item), parts + foreign_tools(item, path))
    return Turn(path, "assistant", [read_block(item, path, DIALECT)])
