"""What the model is told about a reduction."""

from collections.abc import Mapping
from typing import Any

_GUIDANCE = (
    "You have not seen all of this result. Do not give the rows shown as a total, "
    "and say in your answer that you saw only part."
)
_NEXT_STEPS = {
    "read_file": "Read the rest from the file at spill.path, a part at a time.",
    "fewer_calls": "Call the tool again with fewer calls at once.",
    "narrow_query": "Call the tool again and ask for less.",
    "answer_partially": "Answer from what is shown.",
}


def next_action(reason: str, *, file_is_readable: bool, is_error: bool) -> str:
    if file_is_readable:
        return "read_file"
    if is_error:  # asking for less does not shorten an error
        return "answer_partially"
    return "fewer_calls" if reason == "round_total_overflow" else "narrow_query"


def write_notice(
    *, tokens: int, counted: bool, cap: int, level: str, reason: str, action: str, spill: Mapping[str, Any] | None
) -> dict[str, Any]:
    notice: dict[str, Any] = {"tokens": tokens} if counted else {"tokens": tokens, "tokens_are": "an upper bound"}
    notice |= {"cap": cap, "level": level, "reason": reason}
    notice |= {"guidance": f"{_GUIDANCE} {_NEXT_STEPS[action]}", "next_action": action}
    return notice | {"spill": dict(spill)} if spill else notice
