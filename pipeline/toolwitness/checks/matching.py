"""Which result answers which call in one history: by position, never by sets of ids."""

from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple

from toolwitness.dialects.fields import mapping
from toolwitness.dialects.shape import Block, Call, Result, Turn
from toolwitness.events.models import DialectName


class Place(NamedTuple):
    """Where a call or a result stands."""

    step: int  # turns that the provider reads as one share a step
    turn: Turn
    said: int  # how many pieces of the user's own content come before it
    after: Block | None  # the first other content before it in its step


@dataclass(slots=True)
class Use:
    """One use of a call id: several calls only if one turn repeats the id, and none if its results are strays."""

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
    """One pass over a history."""

    def __init__(self, turns: list[Turn], dialect: DialectName, *, has_gaps: bool = False) -> None:
        self.uses: list[Use] = []  # in history order
        self.steps: list[Turn] = []  # the first turn of each
        self.said: list[Block] = []  # the user's own content
        self.last_spoken = -1  # the last step in which the user or, in a new round, the model went on
        self._dialect = dialect
        self._holed = has_gaps
        self._round = 0
        self._round_uses: list[Use] = []
        self._latest: dict[str, Use] = {}
        self._strays: dict[str, Use] = {}
        self._loose: list[Use] = []  # results since this round's calls that no id has placed
        self._waiting: dict[str | None, list[Use]] = {}  # earlier rounds' unanswered calls, by tool
        self._open_server: deque[Use] = deque()  # server calls without an id
        self._early: list[tuple[Use, Use]] = []  # a stray, and the next call with its id
        self._scan(turns)
        self._close_round()
        for stray, use in self._early:
            if not use.results:
                use.results, use.result_place, stray.results = stray.results, stray.result_place, []
        self.uses = [use for use in self.uses if use.calls or use.results]

    def _scan(self, turns: list[Turn]) -> None:
        previous: Turn | None = None
        after: Block | None = None
        for turn in turns:
            if self._dialect == "gemini" and is_closing_chunk(turn):
                continue
            if previous is None or not self._joins(previous, turn):
                self.steps.append(turn)
                after = None
                # In a flat list of items, the model's text between its calls is part of the same round.
                flat = self._dialect == "openai-responses" and previous is not None and previous.role == "assistant"
                if turn.role == "assistant" and not flat:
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

    def _joins(self, previous: Turn, turn: Turn) -> bool:
        if previous.role != turn.role:
            return False
        if self._holed and turn.role == "assistant" and self._dialect != "openai-responses":
            return False
        if self._dialect == "anthropic" or turn.role == "tool":
            return True
        if turn.role != "assistant":
            return any(isinstance(part, Result) for part in previous.parts)
        if self._dialect == "openai-responses":
            return not any(isinstance(part, Block) and part.kind == "text" for part in turn.parts)
        return self._dialect == "gemini" and first_call(previous) is not None and first_call(turn) is not None

    def _call(self, call: Call, place: Place) -> None:
        earlier = self._latest.get(call.id) if call.id else None
        if earlier and earlier.round == self._round and (earlier.place.turn is place.turn or not self._holed):
            earlier.calls.append(call)
            return
        use = Use(self._round, place, [call])
        self.uses.append(use)
        if call.id:
            self._latest[call.id] = use
            if stray := self._strays.pop(call.id, None):
                self._early.append((stray, use))
        if not call.server:
            self._round_uses.append(use)
        elif not call.id:
            self._open_server.append(use)

    def _result(self, result: Result, place: Place) -> None:
        use = self._latest.get(result.id) if result.id else None
        # Where this round's calls have no ids, a client may have made the same one up in every round.
        if (
            use
            and use.results
            and use.round != self._round
            and self._round_uses
            and not self._round_uses[0].calls[0].id
        ):
            use = None
        # A further result in another message may answer a later call with the same id, which is missing.
        if self._holed and use and use.result_place and _is_answered(use) and use.result_place.turn is not place.turn:
            use = None
        if not use and result.server and not result.id and self._open_server:
            use = self._open_server.popleft()
        if not use:
            use = Use(-1, place, [], follows=self._round)
            self.uses.append(use)
            self._loose.append(use)
        use.answer(result, place)

    def _close_round(self) -> None:
        if self._loose:
            self._place_loose()
        for use in self._round_uses:
            if not use.results:
                self._waiting.setdefault(use.calls[0].tool, []).append(use)
        self._round_uses, self._loose = [], []
        self._round += 1

    def _place_loose(self) -> None:
        """Where either half has no id, pair by name, else by position. What is left over is a stray."""
        queues: dict[tuple[str | None, bool], deque[Use]] = {}
        for use in self._round_uses:
            call = use.calls[0]
            for tool in {call.tool, None}:
                for result_has_id in (False,) if call.id else (False, True):
                    queues.setdefault((tool, result_has_id), deque()).append(use)
        for by_name in (True, False):
            for loose in self._loose:
                if loose.results and not (result := loose.results[0]).server and (result.tool or not by_name):
                    queue = queues.get((result.tool if by_name else None, bool(result.id)))
                    while queue and _is_answered(queue[0]):
                        queue.popleft()
                    if found := queue[0] if queue else self._waiting_for(result) if by_name else None:
                        found.answer(loose.results.pop(), loose.place)
        named = {use.calls[0].tool: use for use in self._round_uses}
        for loose in self._loose:
            if loose.results:
                self._keep_stray(loose, named)
        self._round += 1

    def _waiting_for(self, result: Result) -> Use | None:
        waiting = self._waiting.get(result.tool, [])
        while waiting and waiting[-1].results:
            waiting.pop()
        return waiting[-1] if waiting and not (result.id and waiting[-1].calls[0].id) else None

    def _keep_stray(self, loose: Use, named: dict[str | None, Use]) -> None:
        result = loose.results[0]
        if result.id:
            twin = self._strays.get(result.id)
            twin = twin if twin and twin.follows == loose.follows else None
        else:
            twin = named.get(result.tool) if result.tool and not result.server else None
        if twin and not self._holed:
            twin.answer(loose.results.pop(), loose.place)
            return
        loose.round = self._round + 1
        if result.id:
            self._strays[result.id] = loose


def first_call(turn: Turn) -> Call | None:
    """The first that the client has to answer."""
    return next((part for part in turn.parts if isinstance(part, Call) and not part.server), None)


def is_closing_chunk(turn: Turn) -> bool:
    """The empty end of a Gemini stream, which some clients store as a turn of its own."""
    blank = (isinstance(part, Block) and mapping(part.raw).get("text") == "" for part in turn.parts)
    return turn.role == "assistant" and all(blank)


def _is_answered(use: Use) -> bool:
    return bool(use.results) and not use.results[-1].running
