"""Folds one thread's facts, in order, into what is known of its calls, rounds and histories."""

from collections.abc import Sequence
from typing import Any, TypeAlias

from toolwitness.audit.matching import Uses
from toolwitness.checks.facts import (
    CallFact,
    CallShape,
    ExchangeFact,
    Origin,
    ReductionFact,
    RepairFact,
    ResultFact,
    ShownPair,
    ShownResult,
)
from toolwitness.checks.structure import Fault, Violation
from toolwitness.checks.subjects import (
    Attempt,
    Carried,
    Cause,
    HistoryViolation,
    Occurrence,
    Repair,
    Round,
    Subject,
    Thread,
    Use,
)
from toolwitness.dialects.shape import Path, format_path

# Dictionaries stand in for sets wherever the order of findings would otherwise vary from run to run.
Subjects: TypeAlias = dict[Subject, None]


class ThreadLedger:
    """Each step costs no more than its own event, and notes in `changed` the subjects to judge again."""

    def __init__(self, name: str, changed: Subjects) -> None:
        self.thread = Thread(name)
        self.blocks: Subjects = {}  # every subject with a block: a new history may show it again
        self.open_blocks: Subjects = {}  # the unresolved ones: a new history may resolve them
        self._changed = changed
        self._uses = Uses(self.thread)
        self._rounds: dict[str, Round] = {}
        self._current_round: Round | None = None
        self._reweigh: dict[Round, None] = {}
        self._offenders: dict[str, HistoryViolation] = {}
        self._attempts: list[Attempt] = []
        self._attempted_spans: set[str] = set()
        self._running: dict[str | None, Use] = {}  # by span, between its call and its result
        self._awaited: dict[Use, None] = {}  # reported calls with no reported result, since the last has_gaps history

    def call(self, fact: CallFact) -> None:
        origin = fact.origin
        if origin.span:
            use = self._running[origin.span] = self._uses.for_run(fact.call_id, fact.call, origin)
        else:
            use = self._uses.for_call(fact.call_id, fact.call, origin)
        if use.reported and not origin.span:
            detail = f"Two calls of round {origin.round} have the id {fact.call_id}."
            self._sight(use, "duplicate_call_id", origin, detail, {})
        elif origin.round is not None and (earlier := self._uses.before(fact.call_id, use)):
            self._take_early_result(earlier, use, origin.round)
        use.reported += 1
        self._awaited[use] = None
        self._see_call(use, fact.call_id, fact.call, origin)
        if origin.round is not None:
            self._join(use, self._begin_round(origin.round))
        self._changed[use] = None

    def result(self, fact: ResultFact) -> None:
        origin = fact.origin
        use = self._running.pop(origin.span, None) or self._uses.for_result(fact.call_id, origin)
        self._awaited.pop(use, None)
        if origin.span and use.results:
            # A retry of the tool, or one instrumentation inside another: the model still gets one result.
            known = use.results[0]
            if (fact.is_error, fact.measure is None) >= (known.is_error, known.measure is None):
                return
            use.results.clear()
        if use.results and origin.round is not None:
            self._pass_on_early_result(use, fact.call_id, origin.round)
        if use.results:
            detail = f"Call {use.label} was answered by event {use.results[0].origin.id}, and again by {origin.id}."
            self._sight(use, "duplicate_result", origin, detail, {})
        elif not use.first_shown:
            use.result_history = self.thread.histories
        if len(use.results) < 2 or not fact.is_error:  # the first result, and whether any succeeded, is all that counts
            use.results[1:] = []
            use.results.append(fact)
        self._resize(use, origin)

    def reduction(self, fact: ReductionFact) -> None:
        use = self._uses.for_mention(fact.call_id, fact.origin)
        if fact.reduction not in use.reductions:
            use.reductions[fact.reduction] = fact.origin
            self._resize(use, fact.origin)

    def repair(self, fact: RepairFact) -> None:
        origin, use, answered = fact.origin, None, None
        if fact.call_id is not None and fact.action == "add_result":
            use = self._uses.for_mention(fact.call_id, origin)
            answered = use.results[0].origin if use.results else use.first_shown and use.first_shown.origin
            use.added, use.repaired = use.added or origin, True
            self._changed[use] = None
        elif fact.call_id is not None:
            use = self._uses.latest(fact.call_id)
        call, tool = (use.label, use.tool) if use else (fact.call_id, None)
        repair = Repair(("event", origin.id), origin.id, origin, None, tool, fact=fact, call=call, answered=answered)
        self._changed[repair] = None

    def exchange(self, fact: ExchangeFact) -> Attempt | None:
        origin = fact.origin
        uses: tuple[Use, ...] = ()
        blocks: list[tuple[Occurrence, Cause]] = []
        if fact.history is not None:
            self.thread.histories += 1
            self._changed.update(self.open_blocks)
            blocks = [self._violation(violation, fact) for violation in fact.violations]
            uses = self._uses.for_history(fact.history, origin)
            blocks += self._show(fact.history, uses, origin, fact)
        if fact.has_gaps:
            self.excuse_unanswered()
        if not fact.sent:
            return None
        named = self._begin_round(origin.round) if origin.round is not None else None
        if fact.reply:
            self._reply(fact.reply, set(uses), named, origin)

        causes = []
        for occurrence, cause in blocks:
            occurrence.accepted |= fact.accepted
            if fact.outcome == _REFUSAL_FOR[cause.check]:
                occurrence.refused = True
                causes.append((cause.check == "arguments", occurrence.first.order, cause))
        if origin.span:  # a span and its log record are one model call
            if origin.span in self._attempted_spans:
                return None
            self._attempted_spans.add(origin.span)
        earliest = min(causes, key=lambda each: each[:2])[2] if causes else None
        attempt = Attempt(("event", origin.id), origin.id, origin, fact=fact, uses=uses, cause=earliest)
        self._attempts.append(attempt)
        self._changed[attempt] = None
        return attempt

    def excuse_unanswered(self) -> None:
        """Part of the record is missing, and the results of the calls so far may be in it."""
        for use in self._awaited:
            use.hidden = True
        self._changed.update(self._awaited.items())
        self._awaited.clear()

    def spread(self) -> None:
        """A result that changed bears on its whole round, and on the model calls that carried the round."""
        carriers = len(self._attempts)
        for round_ in self._reweigh:
            round_.weight = None
            self._changed.update(dict.fromkeys(round_.members))
            if round_.first_carrier is not None:
                carriers = min(carriers, round_.first_carrier)
        self._changed.update(dict.fromkeys(self._attempts[carriers:]))
        self._reweigh.clear()

    def clear(self) -> None:
        """Break the cycles between uses and rounds, so that memory is freed without the garbage collector."""
        self._uses.clear()

    def _reply(self, pairs: Sequence[ShownPair], taken: set[Use], named: Round | None, origin: Origin) -> None:
        uses = []
        for pair in pairs:
            use = self._uses.for_reply(pair, origin, taken)
            taken.add(use)
            uses.append(use)
            if pair.call:
                use.replied = True
                if named:
                    self._join(use, named)
        self._show(pairs, uses, origin, None)

    def _show(
        self, pairs: Sequence[ShownPair], uses: Sequence[Use], origin: Origin, request: ExchangeFact | None
    ) -> list[tuple[Occurrence, Cause]]:
        """Take in what a history or, with no `request`, a reply shows; return its blocks."""
        blocks = []
        rounds = {pair.round: use.round for pair, use in zip(pairs, uses, strict=True) if use.round and pair.call}
        for pair, use in zip(pairs, uses, strict=True):
            if pair.tool and not use.tool:
                use.tool = pair.tool
                self._touch(use)
            if use.round is None:
                self._join(use, rounds.get(pair.round) or rounds.setdefault(pair.round, Round(None)))
            if pair.call and (broken := self._see_call(use, pair.call_id, pair.call, origin)):
                blocks.append((broken, Cause("arguments", use.key)))
            if pair.result:
                self._see_result(use, pair.result, origin, request)
            for fault in pair.faults:
                occurrence = self._sight(use, fault.reason, origin, fault.detail, _evidence(fault))
                blocks.append((occurrence, Cause("pairing", use.key)))
            if pair.gap == "hidden" and not use.hidden:
                use.hidden = True
                self._changed[use] = None
            if use in self.blocks:
                self._changed[use] = None
        return blocks

    def _see_call(self, use: Use, call_id: str, call: CallShape, origin: Origin) -> Occurrence | None:
        """Returns the occurrence of its arguments, if they are broken."""
        use.call_history = self.thread.histories
        if use.call is None:
            use.call, use.called, use.tool = call, origin, call.tool or use.tool
            self._uses.index(call_id, use, call)
            self._touch(use)
        elif call.asynchronous and not use.call.asynchronous:
            use.call = use.call._replace(asynchronous=True)
            self._changed[use] = None
        if not (call.damaged or use.arguments_seen):
            use.arguments_seen = True
            self._changed[use] = None
        # A `tool.call` event need not say that its tool takes text; the provider's own record of the call does.
        if call.free_text and not use.call.free_text:
            use.call = use.call._replace(free_text=True, problem=None)
            use.faults.pop("invalid_arguments", None)
            self._changed[use] = None
        elif use.call.free_text and call.problem:
            call = call._replace(problem=None)
        if not (call.problem or call.cut_off):
            return None
        whose = f"The arguments of call {use.label}" + (f" at {format_path(call.path)}" if call.path else "")
        evidence = {"arguments": call.arguments} | _paths(call_path=call.path)
        if call.cut_off:
            detail = f"{whose} end a reply that hit its length limit, so they may be incomplete."
            self._sight(use, "truncated_arguments", origin, detail, evidence)
        if call.problem:
            return self._sight(use, "invalid_arguments", origin, f"{whose} {call.problem}.", evidence)
        return None

    def _see_result(self, use: Use, result: ShownResult, origin: Origin, request: ExchangeFact | None) -> None:
        if result.added:
            if use.added is None:
                use.added = origin
                self._changed[use] = None
            return
        if use.repaired and not use.results and use.first_shown is None:
            return  # the result that a reported repair added, replayed
        assert use.round is not None
        chars = _chars(result)
        if use.largest_shown is None or chars > _chars(use.largest_shown.result):
            if not use.results and use.first_shown is None:
                use.result_history = self.thread.histories
            use.largest_shown = Carried(origin, result)
            use.first_shown = use.first_shown or use.largest_shown
            self._reweigh[use.round] = None
        if result.measure and result.measure.marker and use.marked is None:
            use.marked = Carried(origin, result)
            self._reweigh[use.round] = None
        if request is None:
            return
        use.latest_shown, use.shown_history = result, self.thread.histories
        if use.round.first_carrier is None:
            use.round.first_carrier = len(self._attempts)
        if use.reductions and request.sent and chars > use.resent_chars:
            use.resent, use.resent_chars = origin, chars
            self._changed[use] = None
        if request.accepted and chars > use.accepted_chars:
            use.accepted_chars = chars
            self._changed[use] = None
        elif request.outcome == "context_overflow" and chars > use.refused_chars:
            use.refused_chars = chars
            self._changed[use] = None

    def _violation(self, violation: Violation, fact: ExchangeFact) -> tuple[Occurrence, Cause]:
        origin = fact.origin
        offender = self._offenders.get(violation.digest)
        if offender is None:
            last = self._attempts[-1] if self._attempts else None
            retried = last and last.fact.route and last.fact.route.retry_of is not None
            evidence = {"path": format_path(violation.path), "type": violation.type}
            offender = self._offenders[violation.digest] = HistoryViolation(
                ("block", self.thread.name, violation.digest),
                violation.type,
                origin,
                tool=violation.tool,
                thread=self.thread,
                reasons=set(),
                occurrence=Occurrence(origin, origin, 0, violation.detail, evidence),
                recovery=Cause("recovery", last.key) if last and retried else None,
            )
        offender.reasons.update(violation.reasons)
        offender.occurrence.latest, offender.occurrence.history = origin, self.thread.histories
        self._changed[offender] = None
        return offender.occurrence, Cause("history", offender.key)

    def _sight(self, use: Use, reason: str, origin: Origin, detail: str, evidence: dict[str, Any]) -> Occurrence:
        occurrence = use.faults.setdefault(reason, Occurrence(origin, origin, 0, detail, evidence))
        occurrence.latest, occurrence.history = origin, self.thread.histories
        self._changed[use] = None
        return occurrence

    def _take_early_result(self, earlier: Use, use: Use, round_name: str) -> None:
        """A result that came before its call was given to the last use of the id, for want of a better one."""
        if len(earlier.results) == 1 and earlier.results[0].origin.round == round_name and not use.results:
            use.results, earlier.results = earlier.results, []
            use.result_history = earlier.result_history
            self._resize(earlier, earlier.first)
            self._touch(use)

    def _pass_on_early_result(self, use: Use, call_id: str, round_name: str) -> None:
        """The call's own result has come, so one that names another round was early for the id's next use."""
        early = use.results[0]
        named_another = early.origin.round not in (None, round_name)
        if named_another and len(use.results) == 1 and use.round and use.round.name == round_name:
            later = self._uses.for_result(call_id, early.origin)
            if later is not use and not later.results:
                later.results, use.results = use.results, []
                later.result_history = use.result_history
                self._resize(later, early.origin)

    def _resize(self, use: Use, origin: Origin) -> None:
        if use.round is None and origin.round is not None:
            self._join(use, self._named_round(origin.round))
        self._touch(use)

    def _touch(self, use: Use) -> None:
        if use.round is not None:
            self._reweigh[use.round] = None
        self._changed[use] = None

    def _named_round(self, name: str) -> Round:
        return self._rounds.get(name) or self._rounds.setdefault(name, Round(name))

    def _begin_round(self, name: str) -> Round:
        round_ = self._named_round(name)
        if not round_.number:
            self.thread.rounds_begun += 1
            round_.number = self.thread.rounds_begun
            if self._current_round:
                self._changed.update((use, None) for use in self._current_round.members if not use.answered)
            self._current_round = round_
        return round_

    def _join(self, use: Use, round_: Round) -> None:
        """A round that only a history or a reply showed goes over whole to the name that an event gives it."""
        old = use.round
        if old is round_:
            return
        movers = old.members if old and old.name is None else [use]
        if old:
            old.members = [] if old.name is None else [member for member in old.members if member is not use]
            self._reweigh[old] = None
            carriers = [first for first in (old.first_carrier, round_.first_carrier) if first is not None]
            round_.first_carrier = min(carriers, default=None)
        for mover in movers:
            mover.round = round_
            round_.members.append(mover)
        self._reweigh[round_] = None


# The refusal that is "for this kind of reason", by check.
_REFUSAL_FOR = {"pairing": "refused_pairing", "history": "refused_content", "arguments": "refused_content"}


def _chars(result: ShownResult) -> int:
    return result.measure.chars if result.measure else -1


def _paths(**paths: Path | None) -> dict[str, Any]:
    return {name: format_path(path) for name, path in paths.items() if path}


def _evidence(fault: Fault) -> dict[str, Any]:
    cause = {"cause": "id_mismatch"} if fault.id_mismatch else {}
    return _paths(call_path=fault.call_path, result_path=fault.result_path) | cause
