"""Folds a thread's model calls and snapshots: their histories, their replies, and what the provider made of them."""

from collections.abc import Sequence

from msgspec.structs import force_setattr, replace

from toolwitness.history.incremental.shared_lists import SharedList
from toolwitness.ledger.blocks import HeldBlock, note_answer
from toolwitness.ledger.caches import Caches
from toolwitness.ledger.calls import CallLedger
from toolwitness.ledger.histories import HistoryLedger, Namespace
from toolwitness.ledger.mendings import mark_mending
from toolwitness.subjects.base import Cause
from toolwitness.subjects.bounds import unexplained_growth
from toolwitness.subjects.facts import ExchangeFact
from toolwitness.subjects.outcome import ranked
from toolwitness.subjects.threads import CarriedRecord, CountedRequest, ModelAttempt, Round, Thread, ToolInvocation
from toolwitness.subjects.tracking import AppendOnly

_VAGUE = ("refused_other", "unknown_error")
_UNLINKED = (("round", None), ("matched", None), ("written", None), ("delivery", None), ("carried", CarriedRecord()))


class ThreadLedger:
    def __init__(self, name: str, id_name: str, namespace: Namespace) -> None:
        self.thread = Thread(name, id_name)
        self.calls = CallLedger(self.thread, namespace.calls)
        self.histories = HistoryLedger(self.thread, self.calls, namespace)
        self._caches = Caches()

    def exchange(self, fact: ExchangeFact) -> ModelAttempt | None:
        """Returns the subject for a model call. A snapshot has none."""
        before, blocks = self.thread.latest_blocks, self._history(fact)
        if not fact.sent:
            return None
        followed = self._round_before(fact)
        attempt = self._begin_attempt(fact, self._answer(fact, blocks), followed)
        if fact.mending:
            mark_mending(self.thread, attempt, before)
        self.thread.attempts.append(attempt)
        return attempt

    def second_report(self, fact: ExchangeFact, known: ModelAttempt) -> None:
        """Of a model call that another span or event has reported."""
        if known.fact.outcome in _VAGUE and fact.outcome not in (None, "provider_unavailable", "unknown_error"):
            known.fact = replace(known.fact, outcome=fact.outcome, error=fact.error)
        known.usage = known.usage.filled_from(fact.usage)
        if known.fact.history and not known.fact.has_gaps and (fact.has_gaps or not fact.history):
            self._reply(fact, None)  # the first report showed more of the request
            if fact.named and not known.cause:
                known.cause = note_answer(self.calls.note_named(fact.named, fact.origin), fact)
        else:
            cause = self._answer(fact, self._history(fact))
            known.cause = known.cause or cause

    def clear(self) -> None:
        """Break the reference cycles, so that memory is freed without the garbage collector."""
        for invocation in self.calls.invocations:
            if invocation.round:
                force_setattr(invocation.round, "counted_in", None)
            for name, value in _UNLINKED:
                force_setattr(invocation, name, value)
        self.histories.clear()
        thread = self.thread
        thread.attempts, thread.latest_history, thread.latest_reply = AppendOnly(), SharedList(), ()
        thread.rounds, thread.last_accepted, thread.failed_call = AppendOnly(), None, None
        thread.latest_blocks = thread.ran = ()
        thread.oversize, thread.open_blocks, thread.resolved_blocks = set(), {}, {}

    def _history(self, fact: ExchangeFact) -> list[HeldBlock]:
        blocks = self.histories.fold(fact, fact.history) if fact.history else []
        self.thread.latest_blocks = tuple(blocks)
        if fact.has_gaps:
            self.calls.excuse_unanswered()
        return blocks

    def _answer(self, fact: ExchangeFact, blocks: list[HeldBlock]) -> Cause | None:
        """Take in the reply or the error. Returns the block that best explains a refusal."""
        origin = fact.origin
        self._reply(fact, self.calls.rounds.begin(origin.round) if origin.round is not None else None)
        if fact.named:
            blocks += self.calls.note_named(fact.named, origin)
        elif fact.accepted and not fact.history and self.thread.has_named_fault:
            self.histories.note_new_history()  # one that the provider took, though it was not recorded
        cause = note_answer(blocks, fact)
        if fact.history and fact.accepted:
            self._note_count(fact)
        return cause

    def _begin_attempt(
        self, fact: ExchangeFact, cause: Cause | None, followed: Sequence[ToolInvocation]
    ) -> ModelAttempt:
        origin, thread = fact.origin, self.thread
        if not fact.reply:
            thread.latest_reply = ()
        attempt = ModelAttempt(
            key=("event", origin.id),
            label=origin.id,
            first=origin,
            thread=thread,
            fact=fact,
            history=thread.latest_history if fact.history else SharedList(),
            cause=cause,
            last_accepted=thread.last_accepted,
            usage=fact.usage,
            redoes=_redone(followed, fact),
        )
        if followed:
            self.calls.loops.note_attempt(attempt, followed)
        if fact.accepted:
            self._caches.note(attempt)
            self._bound_unseen_result(attempt)
        if fact.accepted and fact.history and not fact.has_gaps:
            thread.last_accepted = attempt
        thread.failed_call, thread.ran = None, ()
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
            round_.is_followed = True
        return round_.members

    def _note_count(self, fact: ExchangeFact) -> None:
        """The provider's count of a request bounds the size of the results with which it ends."""
        thread = self.thread
        matched = next(reversed(thread.latest_history), None)
        round_ = matched.invocations[0].round if matched else None
        if matched and round_ and round_.counted_in is None and fact.input_tokens:
            round_.counted_in = CountedRequest(fact, matched, thread.last_counted)
        thread.last_counted = fact if fact.input_tokens else None

    def _bound_unseen_result(self, attempt: ModelAttempt) -> None:
        """Where spans hold no content, a request still grows by the one result that came since the last."""
        thread, node = self.thread, attempt.first.node
        if node and len(thread.ran) == 1 and thread.attempts and (not attempt.fact.history or attempt.fact.has_gaps):
            thread.ran[0].least_tokens = unexplained_growth(thread.attempts[-1], attempt)

    def _reply(self, fact: ExchangeFact, named: Round | None) -> None:
        pairs, origin, invocations = fact.reply, fact.origin, []
        if not pairs:
            return
        taken: set[ToolInvocation] = set()
        if fact.history and any(self.calls.invocations.latest(pair.call_id) for pair in pairs):
            taken.update(*(matched.invocations for matched in self.thread.latest_history))
        for pair in pairs:
            invocation = self.calls.invocations.for_reply(pair, origin, taken)
            taken.add(invocation)
            invocations.append(invocation)
            if pair.call and named:
                self.calls.rounds.join(invocation, named)
        self.histories.take_pairs(pairs, invocations, origin)
        self.calls.deliveries.note_reply(pairs, tuple(invocations), origin)
        self.calls.approvals.note_reply(invocations, origin)


def _redone(followed: Sequence[ToolInvocation], fact: ExchangeFact) -> Cause | None:
    """The first of these calls that had broken arguments, did not succeed, and whose tool the reply calls again."""
    for invocation in followed:
        if invocation.faults and ranked("arguments", invocation.faults):
            again = any(pair.tool == invocation.tool for pair in fact.reply) or "unknown_tool" in invocation.faults
            if again and fact.reply and all(result.is_error for result in invocation.results):
                return Cause("arguments", invocation.key)
    return None
