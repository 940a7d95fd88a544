"""Why a reply ended, in any provider's or framework's spelling, and what that shows to be wrong with it."""

from toolwitness.dialects.shape import Block, Call, Part, ReplyFault, Turn

# The numbers are those of Google's protobuf enum.
_KINDS = {
    "finished": "1 stop stop_sequence end_turn eos eos_token complete completed",
    "calling": "tool_calls tool_call tool_use function_call",
    "limit": "2 length max_tokens max_output_tokens model_length model_context_window_exceeded",
    "paused": "pause_turn compaction interrupt requires_action",
    "withheld": """content_filter content_filtered guardrail_intervened refusal safety recitation language blocklist
        prohibited_content spii model_armor image_safety image_prohibited_content image_recitation""",
    "failed": """error malformed_function_call malformed_tool_call malformed_tool_use malformed_model_output
        malformed_response unexpected_tool_call too_many_tool_calls tool_use_failed""",
}
_STOPS = {stop: kind for kind, stops in _KINDS.items() for stop in stops.split()}


def _kind_of(stop: str) -> str | None:
    """An SDK's enum may be written with its class, as `FinishReason.STOP`."""
    return _STOPS.get(stop.rpartition(".")[2].lower().replace("-", "_"))


def mark_cut_off(turns: list[Turn], stop: str | None) -> None:
    """If the reply hit its length limit, mark its last call as cut off, unless more content follows that call."""
    if not stop or _kind_of(stop) != "limit":
        return
    for part in reversed([part for turn in turns for part in turn.parts]):
        if isinstance(part, Call):
            part.cut_off = True
        if not (isinstance(part, Block) and part.is_blank):
            return


def reply_fault(turns: list[Turn], stop: str | None, *, is_whole: bool) -> ReplyFault | None:
    """Unless the record `is_whole`, what seems to be absent from the reply may only be absent from the record."""
    if stop is None:
        return None
    kind, parts = _kind_of(stop), [part for turn in turns for part in turn.parts]
    if kind == "failed":
        return ReplyFault("failed_reply", stop, "which says that it or its call failed")
    if is_whole and kind == "calling" and not any(map(_may_be_a_call, parts)):
        return ReplyFault("failed_reply", stop, "but holds no call")
    if kind is None:
        return ReplyFault("unknown_stop", stop, "so it is not known whether it is whole")
    if is_whole and kind != "paused" and all(map(_says_nothing, parts)):
        return ReplyFault("empty_reply", stop, "and holds no text and no call")
    return None


def _may_be_a_call(part: Part) -> bool:
    return not isinstance(part, Block) or part.kind not in ("text", "thinking", "media")


def _says_nothing(part: Part) -> bool:
    return isinstance(part, Block) and (part.kind == "thinking" or (part.kind == "text" and not part.text.strip()))
