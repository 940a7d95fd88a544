"""A history as a row of segments, each of which pairs by itself, so that it has to be paired only once.

A segment is normally one round: the model's turn, its results, and whatever the user says before the model's next
turn. Where a result may answer a call of another round, those rounds and all between them are merged into one segment.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from msgspec import Struct

from toolwitness.dialects import Dialect
from toolwitness.dialects.shape import Block, Path, Turn
from toolwitness.history.rules.matching import Matching
from toolwitness.history.rules.summaries import PairSummary, is_signed_thinking
from toolwitness.history.rules.violations import suspects_in


class KnownMessage(NamedTuple):
    """One message, as it was read when it was first seen."""

    turn: Turn | None  # stripped of its payloads; None for an item that is no message
    refers_to_server: bool
    signature: int  # equal for equal messages, wherever their cache markers are, within this process only
    has_reasoning: bool


class SegmentSummary(Struct, eq=False):
    """The pairs of one segment."""

    number: int
    start: int  # the index in its history at which it was paired, and which the pairs' paths assume
    length: int  # in messages
    pairs: tuple[PairSummary, ...]
    is_sound: bool  # all its pairs are; such a summary is reused wherever the segment moves to
    has_block: bool
    messages: tuple[KnownMessage, ...]
    has_user_content: bool
    pattern: int | None  # equal for rounds with the same calls and the same results; None if any of those is unknown


class Segment:
    """Some consecutive messages, wherever in a history they stand."""

    __slots__ = (
        "call_ids", "has_server_calls", "has_suspects", "has_user_content", "is_open", "messages", "missed_by_name",
        "missed_ids", "probe", "refers_to_server", "signed_thinking",
    )  # fmt: skip

    def __init__(self, messages: tuple[KnownMessage, ...], start: int, dialect: Dialect, *, has_gaps: bool) -> None:
        """`start` is the index at which it first stands."""
        self.messages = messages
        self.probe: list[bytes] = []  # its messages' digests, and that of the message which followed it last time
        turns = self.turns_at(start)  # which also makes two turns of a message that stands twice
        self.refers_to_server = any(message.refers_to_server for message in messages)
        self.has_suspects = any(map(suspects_in, turns))
        self.signed_thinking = sum(1 for _ in _signed_thinking(turns))
        matching = Matching(turns, dialect, has_gaps=has_gaps)
        self.has_server_calls = any(call.server for match in matching.matches for call in match.calls)
        self.has_user_content = bool(matching.said)
        # How it may be tied to other segments.
        self.call_ids = tuple(call.id for match in matching.matches for call in match.calls[:1] if call.id)
        self.missed_ids = tuple(matching.missed_ids)
        self.missed_by_name = matching.missed_by_name
        self.is_open = bool(self.missed_ids) or any(not match.results for match in matching.matches)

    @property
    def is_notable(self) -> bool:
        """Whether it bears on anything outside itself."""
        return bool(self.has_suspects or self.refers_to_server or self.missed_ids or self.missed_by_name)

    def turns_at(self, start: int) -> list[Turn]:
        """Its turns, with the paths that they have when the segment starts at this index."""
        return [_moved(each.turn, index) for index, each in enumerate(self.messages, start) if each.turn]

    def first_signed_thinking(self, start: int) -> Path:
        return next(_signed_thinking(self.turns_at(start))).path


def stretches_to_merge(segments: Sequence[Segment]) -> list[range]:
    """The runs of segments that must be paired together, in order. Merging too much is safe, and only costs time."""
    latest_call: dict[str, int] = {}
    earliest_stray: dict[str, int] = {}
    first_open = len(segments)
    stretches: list[range] = []
    for n, segment in enumerate(segments):
        if segment.is_open or segment.missed_by_name:
            # A result may answer an earlier call with its id, or one with its name that is still unanswered. An
            # unanswered call may have had its result too early.
            starts = [latest_call.get(each, n) for each in segment.missed_ids]
            starts += [earliest_stray.get(each, n) for each in segment.call_ids]
            first_open = min(first_open, n) if segment.is_open else first_open
            start = min([n, *starts, first_open if segment.missed_by_name else n])
            if start < n:
                while stretches and stretches[-1].stop > start:
                    start = min(start, stretches.pop().start)
                stretches.append(range(start, n + 1))
            for each in segment.missed_ids:
                earliest_stray.setdefault(each, n)
        for each in segment.call_ids:
            latest_call[each] = n
    return stretches


def moved_path(path: Path, index: int) -> Path:
    """The same place in a message that now stands at another index."""
    return (path[0], index, *path[2:])


def _moved(turn: Turn, index: int) -> Turn:
    if turn.path[1] == index:
        return turn
    parts = [replace(part, path=moved_path(part.path, index)) for part in turn.parts]
    return Turn(moved_path(turn.path, index), turn.role, parts)


def _signed_thinking(turns: Sequence[Turn]) -> Iterator[Block]:
    return (part for turn in turns for part in turn.parts if isinstance(part, Block) and is_signed_thinking(part))
