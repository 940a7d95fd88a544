"""Folds what events, histories and replies say of a thread's tool calls into its invocations."""

from typing import Any, Literal, TypeAlias

from msgspec.structs import replace

from toolwitness.dialects.shape import Path, format_path
from toolwitness.history.rules.blame import NamedFault
from toolwitness.history.rules.summaries import CallSummary, TextSize
from toolwitness.ledger.approvals import Approvals
from toolwitness.ledger.blocks import HeldBlock
from toolwitness.ledger.deliveries import Deliveries
from toolwitness.ledger.invocations import CallsById, Invocations
from toolwitness.ledger.loops import Loops
from toolwitness.ledger.rounds import Rounds
from toolwitness.subjects.base import Occurrence
from toolwitness.subjects.facts import CallFact, Origin, ReductionFact, RepairFact, ResultFact
from toolwitness.subjects.threads import CallRecord, ReportedRepair, Thread, ToolInvocation
from toolwitness.subjects.tracking import AppendOnly, Table

_Source: TypeAlias = Literal["event", "span", "reply", "history"]


class CallLedger:
    """No step costs more than its own event."""

    def __init__(self, thread: Thread, peers: AppendOnly[CallsById]) -> None:
        self.invocations = Invocations(thread, peers)
        self.rounds = Rounds(thread)
        self.approvals = Approvals(thread, self.invocations)
        self.loops = Loops(thread)
        self.deliveries = Deliveries()
        self._thread = thread
        self._running = Table[str | None, ToolInvocation]()  # by span, between its call and its result
        self._awaited = Table[ToolInvocation, None]()  # reported calls with no reported result, since the last gap

    def call(self, fact: CallFact) -> None:
        origin = fact.origin
        if origin.span:
            invocation = self.invocations.for_run(fact.call_id, fact.call, origin)
            self._running[origin.span] = invocation
            if len(self._thread.ran) < 2 and invocation not in self._thread.ran:
                self._thread.ran += (invocation,)
        else:
            invocation = self.invocations.for_call(fact.call_id, fact.call, origin)
        if invocation.call and invocation.call.in_event and not (origin.span or invocation.awaiting):
            detail = f"Two calls of round {origin.round} have the id {fact.call_id}."
            self.note_fault(invocation, "duplicate_call_id", origin, detail, {})
        elif origin.round is not None and (earlier := self.invocations.before(fact.call_id, invocation)):
            self._take_early_result(earlier, invocation, origin.round)
        self._awaited[invocation] = None
        self.see_call(invocation, fact.call_id, fact.call, origin, "span" if origin.span else "event")
        self.check_arguments(invocation, fact.call, None, origin)
        if origin.round is not None:
            self.rounds.join(invocation, self.rounds.begin(origin.round))

    def result(self, fact: ResultFact) -> None:
        origin = fact.origin
        running = self._running.pop(origin.span) if origin.span else None
        invocation = running or self.invocations.for_result(fact.call_id, origin)
        if fact.approval == "pending":
            invocation.awaiting = invocation.awaiting or origin
            return
        self._awaited.pop(invocation)
        if fact.approval == "denied":
            invocation.denied = invocation.denied or origin
        elif fact.is_error:
            self._thread.failed_call = invocation
        if invocation.results and (origin.span or invocation.results[0].origin.span):
            if not _is_better_report(fact, invocation.results[0]):
                return
            invocation.answer = replace(invocation.answer, results=())
        if invocation.results and origin.round is not None:
            self._pass_on_early_result(invocation, fact.call_id, origin.round)
        self._add_result(invocation, fact)
        self.note_tokens(fact.size, fact.tokens)
        self._join_named_round(invocation, origin)
        self.deliveries.note_result(invocation, fact)
        if not self._thread.histories:
            self.loops.note_reported(invocation, fact)

    def _add_result(self, invocation: ToolInvocation, fact: ResultFact) -> None:
        answer = invocation.answer
        if answer.results:
            detail = f"Call {invocation.label} was answered by event {answer.results[0].origin.id}, and again by "
            self.note_fault(invocation, "duplicate_result", fact.origin, f"{detail}{fact.origin.id}.", {})
            # All that counts is the first result, and whether any succeeded.
            if len(answer.results) < 2 or not fact.is_error:
                invocation.answer = replace(answer, results=(answer.results[0], fact))
        else:
            history = answer.history if invocation.shown else self._thread.histories
            invocation.answer = replace(answer, results=(fact,), history=history)

    def reduction(self, fact: ReductionFact) -> None:
        invocation = self.invocations.for_mention(fact.call_id, fact.origin)
        if fact.reduction not in invocation.reductions:
            invocation.add_reduction(fact.reduction, fact.origin)
            self.note_tokens(None, fact.reduction.tokens_before)
            self._join_named_round(invocation, fact.origin)

    def repair(self, fact: RepairFact) -> None:
        origin, invocation, answered = fact.origin, None, None
        if fact.call_id is not None and fact.action == "add_result":
            invocation = self.invocations.for_mention(fact.call_id, origin)
            answer, shown = invocation.answer, invocation.shown
            answered = answer.results[0].origin if answer.results else shown.first if shown else None
            invocation.answer = replace(answer, placeholder=answer.placeholder or origin, repaired=True)
        elif fact.call_id is not None:
            invocation = self.invocations.latest(fact.call_id)
            if invocation:
                invocation.is_rewritten = True
        call, tool = (invocation.label, invocation.tool) if invocation else (fact.call_id, None)
        ReportedRepair(("event", origin.id), origin.id, origin, tool, fact=fact, call=call, answered=answered)

    def excuse_unanswered(self) -> None:
        """Part of the record is missing, and the results of the calls so far may be in it."""
        for invocation in list(self._awaited):
            invocation.hidden = True
            self._awaited.pop(invocation)

    def note_tokens(self, size: TextSize | None, stated: int | None = None) -> None:
        if (tokens := max(stated or 0, (size.tokens or 0) if size else 0)) > self._thread.most_tokens:
            self._thread.most_tokens = tokens

    def see_call(
        self, invocation: ToolInvocation, call_id: str, call: CallSummary, origin: Origin, by: _Source
    ) -> None:
        """Merge one more record of the call into what is known of it."""
        if (known := invocation.call) is None:
            known = CallRecord(call, origin, 0)
            invocation.tool = call.tool or invocation.tool
            self.invocations.index(call_id, invocation, call)
        summary = known.summary
        if call.asynchronous and not summary.asynchronous:
            summary = replace(summary, asynchronous=True)
        # A `tool.call` event need not say that its tool takes text; the provider's own record of the call does.
        if call.free_text and not summary.free_text:
            summary = replace(summary, free_text=True, argument_fault=None)
            invocation.set_fault("invalid_arguments", None)
        is_undecided = call.misfit and call.misfit.reason == "schema_not_checked"
        invocation.call = CallRecord(
            summary=summary,
            origin=known.origin,
            history=self._thread.histories,
            in_event=known.in_event or by == "event",
            in_span=known.in_span or by == "span",
            in_reply=known.in_reply or by == "reply",
            arguments_seen=known.arguments_seen or not call.damaged,
            not_checked=call.misfit.detail if call.misfit and is_undecided else known.not_checked,
        )

    def check_arguments(self, invocation: ToolInvocation, call: CallSummary, path: Path | None, origin: Origin) -> bool:
        """Note what is wrong with this record of the arguments. Returns whether they are invalid."""
        if call.misfit and call.misfit.reason != "schema_not_checked":
            detail = f"Call {invocation.label} {call.misfit.detail}."
            self.note_fault(invocation, call.misfit.reason, origin, detail, path_evidence(call_path=path))
        if not (call.argument_fault or call.cut_off):
            return False
        whose = f"The arguments of call {invocation.label}" + (f" at {format_path(path)}" if path else "")
        evidence = {"arguments": call.arguments} | path_evidence(call_path=path)
        if call.cut_off:
            detail = f"{whose} end a reply that hit its length limit, so they may be incomplete."
            self.note_fault(invocation, "truncated_arguments", origin, detail, evidence)
        if not call.argument_fault or (invocation.call and invocation.call.summary.free_text):
            return False
        self.note_fault(invocation, "invalid_arguments", origin, f"{whose} {call.argument_fault}.", evidence)
        return True

    def note_fault(
        self, invocation: ToolInvocation, reason: str, origin: Origin, detail: str, evidence: dict[str, Any]
    ) -> None:
        """A fault keeps the wording and the evidence with which it was first seen."""
        first = invocation.faults.get(reason) or Occurrence(origin, origin, 0, detail, evidence)
        invocation.set_fault(reason, replace(first, latest=origin, history=self._thread.histories))

    def note_named(self, fault: NamedFault, origin: Origin) -> list[HeldBlock]:
        """Block the calls that an error names."""
        known = [each for each in fault.candidates if self.invocations.latest(each)]
        blocks = []
        for call_id in dict.fromkeys([*fault.call_ids, *known]):
            invocation = self.invocations.for_mention(call_id, origin)
            evidence = path_evidence(call_path=fault.path) | {"named_by_error": True}
            self.note_fault(invocation, fault.reason, origin, fault.detail, evidence)
            blocks.append(HeldBlock(invocation, "pairing", fault.reason, is_blamed=True))
        if blocks:
            self._thread.has_named_fault = True
        return blocks

    def _take_early_result(self, earlier: ToolInvocation, invocation: ToolInvocation, round_name: str) -> None:
        """A result that came before its call was given to the id's previous invocation, for want of a better one."""
        if len(earlier.results) == 1 and earlier.results[0].origin.round == round_name and not invocation.results:
            _move_results(earlier, invocation)
            self._join_named_round(earlier, earlier.first)

    def _pass_on_early_result(self, invocation: ToolInvocation, call_id: str, round_name: str) -> None:
        """The call's own result has come, so one that names another round was early for the id's next invocation."""
        early = invocation.results[0]
        named_another = early.origin.round not in (None, round_name)
        if named_another and len(invocation.results) == 1 and invocation.round and invocation.round.name == round_name:
            later = self.invocations.for_result(call_id, early.origin)
            if later is not invocation and not later.results:
                _move_results(invocation, later)
                self._join_named_round(later, early.origin)

    def _join_named_round(self, invocation: ToolInvocation, origin: Origin) -> None:
        if invocation.round is None and origin.round is not None:
            self.rounds.join(invocation, self.rounds.named(origin.round))


def _is_better_report(new: ResultFact, known: ResultFact) -> bool:
    """Of two reports of one result, at least one of them by a span. The agent's own event is the best."""
    if not (new.origin.span and known.origin.span):
        return not new.origin.span
    # A retry of the tool, or one instrumentation inside another: the model still gets one result.
    is_same_run = known.origin.node and new.origin.node and known.origin.node.trace == new.origin.node.trace
    return not is_same_run or (new.is_error, new.size is None) < (known.is_error, known.size is None)


def path_evidence(**paths: Path | None) -> dict[str, Any]:
    return {name: format_path(path) for name, path in paths.items() if path}


def _move_results(source: ToolInvocation, target: ToolInvocation) -> None:
    target.answer = replace(target.answer, results=source.answer.results, history=source.answer.history)
    source.answer = replace(source.answer, results=())
