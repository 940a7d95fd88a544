"""What a line of an agent's log says to a reader. Most such lines hold nothing to judge, and so have no event."""

from typing import Any, NamedTuple

from toolwitness.dialects.fields import Json, mapping, word
from toolwitness.readers.logs import claude_code, codex
from toolwitness.readers.parsing import parse

_NOTE_KEYS = ("summary", "content", "customTitle", "aiTitle", "message")


class LoggedMessage(NamedTuple):
    kind: str  # the line's type, as the log spells it
    message: Json | None = None  # as a history would hold it
    id: str = ""  # equal for the lines of one response, which may repeat each other's blocks
    note: str = ""  # what a line without a message says
    sub_agent: str | None = None  # empty for the main agent, and None if the line does not say


def message_in(original: bytes) -> LoggedMessage:
    line = mapping(parse(original))
    kind = word(line.get("type"))
    if codex.is_line(line):
        item = line["payload"]
        if kind == "response_item":
            return LoggedMessage(word(item.get("type")), item)
        return LoggedMessage(word(item.get("type")) or kind, note=_note(item))
    sub_agent = None
    if claude_code.is_line(line):
        sub_agent = f"agent-{word(line.get('agentId'))}".removesuffix("-") if line.get("isSidechain") else ""
    if message := mapping(line.get("message")):
        said = {"role": message.get("role") or kind, "content": message.get("content")}
        return LoggedMessage(kind, said, word(message.get("id")), sub_agent=sub_agent)
    return LoggedMessage(word(line.get("subtype")) or kind, note=_note(line), sub_agent=sub_agent)


def _note(fields: dict[str, Any]) -> str:
    return next(filter(None, (word(fields.get(key)) for key in _NOTE_KEYS)), "")
