"""New results, texts and messages, written as the history around them is."""

from typing import Any

from toolwitness.dialects import langchain, result_text
from toolwitness.dialects.fields import Json, mapping, sequence
from toolwitness.dialects.shape import Call, Path
from toolwitness.events.models import DialectName
from toolwitness.repair.draft import Draft

# The key of a message's blocks, in the dialects where a result is a block. In the others it is a message.
RESULT_BLOCKS: dict[DialectName, str] = {
    "anthropic": "content",
    "bedrock": "content",
    "gemini": "parts",
    "otel": "parts",
}
# The other calls of the Responses API want a screenshot, an exit code or a list of tools, which would be invented.
_OUTPUT_TYPES = {
    "function_call": "function_call_output",
    "local_shell_call": "function_call_output",
    "custom_tool_call": "custom_tool_call_output",
    "apply_patch_call": "apply_patch_call_output",
}


def result_for(draft: Draft, call: Call, content: Any, is_error: bool) -> Json | None:
    """None if this kind of call cannot be answered with text."""
    text, raw = result_text(content) or "", mapping(draft.at(call.path))
    status = "error" if is_error else "success"
    match draft.dialect:
        case "anthropic":
            # An error result must not be empty.
            failure = {"is_error": True, "content": text or "(empty)"} if is_error else {}
            return {"type": "tool_result", "tool_use_id": call.id, "content": text, **failure}
        case "bedrock":
            return {"toolResult": {"toolUseId": call.id, "content": [{"text": text}], "status": status}}
        case "gemini":
            key = "function_response" if raw.get("function_call") else "functionResponse"
            return {key: _given(id=call.id, name=call.tool, response={"error" if is_error else "output": text})}
        case "otel":
            return _given(type="tool_call_response", id=call.id, name=None if call.id else call.tool, response=text)
        case "openai-responses":
            if not (kind := _OUTPUT_TYPES.get(raw["type"] if "call_id" in raw else "function_call")):
                return None
            outcome = ("failed" if is_error else "completed") if kind == "apply_patch_call_output" else None
            return _given(type=kind, call_id=call.id, name=None if call.id else call.tool, output=text, status=outcome)
    fields = {"content": text, "name": call.tool, "tool_call_id": call.id, "status": status}
    if message := _langchain_message(draft, call.path, "tool", fields):
        return message
    role = "function" if call.path[-1] == "function_call" else "tool"
    return _given(role=role, tool_call_id=call.id, name=None if call.id else call.tool, content=text)


def results_message(dialect: DialectName, results: list[Any]) -> Json:
    return {"role": "tool" if dialect == "otel" else "user", RESULT_BLOCKS[dialect]: results}


def text_block(dialect: DialectName, text: str, role: str = "user") -> Json:
    if dialect in ("gemini", "bedrock"):
        return {"text": text}
    if dialect == "openai-responses":
        return {"type": "output_text" if role == "assistant" else "input_text", "text": text}
    return {"type": "text", "content" if dialect == "otel" else "text": text}


def user_message(draft: Draft, near: Path, text: str, media: list[Json]) -> Json:
    blocks = [text_block(draft.dialect, text), *media]
    if draft.dialect in RESULT_BLOCKS:
        return {"role": "user", RESULT_BLOCKS[draft.dialect]: blocks}
    content = blocks if media else text
    return _langchain_message(draft, near, "human", {"content": content}) or {"role": "user", "content": content}


def _langchain_message(draft: Draft, near: Path, kind: str, fields: Json) -> Json | None:
    """In the spelling of the message at `near`, if that is LangChain's."""
    neighbour = mapping(draft.at(near[:2]))
    if draft.dialect != "langchain" or not (found := langchain.unwrap(neighbour)):
        return None
    fields = {"type": kind, **fields}
    if found[2] == ("kwargs",):
        name = [*sequence(neighbour["id"])[:-1], f"{kind.title()}Message"]
        return {"lc": 1, "type": "constructor", "id": name, "kwargs": fields}
    return {"type": kind, "data": fields} if found[2] else fields


def _given(**fields: Any) -> Json:
    return {name: value for name, value in fields.items() if value is not None}
