"""Reading calls and results in any dialect's format, because a stored history may mix several providers' blocks."""

from dataclasses import replace

from toolwitness.dialects.fields import Json, call_id_of, identifier, mapping
from toolwitness.dialects.formats import anthropic, bedrock, gemini, openai_chat, openai_responses
from toolwitness.dialects.results import server_result
from toolwitness.dialects.shape import Block, Call, Part, Path, Turn


def read_any_tool(block: Json, path: Path) -> list[Part]:
    kind, tool = block.get("type"), identifier(block.get("name"))
    if kind == "text":
        return []
    if kind in ("tool_call", "invalid_tool_call", "server_tool_call"):
        function = mapping(block.get("function")) or block
        arguments = next((function[key] for key in ("args", "arguments", "input") if key in function), None)
        tool = tool or identifier(function.get("name"))
        return [Call(path, call_id_of(block), tool, arguments, server=kind == "server_tool_call")]
    if kind == "server_tool_result":
        failed = block.get("status") == "error"
        return [server_result(path, identifier(block.get("tool_call_id")), None, block.get("output"), failed)]
    if kind == "non_standard":
        block = mapping(block.get("value"))
    if part := anthropic.read_tool(block, path) or bedrock.read_tool(block, path) or gemini.read_tool(block, path):
        return [part]
    return openai_responses.read_tools(block, path)


def adopt_foreign_tools(turn: Turn) -> None:
    """Turn another dialect's calls and results into ordinary ones, skipping any that the turn already has.

    This is for snapshots, which may still be converted before they are sent.
    """
    if not any(map(_is_foreign, turn.parts)):
        return
    read = [part for part in turn.parts if not isinstance(part, Block)]
    own = {*((type(part), part.id) for part in read), *((Call, part.tool) for part in read if isinstance(part, Call))}
    parts: list[Part] = []
    for part in turn.parts:
        if isinstance(part, Block) and part.kind == "foreign_tool":
            found = read_foreign_tool(part) or [replace(part, kind="unknown_tool")]
            parts += [each for each in found if not _is_among(each, own)]
        else:
            parts.append(part)
    # Undo two guesses of the first reading: it read a tool message's content as text too, and it took an item without a
    # role to be the user's.
    if turn.role == "tool":
        parts = [part for part in parts if not isinstance(part, Block) or part.kind == "unknown_tool"]
    if any(isinstance(part, Call) for part in parts):
        turn.role = "assistant"
    turn.parts = parts


def _is_among(part: Part, own: set[tuple[type, str | None]]) -> bool:
    """A call without an id is known by its tool."""
    if isinstance(part, Block):
        return False
    return (type(part), part.id) in own or (isinstance(part, Call) and not part.id and (Call, part.tool) in own)


def read_foreign_tool(block: Block) -> list[Part]:
    raw = mapping(block.raw)
    if block.type == "tool":
        return openai_chat.read_turn(raw, block.path).parts
    if block.type == "tool_calls":
        return [openai_chat.read_call(raw, block.path)]
    return read_any_tool(raw, block.path)


def _is_foreign(part: Part) -> bool:
    return isinstance(part, Block) and part.kind == "foreign_tool"
