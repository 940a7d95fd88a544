"""Folds how runs and their steps ended: in an error, or with calls that wait, were denied or need no tool."""

from msgspec.structs import replace

from toolwitness.findings.catalogue import REASONS
from toolwitness.ledger.threads import ThreadLedger
from toolwitness.subjects.base import Cause
from toolwitness.subjects.facts import EndFact
from toolwitness.subjects.threads import FailedRun, ModelAttempt, ToolInvocation
from toolwitness.subjects.tracking import Table


class RunLedger:
    def __init__(self) -> None:
        self._failed = Table[str, FailedRun | None]()  # by trace; None where another block explains it
        # Whether a span reported it, for each model call after which a run has failed.
        self._ended_after = Table[ModelAttempt, bool]()

    def end(self, fact: EndFact, thread: ThreadLedger) -> None:
        node = fact.origin.node
        if node:
            thread.calls.approvals.note_end(node.role, fact.origin)
        # An error inside a tool is that tool's, and the run may go on.
        if fact.error and not (node and node.inside_tool) and (node is None or node.is_run):
            self._fail(fact, fact.error, thread)

    def _fail(self, fact: EndFact, error: str, thread: ThreadLedger) -> None:
        is_span = fact.origin.node is not None
        last = thread.thread.attempts[-1] if thread.thread.attempts else None
        refused = last if last and _is_in_run(last, fact) and _is_blocked(last) else None
        if fact.trace in self._failed:
            if refused:
                self._explain(refused, fact, thread)
            return
        if last and self._ended_after.get(last, is_span) != is_span:
            return  # the recorder and a span both report it
        if last and (last in self._ended_after or not _is_in_run(last, fact)):
            last = None
        if last:
            self._ended_after[last] = is_span
        run = None
        if last and refused:
            self._explain(refused, fact, thread)
        elif not self._blame_calls(fact, thread):
            run = _failed_run(fact, error, thread, follows_reply=last is not None)
        if fact.trace:
            self._failed[fact.trace] = run

    def _explain(self, refused: ModelAttempt, fact: EndFact, thread: ThreadLedger) -> None:
        """The run's error may have the provider's words, where the model call's span had only their type."""
        if not refused.cause and (cause := self._blame_calls(fact, thread)):
            refused.cause = cause
            if refused.fact.outcome == "refused_other":
                refused.fact = replace(refused.fact, outcome="refused_pairing", error=fact.error)

    def _blame_calls(self, fact: EndFact, thread: ThreadLedger) -> Cause | None:
        """Block the calls that the error names, and return the first. A framework can refuse a history too."""
        blocks = thread.calls.note_named(fact.named, fact.origin) if fact.named else []
        for block in blocks:
            block.mark(refused=True)
        return blocks[0].cause if blocks else None


def _failed_run(fact: EndFact, error: str, thread: ThreadLedger, *, follows_reply: bool) -> FailedRun | None:
    """None if a blocked call explains the error."""
    origin, culprit = fact.origin, _culprit(fact, thread)
    suspects = [culprit] if culprit else thread.thread.latest_reply if follows_reply else ()
    if any(each.faults for each in suspects):
        return None
    key = ("run", fact.trace) if fact.trace else ("event", origin.id)
    tool = culprit.tool if culprit else None
    return FailedRun(key, fact.trace or origin.id, origin, tool, error=error, call=culprit)


def _is_in_run(attempt: ModelAttempt, fact: EndFact) -> bool:
    node = attempt.first.node
    return node is None or fact.trace is None or node.trace == fact.trace


def _is_blocked(attempt: ModelAttempt) -> bool:
    fact = attempt.fact
    reason = fact.reply_fault.reason if fact.reply_fault and fact.outcome == "completed" else fact.outcome
    return bool(fact.call_as_text or (reason and REASONS["response", reason].verdict == "blocked"))


def _culprit(fact: EndFact, thread: ThreadLedger) -> ToolInvocation | None:
    """The call whose tool raised: the one that the event names, or one that failed since the last model call."""
    if fact.call_id:
        return thread.calls.invocations.latest(fact.call_id)
    failed = thread.thread.failed_call
    node = failed.results[-1].origin.node if failed and failed.results else None
    return None if node and fact.trace and node.trace != fact.trace else failed
