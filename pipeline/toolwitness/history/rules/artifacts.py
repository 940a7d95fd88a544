"""Whether a piece of a stream can go without a call going with it."""

from collections.abc import Sequence

from toolwitness.dialects.fields import mapping
from toolwitness.dialects.shape import Block, Call
from toolwitness.events.values import as_text

_MARKS_OF_A_CALL = ("partial_json", "args", "arguments", "name", "toolUse")


def is_only_trace(artifact: Block, calls: Sequence[Call]) -> bool:
    """Whether the artifact is part of a call that none of its message's `calls` is."""
    raw = mapping(artifact.raw)
    raw = raw | mapping(raw.get("delta")) | mapping(raw.get("content_block")) | mapping(raw.get("start"))
    if all(raw.get(mark) in (None, "") for mark in _MARKS_OF_A_CALL):
        return False
    if raw.get("id") and any(call.id for call in calls):
        return all(call.id != as_text(raw["id"]) for call in calls)
    return not any(call.tool == raw["name"] for call in calls) if raw.get("name") else not calls
