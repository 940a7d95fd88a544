"""Finds rounds that go round in a cycle, in histories or, where a thread has none, in tool events."""

from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from toolwitness.history.rules.summaries import TextSize
from toolwitness.subjects.facts import Origin, ResultFact
from toolwitness.subjects.threads import Loop, MatchedSegment, ModelAttempt, Round, Thread, ToolInvocation
from toolwitness.subjects.tracking import AppendOnly, Table

LOOP_TURNS = 5  # of the whole cycle
LONGEST_CYCLE = 4  # rounds
_WIDEST_ROUND = 32  # calls; each result of a round is compared with all the others
_PERIODS = range(1, LONGEST_CYCLE + 1)


class _SeenRound(NamedTuple):
    pattern: int | None  # equal for the same calls with the same results
    invocations: Sequence[ToolInvocation]


class _Run(NamedTuple):
    """Rounds in a row, each of which equals the one that came a period earlier."""

    first: ToolInvocation
    period: int


class Loops:
    def __init__(self, thread: Thread) -> None:
        self._thread = thread
        # Each round is known by its first invocation. For it and a period: its run, and that run's rounds so far.
        self._runs = Table[tuple[ToolInvocation, int], tuple[_Run, int]]()
        self._loops = Table[_Run, Loop]()
        self._attempts = Table[_Run, AppendOnly[ModelAttempt]]()  # those that follow its repeated rounds
        self._polled = Table[int, tuple[tuple[_Run, frozenset[int]], ...]]()  # by call: its loops, and their results

    def note_shown(self, rounds: Sequence[MatchedSegment], origin: Origin) -> None:
        """A history's round, which is the last of these, and the ones directly before it."""
        self._follow([_SeenRound(each.segment.pattern, each.invocations) for each in rounds], origin)

    def note_reported(self, invocation: ToolInvocation, fact: ResultFact) -> None:
        """Tool events do not show what the user says. A model call with no calls, which must come first, does."""
        self.note_answer(invocation, fact.size, is_error=fact.is_error)
        if invocation.round is None or invocation.round is not self._thread.current_round:
            return
        latest = list(takewhile(lambda each: each.members, self._thread.rounds[: -LONGEST_CYCLE - 2 : -1]))
        calls = [call and call.summary.signature for each in latest for call in [each.members[0].call]]
        if calls[0] in calls[1:]:
            self._follow([_SeenRound(_pattern(each), each.members) for each in reversed(latest)], fact.origin)

    def note_answer(self, invocation: ToolInvocation, size: TextSize | None, *, is_error: bool) -> None:
        """A poll ends when its call returns something new. To give up with an error is no such end."""
        if not (self._polled and invocation.call and size) or is_error:
            return
        for run, results in self._polled.get(invocation.call.summary.signature, ()):
            if size.sketch.signature not in results and not self._loops[run].has_ended:
                self._loops[run].has_ended = True
                for attempt in self._attempts.get(run, ()):
                    attempt.loop = None if attempt.loop is self._loops[run] else attempt.loop

    def note_attempt(self, attempt: ModelAttempt, round_: Sequence[ToolInvocation]) -> None:
        """A new model call directly follows this round."""
        for period in _PERIODS if self._runs else ():
            if known := self._runs.get((round_[0], period)):
                self._attempts.setdefault(known[0], AppendOnly()).append(attempt)
                if (loop := self._loops.get(known[0])) and not loop.has_ended:
                    attempt.loop = loop

    def _follow(self, steps: list[_SeenRound], origin: Origin) -> None:
        pattern, (this, *_) = steps[-1]
        for period in range(1, len(steps)) if pattern else ():
            cycle, earlier = steps[-period:], steps[-period - 1]
            is_new = (this, period) not in self._runs and this is not earlier.invocations[0]
            if earlier.pattern == pattern and is_new and not _repeats_itself(cycle):
                begun = _Run(earlier.invocations[0], period), period
                run, rounds = self._runs.get((steps[-2].invocations[0], period), begun)
                self._runs[this, period] = run, (rounds := rounds + 1)
                if loop := self._loops.get(run):
                    loop.rounds, loop.latest = max(rounds, loop.rounds), origin
                elif rounds >= LOOP_TURNS * period:
                    self._begin(run, [each for step in cycle for each in step.invocations], rounds, origin)

    def _begin(self, run: _Run, cycle: list[ToolInvocation], rounds: int, origin: Origin) -> None:
        first, tools = run.first, tuple(dict.fromkeys(each.tool or "" for each in cycle))
        key = ("loop", *first.key[1:])
        loop = Loop(key, first.label, origin, first.tool, tools=tools, period=run.period, rounds=rounds, latest=origin)
        self._loops[run] = loop
        for attempt in self._attempts.get(run, ()):
            attempt.loop = loop
        sizes = [result.size for each in cycle for result in each.results]
        sizes += [each.shown.largest.result.size for each in cycle if each.shown]
        results = frozenset(size.sketch.signature for size in sizes if size)
        for call in {each.call.summary.signature for each in cycle if each.call}:
            still_open = (each for each in self._polled.get(call, ()) if not self._loops[each[0]].has_ended)
            self._polled[call] = (*still_open, (run, results))


def _repeats_itself(cycle: list[_SeenRound]) -> bool:
    """Then it is a shorter cycle."""
    patterns = [step.pattern for step in cycle]
    return any(patterns == patterns[shift:] + patterns[:shift] for shift in range(1, len(cycle)))


def _pattern(round_: Round) -> int | None:
    if len(round_.members) > _WIDEST_ROUND:
        return None
    known = [
        (each.call.summary.signature, size.signature)
        for each in round_.members
        if each.call and each.call.arguments_seen and each.results and (size := each.results[0].size)
    ]
    return hash(tuple(sorted(known))) if len(known) == len(round_.members) else None
