"""Which invocation an event or a history means by a call id, where ids are reused, missing or trimmed away."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Container, Iterator, Sequence
from typing import TypeAlias

from toolwitness.history.rules.summaries import CallSummary, PairSummary
from toolwitness.subjects.facts import Origin
from toolwitness.subjects.threads import Thread, ToolInvocation
from toolwitness.subjects.tracking import AppendOnly, Table, Tracked

_SIDE_BY_SIDE = 64  # how many open calls a tool's span is compared with

CallsById: TypeAlias = Table[str, AppendOnly[ToolInvocation]]


class _Requested(Tracked):
    """The calls that models' spans have asked for since the tools last ran."""

    invocations: tuple[ToolInvocation, ...] = ()
    ran: bool = False


class Invocations:
    """All the invocations of one thread. Each look-up begins a new one where none fits."""

    def __init__(self, thread: Thread, peers: AppendOnly[CallsById]) -> None:
        """`peers` has the calls of every thread with this `id_name`, so that no two make the same id."""
        self._peers = peers
        self._thread = thread
        self._by_id = CallsById()
        peers.append(self._by_id)
        self._by_round = Table[tuple[str, str], ToolInvocation]()
        self._places = Table[tuple[str, int], AppendOnly[int]]()  # of each (reused id, signature) in `_by_id`
        self._nameless = Table[int, ToolInvocation]()  # calls of replies and spans, which a history may yet give an id
        self._requested = _Requested()

    def __iter__(self) -> Iterator[ToolInvocation]:
        return (invocation for known in self._by_id.values() for invocation in known)

    def for_run(self, call_id: str, call: CallSummary, origin: Origin) -> ToolInvocation:
        """For a tool's span. Its arguments are the framework's, and another span may tell of the same run."""
        self._requested.ran = True
        if call_id not in self._by_id:  # it has no call id, or one that the framework made up
            self._adopt_requested(call_id, call, is_nameless=call_id == origin.span)
        known = (self._by_id.get(call_id) if call_id == origin.span else self._known(call_id, call)) or ()
        # Sub-agents that run side by side may each have a call with this id.
        for invocation in reversed(known[-_SIDE_BY_SIDE:]):
            if not _has_span(invocation) and _reads_as(invocation, call):
                return invocation
        last = known[-1] if known else None
        if last and (
            not _has_span(last) or _is_paused(last) or (last.call_in_latest_history and last.tool == call.tool)
        ):
            return last
        invocation = self._begin(call_id, origin)
        if call_id == origin.span and not call.damaged:
            self._nameless[call.signature] = invocation
        return invocation

    def _adopt_requested(self, call_id: str, call: CallSummary, *, is_nameless: bool) -> None:
        """Let the id stand for the first call that a model has asked for, that reads alike and has not run."""
        open_ = [each for each in self._requested.invocations if each.tool == call.tool and not _has_run(each)]
        alike = [each for each in open_ if _reads_as(each, call)]
        if not alike and (is_nameless or call.damaged):
            # Most frameworks do not run a broken call, so that is the last guess.
            alike = sorted(open_, key=lambda each: bool(each.call and each.call.summary.argument_fault))
            for each in alike if len(alike) > 1 else ():
                each.is_guessed = True
        if alike:
            self._by_id[call_id] = AppendOnly(alike[:1])

    def for_call(self, call_id: str, call: CallSummary, origin: Origin) -> ToolInvocation:
        """For a `tool.call` event. The invocation was reported before only if the id stands twice in one round."""
        if origin.round is not None and (invocation := self._by_round.get((call_id, origin.round))):
            return invocation
        known = self._known(call_id, call)
        last = known[-1] if known else None
        # A call that a history has already closed is this one only if it reads the same.
        closed = last is not None and last.call is not None and last.shown is not None and not _reads_as(last, call)
        if last is None or closed or (_has_event(last) and not _is_paused(last)) or _in_other_round(last, origin):
            last = self._begin(call_id, origin)
        return self._note_round(call_id, last, origin)

    def for_result(self, call_id: str, origin: Origin) -> ToolInvocation:
        if origin.round is not None and (invocation := self._by_round.get((call_id, origin.round))):
            return invocation
        known = self._by_id.get(call_id)
        if known and not (known[-1].results and _in_other_round(known[-1], origin)):
            return known[-1]
        return self._note_round(call_id, self._begin(call_id, origin), origin)

    def for_mention(self, call_id: str, origin: Origin) -> ToolInvocation:
        """For a reduction or a repair, which may well be made in a later round than the call."""
        if origin.round is not None and (invocation := self._by_round.get((call_id, origin.round))):
            return invocation
        return self.latest(call_id) or self._begin(call_id, origin)

    def latest(self, call_id: str) -> ToolInvocation | None:
        known = self._by_id.get(call_id)
        return known[-1] if known else None

    def knows(self, pair: PairSummary) -> bool:
        """Whether the latest call with this pair's id reads like it."""
        known = self.latest(pair.call_id)
        return known is not None and pair.call is not None and _reads_as(known, pair.call)

    def before(self, call_id: str, invocation: ToolInvocation) -> ToolInvocation | None:
        """The previous invocation with this id, if `invocation` is the latest."""
        known = self._by_id[call_id]
        return known[-2] if len(known) > 1 and known[-1] is invocation else None

    def for_reply(self, pair: PairSummary, origin: Origin, taken: Container[ToolInvocation]) -> ToolInvocation:
        """For a call in a model's reply, which cannot be one that is `taken` by its request or by the same reply."""
        last = self.latest(pair.call_id)
        if last and pair.call is None:
            return last
        if last and pair.call and last not in taken and not _in_other_round(last, origin):
            same = last.call is None or _reads_as(last, pair.call)
            if (same and not last.answered) if last.call and last.call.in_reply else (same or not last.answered):
                return self._note_round(pair.call_id, last, origin)
        invocation = self._begin(pair.call_id, origin, pair)
        if origin.span:
            requested = self._requested
            earlier = () if requested.ran else requested.invocations[-_SIDE_BY_SIDE:]
            requested.invocations, requested.ran = (*earlier, invocation), False
        if pair.call and not pair.has_id:
            self._nameless[pair.call.signature] = invocation
        return self._note_round(pair.call_id, invocation, origin)

    def known_exactly(self, pairs: Sequence[PairSummary], before: Counter[str]) -> tuple[ToolInvocation, ...] | None:
        """If each pair reads just like the next invocation with its id: those, which `before` then counts too."""
        matched: list[ToolInvocation] = []
        for pair in pairs:
            known, place = self._by_id.get(pair.call_id, ()), before[pair.call_id]
            if not (pair.call and place < len(known) and _reads_as(known[place], pair.call)):
                before.subtract(each.call_id for each in pairs[: len(matched)])
                return None
            matched.append(known[place])
            before[pair.call_id] += 1
        return tuple(matched)

    def for_history(self, pairs: Sequence[PairSummary], origin: Origin, before: Counter[str]) -> list[ToolInvocation]:
        """One for each pair. A history's invocations of an id are a run of the thread's, which may start anywhere.

        `before` counts the ids in the part of the history that precedes these pairs.
        """
        next_place: dict[str, int] = {}
        matched = []
        for pair in pairs:
            call_id, call = pair.call_id, pair.call
            known = self._by_id.get(call_id) or self._known(call_id, call) or ()
            place = next_place.get(call_id) or before.get(call_id, 0)
            if place < len(known):
                record = known[place].call
                if not (call and record and record.summary.signature == call.signature):
                    place = self._align(pair, known, place, pairs)
            matched.append(known[place] if place < len(known) else self._begin(call_id, origin, pair))
            next_place[call_id] = place + 1
        return matched

    def index(self, call_id: str, invocation: ToolInvocation, call: CallSummary) -> None:
        """Called once an invocation's call is known, so that a trimmed history can find it again."""
        known = self._by_id[call_id]
        if len(known) > 1 and known[-1] is invocation:
            self._places.setdefault((call_id, call.signature), AppendOnly()).append(len(known) - 1)

    def _align(
        self, pair: PairSummary, known: Sequence[ToolInvocation], place: int, pairs: Sequence[PairSummary]
    ) -> int:
        """Where in `known` a pair belongs that does not read like the one at `place`. Past the end means: it is new."""
        if pair.call is None:
            if place or len(known) == 1:
                return place
            # A result at the cut edge of a history answers the invocation just before those that the history holds.
            later = next((each.call for each in pairs if each.call and each.call_id == pair.call_id), None)
            found = self._find(pair.call_id, later, 1) if later else None
            return (len(known) if found is None else found) - 1
        if (record := known[place].call) is None:
            return place
        if (found := self._find(pair.call_id, pair.call, place)) is not None:
            return found
        # Other arguments under a known id were rewritten by an adapter, unless the id is evidently being reused.
        if known[place].shown is None:
            return place
        rewritten = len(known) == 1 or record.summary.argument_fault or pair.call.argument_fault
        return place if rewritten and record.summary.tool == pair.tool else len(known)

    def _find(self, call_id: str, call: CallSummary, start: int) -> int | None:
        places = self._places.get((call_id, call.signature), ())
        index = bisect_left(places, start)
        return places[index] if index < len(places) else None

    def _known(self, call_id: str, call: CallSummary | None) -> list[ToolInvocation] | None:
        known = self._by_id.get(call_id)
        if known is None and self._nameless and call and (found := self._nameless.pop(call.signature)):
            known = self._by_id[call_id] = AppendOnly([found])
        return known

    def _begin(self, call_id: str, origin: Origin, pair: PairSummary | None = None) -> ToolInvocation:
        known = self._by_id.get(call_id)
        number = len(known) + 1 if known else 1
        if len(self._peers) > 1:
            number = 1 + sum(len(peer.get(call_id, ())) for peer in self._peers)
        label = call_id if pair is None or pair.has_id else f"{pair.tool or 'call'}:{call_id[:8]}"
        invocation = ToolInvocation(
            key=("call", self._thread.id_name, call_id, number),
            label=label if number == 1 else f"{label}#{number}",
            first=origin,
            thread=self._thread,
        )
        if known:
            known.append(invocation)
        else:
            self._by_id[call_id] = AppendOnly([invocation])
        return invocation

    def _note_round(self, call_id: str, invocation: ToolInvocation, origin: Origin) -> ToolInvocation:
        if origin.round is not None:
            self._by_round[call_id, origin.round] = invocation
        return invocation


def _in_other_round(invocation: ToolInvocation, origin: Origin) -> bool:
    name = invocation.round.name if invocation.round else None
    return origin.round is not None and name is not None and name != origin.round


def _has_event(invocation: ToolInvocation) -> bool:
    return invocation.call is not None and invocation.call.in_event


def _has_span(invocation: ToolInvocation) -> bool:
    return invocation.call is not None and invocation.call.in_span


def _is_paused(invocation: ToolInvocation) -> bool:
    """Then the call is reported once more when it is resumed."""
    return invocation.awaiting is not None and not invocation.results


def _has_run(invocation: ToolInvocation) -> bool:
    by_span = any(result.origin.span for result in invocation.results)
    return (_has_span(invocation) and not _is_paused(invocation)) or by_span or invocation.shown is not None


def _reads_as(invocation: ToolInvocation, call: CallSummary) -> bool:
    return invocation.call is not None and invocation.call.summary.signature == call.signature
