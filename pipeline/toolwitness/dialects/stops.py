"""Replies that stopped at the output length limit."""

from toolwitness.dialects.shape import Block, Call, Turn

_LENGTH_LIMITS = ("length", "max_tokens", "max_output_tokens", "model_length", "model_context_window_exceeded")


def mark_cut_off(turns: list[Turn], stop: str | None) -> None:
    """If the reply hit its length limit, mark its last call as cut off, unless more content follows that call."""
    if not stop or stop.lower() not in _LENGTH_LIMITS:
        return
    for part in reversed([part for turn in turns for part in turn.parts]):
        if isinstance(part, Call):
            part.cut_off = True
        if not (isinstance(part, Block) and part.is_blank):
            return
