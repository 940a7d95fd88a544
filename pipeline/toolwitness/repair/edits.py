"""The result of a repair: its edits, and the faults that remain."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

from toolwitness.dialects.shape import Path, format_path
from toolwitness.events.models import DialectName
from toolwitness.repair.patches import Operation

Action: TypeAlias = Literal[
    "add_result",
    "restore_result",
    "move_result",
    "keep_as_text",
    "drop_repeat",
    "rename_call",
    "rewrite_arguments",
    "strip_blocks",
    "add_turn",
    "join_turns",
    "drop_empty",
    "drop_reasoning",
    "drop_id",
    "drop_cache_mark",
    "add_field",
    "retype_field",
    "rename_tool",
    "replace_character",
    "move_media",
]
_EVENT_ACTIONS = ("add_result", "rewrite_arguments", "strip_blocks")


class Edit(NamedTuple):
    action: Action
    path: str  # in the original
    detail: str
    call_id: str | None = None
    before: Any = None
    after: Any = None

    def event_fields(self) -> dict[str, Any] | None:
        """Return the edit as the fields of a `history.repair` event, or None if that event has no such action."""
        if self.action not in _EVENT_ACTIONS:
            return None
        return {"action": self.action, "call_id": self.call_id, "before": self.before, "after": self.after}


class Unmended(NamedTuple):
    """A blocking fault that the repaired copy still has."""

    check: str
    reason: str
    path: str  # in the original
    why: str


class UnboundThinking(NamedTuple):
    """The signed thinking blocks that follow an edit. Some models refuse such a block if anything before it changed."""

    after: int  # the index of the first message that changed
    first: Path | None
    blocks: int


@dataclass(frozen=True, slots=True)
class RepairResult:
    mended: Any  # the request or the list of messages; what did not change is shared with the original
    dialect: DialectName | None = None
    edits: tuple[Edit, ...] = ()
    patch: tuple[Operation, ...] = ()  # from the original to `mended`
    unmended: tuple[Unmended, ...] = ()
    unbound_thinking: UnboundThinking | None = None
    unobservable: tuple[str, ...] = ()  # the reasons why it is unknown whether the provider will accept the copy

    @property
    def warnings(self) -> tuple[str, ...]:
        unbound = self.unbound_thinking
        if unbound is None or unbound.first is None:
            return ()
        others = f" and {unbound.blocks - 1} more" if unbound.blocks > 1 else ""
        return (
            f"An edit comes before the thinking block at {format_path(unbound.first)}{others}. Models that bind "
            "thinking to what precedes it refuse such a block; have the provider drop it, or go on without it.",
        )
