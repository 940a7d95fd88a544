"""Which round each invocation of a thread belongs to."""

from toolwitness.subjects.threads import Round, Thread, ToolInvocation
from toolwitness.subjects.tracking import ChangeLog


class Rounds:
    def __init__(self, thread: Thread, changes: ChangeLog) -> None:
        self._thread = thread
        self._changes = changes
        self._by_name: dict[str, Round] = {}

    def named(self, name: str) -> Round:
        return self._by_name.get(name) or self._changes.put(self._by_name, name, Round(self._thread, name))

    def begin(self, name: str) -> Round:
        """The round with this name. The first time, the previous round's unanswered calls are left behind."""
        round_, thread = self.named(name), self._thread
        if not round_.number:
            self._changes.resize(round_)
            self._changes.save(thread)
            thread.rounds_begun += 1
            round_.number = thread.rounds_begun
            if previous := thread.current_round:
                self._changes.recheck(member for member in previous.members if not member.answered)
            thread.previous_round, thread.current_round = previous, round_
        return round_

    def join(self, invocation: ToolInvocation, round_: Round) -> None:
        """A round that only a history or a reply showed goes over whole to the name that an event gives it."""
        changes, old = self._changes, invocation.round
        if old is round_:
            return
        changes.resize(round_)
        movers = old.members if old and old.name is None else [invocation]
        if old:
            changes.resize(old)
            old.members = [] if old.name is None else [member for member in old.members if member is not invocation]
            carriers = [first for first in (old.first_carrier, round_.first_carrier) if first is not None]
            round_.first_carrier = min(carriers, default=None)
        for mover in movers:
            changes.edit(mover).round = round_
            changes.append(round_.members, mover)

    def note_carrier(self, invocation: ToolInvocation) -> None:
        """The history that is being folded holds the invocation's result."""
        if (round_ := invocation.round) and round_.first_carrier is None:
            self._changes.resize(round_)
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
