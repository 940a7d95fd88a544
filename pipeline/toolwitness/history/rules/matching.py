"""Which result answers which call in one history: by position, never by sets of ids."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from toolwitness.dialects import Dialect
from toolwitness.dialects.shape import Block, Call, Result, Turn


class Place(NamedTuple):
    """Where a call or a result stands."""

    step: int  # turns that the provider reads as one share a step
    turn: Turn
    said: int  # how many pieces of the user's own content come before it
    after: Block | None  # the first other content before it in its step


@dataclass(slots=True)
class CallMatch:
    """A call and the results that answer it.

    It has several calls only if one turn repeats an id, and none if its results are strays, which answer no call.
    """

    round: int
    place: Place
    calls: list[Call]
    results: list[Result] = field(default_factory=list)
    result_place: Place | None = None  # of the first result
    follows: int | None = None  # for strays, the round in whose results they stand

    def answer(self, result: Result, place: Place) -> None:
        self.results.append(result)
        self.result_place = self.result_place or place


class Matching:
    """Matches results to calls in one pass over some turns."""

    def __init__(self, turns: Sequence[Turn], dialect: Dialect, *, has_gaps: bool = False) -> None:
        self.matches: list[CallMatch] = []  # in history order
        self.steps: list[Turn] = []  # the first turn of each
        self.said: list[Block] = []  # the user's own content
        self.last_spoken = -1  # the last step in which the user or, in a new round, the model went on
        # What results looked for in vain. Turns outside these ones might hold it.
        self.missed_ids: list[str] = []
        self.missed_by_name = False
        self._dialect = dialect
        self._has_gaps = has_gaps
        self._round = 0
        self._round_matches: list[CallMatch] = []
        self._latest: dict[str, CallMatch] = {}
        self._strays: dict[str, CallMatch] = {}
        self._loose: list[CallMatch] = []  # results since this round's calls that no id has placed
        self._waiting: dict[str | None, list[CallMatch]] = {}  # earlier rounds' unanswered calls, by tool
        self._open_server: deque[CallMatch] = deque()  # server calls without an id
        self._early: list[tuple[CallMatch, CallMatch]] = []  # a stray, and the next call with its id
        self._scan(turns)
        self._close_round()
        for stray, match in self._early:
            if not match.results:
                match.results, match.result_place, stray.results = stray.results, stray.result_place, []
        self.matches = [match for match in self.matches if match.calls or match.results]

    def _scan(self, turns: Sequence[Turn]) -> None:
        previous: Turn | None = None
        after: Block | None = None
        for turn in turns:
            if self._dialect.is_ignored(turn):
                continue
            if previous is None or not joins(self._dialect, previous, turn, has_gaps=self._has_gaps):
                self.steps.append(turn)
                after = None
                if starts_round(self._dialect, previous, turn, has_gaps=self._has_gaps):
                    self._close_round()
                    self.last_spoken = len(self.steps) - 1
            step = len(self.steps) - 1
            for part in turn.parts:
                if isinstance(part, Block):
                    after = after or part
                    if turn.role == "user":
                        self.said.append(part)
                        self.last_spoken = step
                elif isinstance(part, Call):
                    self._call(part, Place(step, turn, len(self.said), after))
                else:
                    self._result(part, Place(step, turn, len(self.said), after))
            previous = turn

    def _call(self, call: Call, place: Place) -> None:
        earlier = self._latest.get(call.id) if call.id else None
        if earlier and earlier.round == self._round and (earlier.place.turn is place.turn or not self._has_gaps):
            earlier.calls.append(call)
            return
        match = CallMatch(self._round, place, [call])
        self.matches.append(match)
        if call.id:
            self._latest[call.id] = match
            if stray := self._strays.pop(call.id, None):
                self._early.append((stray, match))
        if not call.server:
            self._round_matches.append(match)
        elif not call.id:
            self._open_server.append(match)

    def _result(self, result: Result, place: Place) -> None:
        match = self._latest.get(result.id) if result.id else None
        if result.id and not match:
            self.missed_ids.append(result.id)
        # Where this round's calls have no ids, a client may have made the same one up in every round.
        if (
            match
            and match.results
            and match.round != self._round
            and self._round_matches
            and not self._round_matches[0].calls[0].id
        ):
            match = None
        # A further result in another message may answer a later call with the same id, which is missing.
        if (
            self._has_gaps
            and match
            and match.result_place
            and _is_answered(match)
            and match.result_place.turn is not place.turn
        ):
            match = None
        if not match and result.server and not result.id:
            self.missed_by_name = True  # it answers the oldest open call, which may be in an earlier turn
            match = self._open_server.popleft() if self._open_server else None
        if not match:
            match = CallMatch(-1, place, [], follows=self._round)
            self.matches.append(match)
            self._loose.append(match)
        match.answer(result, place)

    def _close_round(self) -> None:
        if self._loose:
            self._place_loose()
        for match in self._round_matches:
            if not match.results:
                self._waiting.setdefault(match.calls[0].tool, []).append(match)
        self._round_matches, self._loose = [], []
        self._round += 1

    def _place_loose(self) -> None:
        """Where either half has no id, pair by name, else by position. What is left over is a stray."""
        queues: dict[tuple[str | None, bool], deque[CallMatch]] = {}
        for match in self._round_matches:
            call = match.calls[0]
            for tool in {call.tool, None}:
                for result_has_id in (False,) if call.id else (False, True):
                    queues.setdefault((tool, result_has_id), deque()).append(match)
        for by_name in (True, False):
            for loose in self._loose:
                if loose.results and not (result := loose.results[0]).server and (result.tool or not by_name):
                    queue = queues.get((result.tool if by_name else None, bool(result.id)))
                    while queue and _is_answered(queue[0]):
                        queue.popleft()
                    if found := queue[0] if queue else self._waiting_for(result) if by_name else None:
                        found.answer(loose.results.pop(), loose.place)
        named = {match.calls[0].tool: match for match in self._round_matches}
        for loose in self._loose:
            if loose.results:
                self._keep_stray(loose, named)
        self._round += 1

    def _waiting_for(self, result: Result) -> CallMatch | None:
        waiting = self._waiting.get(result.tool, [])
        while waiting and waiting[-1].results:
            waiting.pop()
        self.missed_by_name |= not waiting
        return waiting[-1] if waiting and not (result.id and waiting[-1].calls[0].id) else None

    def _keep_stray(self, loose: CallMatch, named: dict[str | None, CallMatch]) -> None:
        result = loose.results[0]
        if result.id:
            same = self._strays.get(result.id)
            same = same if same and same.follows == loose.follows else None
        else:
            same = named.get(result.tool) if result.tool and not result.server else None
        if same and not self._has_gaps:
            same.answer(loose.results.pop(), loose.place)
            return
        loose.round = self._round + 1
        if result.id:
            self._strays[result.id] = loose
            self.missed_ids.append(result.id)


def joins(dialect: Dialect, previous: Turn, turn: Turn, *, has_gaps: bool) -> bool:
    """Whether the provider reads two consecutive turns as one step."""
    if previous.role != turn.role:
        return False
    if turn.role == "assistant":
        # Across a gap, the results that stood between two of the model's turns may be what is missing.
        return (dialect.is_flat or not has_gaps) and dialect.continues(previous, turn)
    return dialect.merges_same_role or turn.role == "tool" or any(isinstance(part, Result) for part in previous.parts)


def starts_round(dialect: Dialect, previous: Turn | None, turn: Turn, *, has_gaps: bool) -> bool:
    """Whether the model is answering anew in this turn, which ends the round of its earlier calls."""
    if turn.role != "assistant":
        return False
    if previous is None or previous.role != "assistant":
        return True
    return not (dialect.is_flat or joins(dialect, previous, turn, has_gaps=has_gaps))


def _is_answered(match: CallMatch) -> bool:
    return bool(match.results) and not match.results[-1].running
