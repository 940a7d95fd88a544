"""OpenAI Responses. Its history is a flat list, and each item is read as a turn."""

from typing import Any

from toolwitness.dialects.blocks import foreign_tools, read_block, read_content
from toolwitness.dialects.fields import Json, identifier, mapping, objects, role_of, token_sum, word
from toolwitness.dialects.results import make_result, server_result
from toolwitness.dialects.shape import Call, Part, Path, Reply, Result, Turn

# Each call that the client answers, and the field that holds its arguments.
_CALLS = {
    "function_call": "arguments",
    "custom_tool_call": "input",
    "computer_call": "action",
    "shell_call": "action",
    "local_shell_call": "action",
    "apply_patch_call": "operation",
    "tool_search_call": "arguments",
}
_OUTPUTS = frozenset({f"{kind}_output" for kind in _CALLS} | {"tool_search_output"})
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

ITEM_TYPES = frozenset(
    {*_CALLS, *_OUTPUTS, *_HOSTED, "reasoning", "item_reference", "mcp_approval_request", "mcp_approval_response"}
)


def read_turns(items: list[Any], root: Path) -> list[Turn]:
    return [_turn(item, (*root, n)) for n, item in objects(items)]


def refers_to_server(items: list[Any]) -> bool:
    """Some item is only a reference to one that the provider stores. Its `type` may be absent."""
    return any(
        item.get("type") == "item_reference" or (not item.get("type") and "id" in item and "role" not in item)
        for _, item in objects(items)
    )


def read_tools(item: Json, path: Path) -> list[Part]:
    kind, name = word(item.get("type")), identifier(item.get("name"))
    # An item's own id is not its call's id, except where there is no other.
    call_id, item_id = identifier(item.get("call_id")), identifier(item.get("id"))
    hosted_search = kind.startswith("tool_search") and item.get("execution") != "client"
    if kind in _CALLS:
        call = Call(path, call_id, name or kind.removesuffix("_call"), item.get(_CALLS[kind]), server=hosted_search)
        call.free_text, call.asynchronous = kind == "custom_tool_call", item.get("async") is True
        return [call]
    if kind in _OUTPUTS:
        call_id = call_id or (item_id if kind == "local_shell_call_output" else None)
        result = make_result(path, call_id, name, item.get("output", item.get("tools")), item.get("status") == "failed")
        result.server = hosted_search
        result.added = result.added or result.text == "aborted"  # Codex's placeholder
        return [result]
    if kind in _HOSTED:
        call = Call(path, item_id, name or kind.removesuffix("_call"), item.get("arguments"), server=True)
        if item.get("status") in _UNFINISHED:
            return [call]
        failed = item.get("status") == "failed" or bool(item.get("error"))
        shown = item.get(_HOSTED[kind]) or item.get("error") or ""
        return [call, server_result(path, item_id, call.tool, shown, failed)]
    if kind == "mcp_approval_request":
        # Nothing shows that an unanswered request for approval is refused.
        return [Call(path, item_id, name, item.get("arguments"), asynchronous=True)]
    if kind == "mcp_approval_response":
        return [Result(path, identifier(item.get("approval_request_id")), None, word(item.get("reason")))]
    return []


def read_reply(body: Json) -> Reply:
    turns = read_turns(body.get("output") or [], ("response", "output"))
    for turn in turns:
        turn.role = "assistant"
        for part in turn.parts:
            if isinstance(part, Result):
                part.server = True
    stop = identifier(mapping(body.get("incomplete_details")).get("reason"))
    return Reply(turns, token_sum(body.get("usage"), "input_tokens"), stop)


def read_chunks(chunks: list[Json]) -> Reply:
    final = next((chunk for chunk in reversed(chunks) if chunk.get("type") in _ENDINGS), None)
    body = mapping(mapping(final).get("response"))
    # Some servers leave the final event's output empty, and a failed response may hold half an item.
    if not body.get("output") or body.get("status") == "failed":
        done = [chunk.get("item") for chunk in chunks if chunk.get("type") == "response.output_item.done"]
        body = {**body, "output": done}
    reply = read_reply(body)
    reply.ended = final is not None
    return reply


def _turn(item: Json, path: Path) -> Turn:
    if parts := read_tools(item, path):
        answers = isinstance(parts[0], Result) and not parts[0].server
        return Turn(path, "tool" if answers else "assistant", parts)
    if "role" in item:
        parts = read_content(item.get("content"), (*path, "content"), "openai-responses")
        return Turn(path, role_of(item), parts + foreign_tools(item, path))
    return Turn(path, "assistant", [read_block(item, path, "openai-responses")])
