"""Folds a thread's model calls and snapshots: their histories, their replies, and what the provider made of them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice
from operator import attrgetter
from typing import NamedTuple

from msgspec.structs import replace

from toolwitness.dialects.shape import format_path
from toolwitness.history.incremental.segments import SegmentSummary, moved_path
from toolwitness.history.incremental.shared_lists import Chunked, ChunkPool
from toolwitness.history.incremental.summariser import HistorySummary
from toolwitness.history.reading.recent import shared_start
from toolwitness.history.rules.summaries import PairSummary
from toolwitness.history.rules.violations import Violation
from toolwitness.ledger.calls import CallLedger, path_evidence
from toolwitness.subjects.base import Cause, Occurrence
from toolwitness.subjects.facts import ExchangeFact, Origin
from toolwitness.subjects.outcome import ranked
from toolwitness.subjects.threads import (
    CountedRequest,
    HistoryViolation,
    ModelAttempt,
    Round,
    Showing,
    ShownRecord,
    ShownResult,
    Thread,
    ToolInvocation,
)
from toolwitness.subjects.tracking import ChangeLog, Subjects

# The bits of `Showing.applied`.
_SEEN, _SENT, _ACCEPTED, _OVERFLOWED = 1, 2, 4, 8
# The refusal that is "for this kind of reason", by check. A block that a refusal itself points at fits any kind.
_REFUSAL_FOR = {"pairing": "refused_pairing", "history": "refused_content", "arguments": "refused_content"}
_PAIRS, _SEGMENT = attrgetter("pairs"), attrgetter("segment")


class _HeldBlock(NamedTuple):
    """A block that a history holds, and the finding that reports it."""

    occurrence: Occurrence
    cause: Cause
    is_blamed: bool = False


class ThreadLedger:
    """Beyond one quick pass over its pairs, a history costs no more than what it adds to the earlier ones."""

    def __init__(self, name: str, id_name: str, changes: ChangeLog) -> None:
        self.thread = Thread(name, id_name)
        self._peers: list[ThreadLedger] = []
        self.calls = CallLedger(self.thread, changes)
        # The subjects that had a block when last judged. A new history may resolve an open one, or bring one back.
        self.open_blocks: Subjects = {}
        self.resolved_blocks: Subjects = {}
        self.pool = ChunkPool[Showing](changes.put)
        self._changes = changes
        self._showings: dict[tuple[SegmentSummary, tuple[ToolInvocation, ...]], Showing] = {}
        # The start of the latest history, as far as nothing that happens later can match it to other invocations.
        self._settled: list[Showing] = []
        self._settled_ids: Counter[str] = Counter()  # how often each call id stands in it
        self._violations: dict[str, HistoryViolation] = {}

    def share_ids_with(self, other: "ThreadLedger") -> None:
        """For two threads with one `id_name`, so that they never make the same id."""
        for one, peer in ((self, other), (other, self)):
            one._peers.append(peer)
            one.calls.invocations.peers.append(peer.calls.invocations)

    def exchange(self, fact: ExchangeFact, twin: ModelAttempt | None = None) -> ModelAttempt | None:
        """Returns the subject for a model call. A snapshot has none, nor has a second report of `twin`."""
        origin, thread, changes = fact.origin, self.thread, self._changes
        if twin and twin.fact.outcome == "refused_other" and fact.outcome not in (None, "provider_unavailable"):
            changes.edit(twin).fact = replace(twin.fact, outcome=fact.outcome, error=fact.error)
        if twin and (usage := twin.usage.filled_from(fact.usage)) != twin.usage:
            changes.edit(twin).usage = usage
        if twin and twin.fact.history and not twin.fact.has_gaps and (fact.has_gaps or not fact.history):
            self._reply(fact, None)  # the first report showed more of the request
            if fact.named and not twin.cause and (named := self.calls.note_named(fact.named, origin)):
                changes.edit(twin).cause = _note_answer([_HeldBlock(*each, is_blamed=True) for each in named], fact)
            return None
        blocks = self._history(fact, fact.history) if fact.history else []
        if fact.has_gaps:
            self.calls.excuse_unanswered()
        if not fact.sent:
            return None
        followed = () if twin else self._round_before(fact)
        round_ = self.calls.rounds.begin(origin.round) if origin.round is not None else None
        self._reply(fact, round_)
        if fact.named:
            blocks += (_HeldBlock(*each, is_blamed=True) for each in self.calls.note_named(fact.named, origin))
        elif fact.accepted and not fact.history and thread.has_named_fault:
            self._note_new_history()  # one that the provider took, though it was not recorded
        cause = _note_answer(blocks, fact)
        if fact.history and fact.accepted:
            self._note_count(fact)
        if twin:
            if cause and not twin.cause:
                changes.edit(twin).cause = cause
            return None
        if thread.failed_call or (thread.latest_reply and not fact.reply):
            changes.save(thread)
            thread.failed_call, thread.latest_reply = None, thread.latest_reply if fact.reply else ()
        history = thread.latest_history if fact.history else Chunked[Showing]()
        attempt = ModelAttempt(
            key=("event", origin.id),
            label=origin.id,
            first=origin,
            thread=thread,
            fact=fact,
            history=history,
            cause=cause,
            last_accepted=thread.last_accepted,
            usage=fact.usage,
            redoes=_redone(followed, fact),
        )
        if followed:
            self.calls.loops.note_attempt(attempt, followed)
        if fact.accepted and fact.history and not fact.has_gaps:
            changes.save(thread)
            thread.last_accepted = attempt
        changes.append(thread.attempts, changes.create(attempt))
        return attempt

    def _round_before(self, fact: ExchangeFact) -> Sequence[ToolInvocation]:
        """The calls that a model call directly follows: those that end its history, or else the latest reported."""
        if fact.history:
            last = next(reversed(fact.history.segments), None)
            return next(reversed(self.thread.latest_history)).invocations if last and last.pairs else ()
        round_ = self.thread.current_round
        if round_ is None or round_.is_followed or not round_.members or round_.name == fact.origin.round:
            return ()
        if fact.accepted:
            self._changes.save(round_)
            round_.is_followed = True
        return round_.members

    def _note_count(self, fact: ExchangeFact) -> None:
        """The provider's count of a request bounds the size of the results with which it ends."""
        thread, changes = self.thread, self._changes
        showing = next(reversed(thread.latest_history), None)
        round_ = showing.invocations[0].round if showing else None
        if showing and round_ and round_.counted_in is None and fact.input_tokens:
            changes.resize(round_)
            round_.counted_in = CountedRequest(fact, showing, thread.last_counted)
        changes.save(thread)
        thread.last_counted = fact if fact.input_tokens else None

    def note_undoing(self) -> None:
        """Called after facts have been undone, so that an earlier history may be the latest again."""
        self._settled, self._settled_ids = [], Counter()
        self._mark_latest_history()

    def _mark_latest_history(self) -> None:
        latest = self.thread.latest_history
        for showing in latest:
            showing.history = latest

    def clear(self) -> None:
        """Break the reference cycles, so that memory is freed without the garbage collector."""
        for invocation in self.calls.invocations:
            if invocation.round:
                invocation.round.counted_in = None
            invocation.round = invocation.showing = invocation.shown = None
        for showing in self._showings.values():
            showing.history = None
        self.thread.attempts, self.thread.latest_history, self.thread.current_round = [], Chunked(), None
        self.thread.last_accepted = self.thread.previous_round = self.thread.failed_call = None
        self.thread.oversize.clear()
        self.thread.latest_reply, self._peers, self.calls.invocations.peers = (), [], []

    def _note_new_history(self) -> None:
        self._changes.save(self.thread)
        self.thread.histories += 1
        self.thread.has_named_fault = False
        self._changes.recheck(self.open_blocks)

    def _history(self, fact: ExchangeFact, history: HistorySummary) -> list[_HeldBlock]:
        thread, changes, previous = self.thread, self._changes, self.thread.latest_history
        self._note_new_history()
        held = [(violation, self._violation(violation, fact.origin)) for violation in history.violations]
        blocks = [block for violation, block in held if violation.is_block]
        kind = (
            _SEEN | _SENT * fact.sent | _ACCEPTED * fact.accepted | _OVERFLOWED * (fact.outcome == "context_overflow")
        )
        showings, start, matched = [], 0, iter(self._showings_of(history.segments, fact.origin))
        before = None
        for segment in history.segments:
            if segment.pairs:
                showings.append(showing := next(matched))
                if kind & ~showing.applied or not segment.is_sound:
                    applied = showing.applied
                    blocks += self._show(segment.pairs, showing.invocations, fact.origin, showing, fact, start)
                    changes.save(showing)
                    showing.applied = applied | kind
                    if before and segment.pattern and segment.pattern == before.pattern and not before.has_user_content:
                        self.calls.loops.repeats(showing.invocations, showings[-2].invocations, fact.origin)
                elif showing.history is not previous:  # it is back after an absence
                    changes.recheck(each for each in showing.invocations if each in self.resolved_blocks)
            start, before = start + segment.length, segment
        thread.latest_history = self.pool.share(showings)
        self._mark_latest_history()
        return blocks

    def _showings_of(self, segments: Iterable[SegmentSummary], origin: Origin) -> list[Showing]:
        """One for each segment that has pairs. Matching resumes where the history still equals the latest one."""
        with_pairs, settled, invocations = list(filter(_PAIRS, segments)), self._settled, self.calls.invocations
        kept = shared_start(with_pairs, list(map(_SEGMENT, settled)))
        while len(settled) > kept:
            self._settled_ids.subtract(pair.call_id for pair in settled.pop().segment.pairs)
        for segment in with_pairs[kept:]:
            if (known := invocations.known_exactly(segment.pairs, self._settled_ids)) is None:
                break
            settled.append(self._showing(segment, known))
        rest = with_pairs[len(settled) :]
        matched = iter(
            invocations.for_history([pair for each in rest for pair in each.pairs], origin, self._settled_ids)
        )
        return settled + [self._showing(each, tuple(islice(matched, len(each.pairs)))) for each in rest]

    def _showing(self, segment: SegmentSummary, invocations: tuple[ToolInvocation, ...]) -> Showing:
        key = segment, invocations
        return self._showings.get(key) or self._changes.put(self._showings, key, Showing(len(self._showings), *key))

    def _reply(self, fact: ExchangeFact, named: Round | None) -> None:
        pairs, origin, invocations = fact.reply, fact.origin, []
        if not pairs:
            return
        taken: set[ToolInvocation] = set()
        if fact.history and any(self.calls.invocations.latest(pair.call_id) for pair in pairs):
            taken.update(*(showing.invocations for showing in self.thread.latest_history))
        for pair in pairs:
            invocation = self.calls.invocations.for_reply(pair, origin, taken)
            taken.add(invocation)
            invocations.append(invocation)
            if pair.call and named:
                self.calls.rounds.join(invocation, named)
        self._show(pairs, invocations, origin)
        self.calls.approvals.note_reply(invocations, origin)

    def _show(
        self,
        pairs: Sequence[PairSummary],
        invocations: Sequence[ToolInvocation],
        origin: Origin,
        showing: Showing | None = None,
        request: ExchangeFact | None = None,
        start: int = 0,
    ) -> list[_HeldBlock]:
        """Take in a reply or, with the last three arguments, the segment of a history that begins at `start`."""
        calls, blocks, both = self.calls, [], list(zip(pairs, invocations, strict=True))
        rounds = {pair.round: invocation.round for pair, invocation in both if invocation.round and pair.call}
        for pair, invocation in both:
            calls.edit(invocation)
            invocation.showing = showing or invocation.showing
            invocation.hidden |= pair.gap == "hidden"
            if pair.tool and not invocation.tool:
                invocation.tool = pair.tool
                calls.resize(invocation)
            if invocation.round is None:
                calls.rounds.join(
                    invocation, rounds.get(pair.round) or rounds.setdefault(pair.round, Round(self.thread, None))
                )
            if pair.call:
                calls.see_call(invocation, pair.call_id, pair.call, origin).in_reply |= showing is None
                if invalid := calls.check_arguments(invocation, pair.call, pair.call_path, origin):
                    blocks.append(_HeldBlock(invalid, Cause("arguments", invocation.key)))
            if result := pair.result:
                if request:
                    calls.rounds.note_carrier(invocation)
                if showing and (moved := start - showing.segment.start):
                    result = replace(result, path=moved_path(result.path, int(result.path[1]) + moved))
                self._see_result(invocation, ShownResult(origin, result), request)
            for fault in pair.faults:
                evidence = path_evidence(call_path=fault.call_path, result_path=fault.result_path)
                evidence |= {"cause": "id_mismatch"} if fault.id_mismatch else {}
                occurrence = calls.note_fault(invocation, fault.reason, origin, fault.detail, evidence)
                blocks.append(_HeldBlock(occurrence, Cause("pairing", invocation.key)))
        return blocks

    def _see_result(self, invocation: ToolInvocation, seen: ShownResult, request: ExchangeFact | None) -> None:
        result, answer, shown = seen.result, invocation.answer, invocation.shown
        if result.added:
            invocation.answer = replace(answer, placeholder=answer.placeholder or seen.origin)
            return
        if shown is None:
            if answer.repaired and not answer.results:
                return  # the result that a reported repair added, replayed
            if not answer.results:
                invocation.answer = replace(answer, history=self.thread.histories)
            shown = invocation.shown = ShownRecord(first=seen.origin, largest=seen)
        self._changes.save(shown)
        if shown.largest is seen or result.chars > shown.largest.result.chars:
            shown.largest = seen
            self.calls.note_tokens(result.size)
            self.calls.resize(invocation)
        if result.size and result.size.marker and shown.marked is None:
            shown.marked = seen
            self.calls.resize(invocation)
        if request is None:
            return
        shown.latest, shown.latest_in = result, invocation.showing
        if (
            invocation.reductions
            and request.sent
            and result.chars > (shown.resent.result.chars if shown.resent else -1)
        ):
            shown.resent = seen
        if request.accepted:
            shown.accepted_chars = max(shown.accepted_chars, result.chars)
        elif request.outcome == "context_overflow":
            shown.refused_chars = max(shown.refused_chars, result.chars)

    def _violation(self, violation: Violation, origin: Origin) -> _HeldBlock:
        thread, changes = self.thread, self._changes
        if subject := self._violations.get(violation.digest):
            changes.edit(subject).reasons |= frozenset(violation.reasons)
            changes.save(subject.occurrence)
            subject.occurrence.latest, subject.occurrence.history = origin, thread.histories
        else:
            last = thread.attempts[-1] if thread.attempts else None
            retried = last and last.fact.route and last.fact.route.retry_of is not None
            evidence = {"path": format_path(violation.path), "type": violation.type}
            is_taken = any(violation.digest in peer._violations for peer in self._peers)
            subject = HistoryViolation(
                key=("block", thread.id_name, violation.digest, *((thread.name,) if is_taken else ())),
                label=violation.type,
                first=origin,
                tool=violation.tool,
                thread=thread,
                reasons=frozenset(violation.reasons),
                occurrence=Occurrence(origin, origin, thread.histories, violation.detail, evidence),
                recovery=Cause("recovery", last.key) if last and retried else None,
            )
            changes.put(self._violations, violation.digest, changes.create(subject))
        return _HeldBlock(subject.occurrence, Cause("history", subject.key), "refused_part" in violation.reasons)


def _redone(followed: Sequence[ToolInvocation], fact: ExchangeFact) -> Cause | None:
    """The first of these calls that had broken arguments, did not succeed, and whose tool the reply calls again."""
    for invocation in followed:
        if invocation.faults and ranked("arguments", invocation.faults):
            again = any(pair.tool == invocation.tool for pair in fact.reply) or "unknown_tool" in invocation.faults
            if again and fact.reply and all(result.is_error for result in invocation.results):
                return Cause("arguments", invocation.key)
    return None


def _note_answer(blocks: list[_HeldBlock], fact: ExchangeFact) -> Cause | None:
    """Mark the blocks of a request as accepted or refused, and return the one that best explains a refusal."""
    refused = []
    for block in blocks:
        block.occurrence.accepted |= fact.accepted
        if block.is_blamed or fact.outcome == _REFUSAL_FOR[block.cause.check]:
            block.occurrence.refused = True
            refused.append(block)
    # The earliest, except that broken arguments come last: many providers take them.
    refused = [each for each in refused if each.is_blamed] or refused
    best = min(refused, key=lambda each: (each.cause.check == "arguments", each.occurrence.first.order), default=None)
    return best.cause if best else None
