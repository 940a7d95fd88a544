"""Which round each invocation of a thread belongs to."""

from toolwitness.subjects.threads import Round, Thread, ToolInvocation
from toolwitness.subjects.tracking import AppendOnly, ChangeLog, Table, recheck


class Rounds:
    def __init__(self, thread: Thread) -> None:
        self._thread = thread
        self._by_name = Table[str, Round]()

    def named(self, name: str) -> Round:
        return self._by_name.get(name) or self._by_name.setdefault(name, Round(self._thread, name))

    def begin(self, name: str) -> Round:
        """The round with this name. The first time, the previous round's unanswered calls are left behind."""
        round_, thread = self.named(name), self._thread
        if not round_.number:
            if previous := thread.current_round:
                recheck(member for member in previous.members if not member.answered)
            thread.rounds.append(round_)
            round_.number = len(thread.rounds)
        return round_

    def join(self, invocation: ToolInvocation, round_: Round) -> None:
        """A round that only a history or a reply showed goes over whole to the name that an event gives it."""
        old = invocation.round
        if old is round_:
            return
        movers = old.members if old and old.name is None else [invocation]
        if old:
            old.members = AppendOnly(
                () if old.name is None else (each for each in old.members if each is not invocation)
            )
            carriers = [first for first in (old.first_carrier, round_.first_carrier) if first is not None]
            round_.first_carrier = min(carriers, default=None)
        for mover in movers:
            mover.round = round_
            round_.members.append(mover)

    def note_carrier(self, invocation: ToolInvocation) -> None:
        """The history that is being folded holds the invocation's result."""
        if (round_ := invocation.round) and round_.first_carrier is None:
            round_.first_carrier = len(self._thread.attempts)


def spread(changes: ChangeLog) -> None:
    """A result that changed bears on its whole round, and on the model calls that carried the round."""
    first_carriers: dict[Thread, int] = {}
    for round_ in changes.resized:
        round_.weight = None
        changes.recheck(round_.members)
        if (first := round_.first_carrier) is not None:
            first_carriers[round_.thread] = min(first, first_carriers.get(round_.thread, first))
    for thread, first in first_carriers.items():
        changes.recheck(thread.attempts[first:])
    changes.resized.clear()
