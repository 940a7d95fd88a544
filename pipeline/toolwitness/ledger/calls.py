"""Folds what events, histories and replies say of a thread's tool calls into its invocations."""

from typing import Any

from msgspec.structs import replace

from toolwitness.dialects.shape import Path, format_path
from toolwitness.history.rules.blame import NamedFault
from toolwitness.history.rules.summaries import CallSummary, TextSize
from toolwitness.ledger.approvals import Approvals
from toolwitness.ledger.invocations import Invocations
from toolwitness.ledger.loops import Loops
from toolwitness.ledger.rounds import Rounds
from toolwitness.subjects.base import Cause, Occurrence
from toolwitness.subjects.facts import CallFact, Origin, ReductionFact, RepairFact, ResultFact
from toolwitness.subjects.threads import CallRecord, ReportedRepair, Thread, ToolInvocation
from toolwitness.subjects.tracking import ChangeLog


class CallLedger:
    """No step costs more than its own event."""

    def __init__(self, thread: Thread, changes: ChangeLog) -> None:
        self.invocations = Invocations(thread, changes)
        self.rounds = Rounds(thread, changes)
        self.approvals = Approvals(thread, self.invocations, changes)
        self.loops = Loops(thread, changes)
        self._thread = thread
        self._changes = changes
        self._running: dict[str | None, ToolInvocation] = {}  # by span, between its call and its result
        self._awaited: dict[ToolInvocation, None] = {}  # reported calls with no reported result, since the last gap

    def call(self, fact: CallFact) -> None:
        origin, changes = fact.origin, self._changes
        if origin.span:
            invocation = self.invocations.for_run(fact.call_id, fact.call, origin)
            changes.put(self._running, origin.span, invocation)
        else:
            invocation = self.invocations.for_call(fact.call_id, fact.call, origin)
        self.edit(invocation)
        if invocation.call and invocation.call.in_event and not (origin.span or invocation.awaiting):
            detail = f"Two calls of round {origin.round} have the id {fact.call_id}."
            self.note_fault(invocation, "duplicate_call_id", origin, detail, {})
        elif origin.round is not None and (earlier := self.invocations.before(fact.call_id, invocation)):
            self._take_early_result(earlier, invocation, origin.round)
        changes.put(self._awaited, invocation, None)
        record = self.see_call(invocation, fact.call_id, fact.call, origin)
        record.in_span |= bool(origin.span)
        record.in_event |= not origin.span
        self.check_arguments(invocation, fact.call, None, origin)
        if origin.round is not None:
            self.rounds.join(invocation, self.rounds.begin(origin.round))

    def result(self, fact: ResultFact) -> None:
        origin, changes = fact.origin, self._changes
        running = changes.pop(self._running, origin.span) if origin.span else None
        invocation = self.edit(running or self.invocations.for_result(fact.call_id, origin))
        if fact.approval == "pending":
            invocation.awaiting = invocation.awaiting or origin
            return
        changes.pop(self._awaited, invocation)
        if fact.approval == "denied":
            invocation.denied = invocation.denied or origin
        elif fact.is_error:
            changes.save(self._thread)
            self._thread.failed_call = invocation
        if invocation.results and invocation.results[0].origin.span and not origin.span:
            invocation.answer = replace(invocation.answer, results=())  # the agent's own report of it is the better
        elif invocation.results and origin.span:
            if not invocation.results[0].origin.span:
                return
            # A retry of the tool, or one instrumentation inside another: the model still gets one result.
            known = invocation.results[0]
            is_same_run = known.origin.node and origin.node and known.origin.node.trace == origin.node.trace
            if is_same_run and (fact.is_error, fact.size is None) >= (known.is_error, known.size is None):
                return
            invocation.answer = replace(invocation.answer, results=())
        if invocation.results and origin.round is not None:
            self._pass_on_early_result(invocation, fact.call_id, origin.round)
        answer = invocation.answer
        if answer.results:
            first = answer.results[0].origin.id
            detail = f"Call {invocation.label} was answered by event {first}, and again by {origin.id}."
            self.note_fault(invocation, "duplicate_result", origin, detail, {})
            # All that counts is the first result, and whether any succeeded.
            if len(answer.results) < 2 or not fact.is_error:
                invocation.answer = replace(answer, results=(answer.results[0], fact))
        else:
            history = answer.history if invocation.shown else self._thread.histories
            invocation.answer = replace(answer, results=(fact,), history=history)
        self.note_tokens(fact.size, fact.tokens)
        self._resize(invocation, origin)
        self.loops.note_result(invocation.round, origin)

    def reduction(self, fact: ReductionFact) -> None:
        invocation = self.invocations.for_mention(fact.call_id, fact.origin)
        if fact.reduction not in invocation.reductions:
            self._changes.put(self.edit(invocation).reductions, fact.reduction, fact.origin)
            self.note_tokens(None, fact.reduction.tokens_before)
            self._resize(invocation, fact.origin)

    def repair(self, fact: RepairFact) -> None:
        origin, invocation, answered = fact.origin, None, None
        if fact.call_id is not None and fact.action == "add_result":
            invocation = self.edit(self.invocations.for_mention(fact.call_id, origin))
            answer, shown = invocation.answer, invocation.shown
            answered = answer.results[0].origin if answer.results else shown.first if shown else None
            invocation.answer = replace(answer, placeholder=answer.placeholder or origin, repaired=True)
        elif fact.call_id is not None:
            invocation = self.invocations.latest(fact.call_id)
        call, tool = (invocation.label, invocation.tool) if invocation else (fact.call_id, None)
        self._changes.create(
            ReportedRepair(
                key=("event", origin.id),
                label=origin.id,
                first=origin,
                tool=tool,
                fact=fact,
                call=call,
                answered=answered,
            )
        )

    def excuse_unanswered(self) -> None:
        """Part of the record is missing, and the results of the calls so far may be in it."""
        for invocation in list(self._awaited):
            self._changes.edit(invocation).hidden = True
            self._changes.pop(self._awaited, invocation)

    def edit(self, invocation: ToolInvocation) -> ToolInvocation:
        """Call this before changing an invocation. The next history that holds it is then read for it again."""
        if showing := invocation.showing:
            self._changes.save(showing)
            showing.applied = 0
        return self._changes.edit(invocation)

    def resize(self, invocation: ToolInvocation) -> None:
        if invocation.round is not None:
            self._changes.resize(invocation.round)

    def note_tokens(self, size: TextSize | None, stated: int | None = None) -> None:
        """Never undone, since it is only an upper bound."""
        if tokens := max(stated or 0, (size.tokens or 0) if size else 0):
            self._thread.most_tokens = max(self._thread.most_tokens, tokens)

    def see_call(self, invocation: ToolInvocation, call_id: str, call: CallSummary, origin: Origin) -> CallRecord:
        """Merge one more record of the call into what is known of it."""
        record = invocation.call
        if record is None:
            record = invocation.call = CallRecord(call, origin, self._thread.histories)
            invocation.tool = call.tool or invocation.tool
            self.invocations.index(call_id, invocation, call)
            self.resize(invocation)
        else:
            self._changes.save(record)
            record.history = self._thread.histories
            if call.asynchronous and not record.summary.asynchronous:
                record.summary = replace(record.summary, asynchronous=True)
            # A `tool.call` event need not say that its tool takes text; the provider's own record of the call does.
            if call.free_text and not record.summary.free_text:
                record.summary = replace(record.summary, free_text=True, problem=None)
                self._changes.pop(invocation.faults, "invalid_arguments")
        record.arguments_seen |= not call.damaged
        return record

    def check_arguments(
        self, invocation: ToolInvocation, call: CallSummary, path: Path | None, origin: Origin
    ) -> Occurrence | None:
        """Note what is wrong with this record of the arguments. Returns the occurrence if they are invalid."""
        if call.misfit and call.misfit.reason == "schema_not_checked":
            if invocation.call:  # `see_call` has saved it
                invocation.call.not_checked = call.misfit.detail
        elif call.misfit:
            detail = f"Call {invocation.label} {call.misfit.detail}."
            self.note_fault(invocation, call.misfit.reason, origin, detail, path_evidence(call_path=path))
        if not (call.problem or call.cut_off):
            return None
        whose = f"The arguments of call {invocation.label}" + (f" at {format_path(path)}" if path else "")
        evidence = {"arguments": call.arguments} | path_evidence(call_path=path)
        if call.cut_off:
            detail = f"{whose} end a reply that hit its length limit, so they may be incomplete."
            self.note_fault(invocation, "truncated_arguments", origin, detail, evidence)
        if not call.problem or (invocation.call and invocation.call.summary.free_text):
            return None
        return self.note_fault(invocation, "invalid_arguments", origin, f"{whose} {call.problem}.", evidence)

    def note_fault(
        self, invocation: ToolInvocation, reason: str, origin: Origin, detail: str, evidence: dict[str, Any]
    ) -> Occurrence:
        """A fault keeps the wording and the evidence with which it was first seen."""
        histories = self._thread.histories
        if (occurrence := invocation.faults.get(reason)) is None:
            return self._changes.put(invocation.faults, reason, Occurrence(origin, origin, histories, detail, evidence))
        self._changes.save(occurrence)
        occurrence.latest, occurrence.history = origin, histories
        return occurrence

    def note_named(self, fault: NamedFault, origin: Origin) -> list[tuple[Occurrence, Cause]]:
        """Block the calls that an error names."""
        known = [each for each in fault.candidates if self.invocations.latest(each)]
        blocks = []
        for call_id in dict.fromkeys([*fault.call_ids, *known]):
            invocation = self.edit(self.invocations.for_mention(call_id, origin))
            evidence = path_evidence(call_path=fault.path) | {"named_by_error": True}
            occurrence = self.note_fault(invocation, fault.reason, origin, fault.detail, evidence)
            blocks.append((occurrence, Cause("pairing", invocation.key)))
        if blocks:
            self._changes.save(self._thread)
            self._thread.has_named_fault = True
        return blocks

    def _take_early_result(self, earlier: ToolInvocation, invocation: ToolInvocation, round_name: str) -> None:
        """A result that came before its call was given to the id's previous invocation, for want of a better one."""
        if len(earlier.results) == 1 and earlier.results[0].origin.round == round_name and not invocation.results:
            _move_results(self.edit(earlier), invocation)
            self._resize(earlier, earlier.first)
            self.resize(invocation)

    def _pass_on_early_result(self, invocation: ToolInvocation, call_id: str, round_name: str) -> None:
        """The call's own result has come, so one that names another round was early for the id's next invocation."""
        early = invocation.results[0]
        named_another = early.origin.round not in (None, round_name)
        if named_another and len(invocation.results) == 1 and invocation.round and invocation.round.name == round_name:
            later = self.invocations.for_result(call_id, early.origin)
            if later is not invocation and not later.results:
                _move_results(invocation, self.edit(later))
                self._resize(later, early.origin)

    def _resize(self, invocation: ToolInvocation, origin: Origin) -> None:
        if invocation.round is None and origin.round is not None:
            self.rounds.join(invocation, self.rounds.named(origin.round))
        self.resize(invocation)


def path_evidence(**paths: Path | None) -> dict[str, Any]:
    return {name: format_path(path) for name, path in paths.items() if path}


def _move_results(source: ToolInvocation, target: ToolInvocation) -> None:
    target.answer = replace(target.answer, results=source.answer.results, history=source.answer.history)
    source.answer = replace(source.answer, results=())
