"""Finds rounds that repeat the one before them, in histories or, where a thread has none, in tool events."""

from collections.abc import Sequence

from toolwitness.subjects.facts import Origin
from toolwitness.subjects.threads import Loop, ModelAttempt, Round, Thread, ToolInvocation
from toolwitness.subjects.tracking import AppendOnly, Table

LOOP_ROUNDS = 5

_WIDEST_ROUND = 32  # calls; each result of a round is compared with all the others


class Loops:
    def __init__(self, thread: Thread) -> None:
        self._thread = thread
        # Each round is known by its first invocation. This is where its run began, and how many rounds it has so far.
        self._runs = Table[ToolInvocation, tuple[ToolInvocation, int]]()
        self._loops = Table[ToolInvocation, Loop]()
        self._early_attempts = Table[ToolInvocation, AppendOnly[ModelAttempt]]()  # of runs too short to be loops as yet

    def repeats(self, round_: Sequence[ToolInvocation], before: Sequence[ToolInvocation], origin: Origin) -> None:
        """Note that a round directly follows an equal one."""
        if round_[0] in self._runs or round_[0] is before[0]:
            return
        first, length = self._runs.get(before[0], (before[0], 1))
        self._runs[round_[0]] = first, (length := length + 1)
        if loop := self._loops.get(first):
            loop.rounds, loop.latest = max(length, loop.rounds), origin
        elif length >= LOOP_ROUNDS:
            tools = tuple(dict.fromkeys(each.tool or "" for each in round_))
            loop = Loop(
                ("loop", *first.key[1:]), first.label, origin, first.tool, tools=tools, rounds=length, latest=origin
            )
            self._loops[first] = loop
            for attempt in self._early_attempts.get(first, ()):
                attempt.loop = loop

    def note_attempt(self, attempt: ModelAttempt, round_: Sequence[ToolInvocation]) -> None:
        """A new model call directly follows this round."""
        if run := self._runs.get(round_[0]):
            attempt.loop = self._loops.get(run[0])
            if attempt.loop is None:
                self._early_attempts.setdefault(run[0], AppendOnly()).append(attempt)

    def note_result(self, round_: Round | None, origin: Origin) -> None:
        """Tool events do not show what the user says. A model call with no calls, which must come first, does."""
        thread, before = self._thread, self._thread.previous_round
        if thread.histories or round_ is not thread.current_round or round_ is None or before is None:
            return
        if 0 < len(round_.members) == len(before.members) <= _WIDEST_ROUND:
            ours, theirs = round_.members[0].call, before.members[0].call
            if not (ours and theirs and ours.summary.signature == theirs.summary.signature):
                return
            if (pattern := _pattern(round_)) and pattern == _pattern(before):
                self.repeats(round_.members, before.members, origin)


def _pattern(round_: Round) -> list[tuple[int, int]] | None:
    known = [
        (each.call.summary.signature, size.signature)
        for each in round_.members
        if each.call and each.call.arguments_seen and each.results and (size := each.results[0].size)
    ]
    return sorted(known) if len(known) == len(round_.members) else None
