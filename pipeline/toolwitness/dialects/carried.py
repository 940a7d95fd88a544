"""Reading calls and results in any dialect's format, because a stored history may mix several providers' blocks."""

from toolwitness.dialects import anthropic, bedrock, gemini, openai_chat, openai_responses
from toolwitness.dialects.fields import Json, identifier, mapping
from toolwitness.dialects.results import server_result
from toolwitness.dialects.shape import Block, Call, Part, Path, Turn


def read_any_tool(block: Json, path: Path) -> list[Part]:
    kind, call_id, tool = block.get("type"), identifier(block.get("id")), identifier(block.get("name"))
    if kind == "text":
        return []
    if kind in ("tool_call", "invalid_tool_call", "server_tool_call"):
        return [Call(path, call_id, tool, block.get("args"), server=kind == "server_tool_call")]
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
    if not any(isinstance(part, Block) and part.kind == "foreign_tool" for part in turn.parts):
        return
    own = {(type(part), part.id) for part in turn.parts if not isinstance(part, Block)}
    parts: list[Part] = []
    for part in turn.parts:
        if isinstance(part, Block) and part.kind == "foreign_tool":
            parts += [
                each for each in read_foreign_tool(part) if isinstance(each, Block) or (type(each), each.id) not in own
            ]
        else:
            parts.append(part)
    # Undo two guesses of the first reading: it read a tool message's content as text too, and it took an item without a
    # role to be the user's.
    if turn.role == "tool":
        parts = [part for part in parts if not isinstance(part, Block)]
    if any(isinstance(part, Call) for part in parts):
        turn.role = "assistant"
    turn.parts = parts


def read_foreign_tool(block: Block) -> list[Part]:
    raw = mapping(block.raw)
    if block.type == "tool":
        return openai_chat.read_turn(raw, block.path).parts
    if block.type == "tool_calls":
        return [openai_chat.read_call(raw, block.path)]
    return read_any_tool(raw, block.path)
