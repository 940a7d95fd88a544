"""`pairing`: every call has one result, and every result a call."""

from toolwitness.findings.policy import Policy
from toolwitness.subjects.base import Occurrence
from toolwitness.subjects.outcome import Outcome, blocked_by, ranked, thread_evidence
from toolwitness.subjects.threads import CallRecord, ToolInvocation


def judge(invocation: ToolInvocation, policy: Policy) -> Outcome | None:
    outcome = _outcome(invocation)
    if outcome and (answer := _answer(invocation)):
        outcome.evidence |= {"answer": answer} | thread_evidence(invocation.thread.name, outcome.origin)
    return outcome


def _answer(invocation: ToolInvocation) -> str | None:
    """Say how the call ended, or None if only a history shows its result: most dialects have no error flag."""
    if invocation.denial:
        return "denied"
    if invocation.results:
        return "error" if all(result.is_error for result in invocation.results) else "ok"
    return "added" if invocation.answer.placeholder and not invocation.shown else None


def _outcome(invocation: ToolInvocation) -> Outcome | None:
    if invocation.faults and (reasons := ranked("pairing", invocation.faults)):
        return _fault(invocation, reasons)
    call, answer, shown = invocation.call, invocation.answer, invocation.shown
    result = answer.results[0].origin if answer.results else shown.first if shown else None
    if call is None:
        if result is None:
            return None
        if invocation.hidden:
            return _not_visible(invocation, "call")
        return Outcome(
            "call_not_seen", result, (), {}, f"A result for {invocation.label} came, but no call.", waits=True
        )
    if result:
        return Outcome("paired", call.origin, (result,), {})
    if call.summary.withdrawn:
        return None
    if answer.placeholder:
        return Outcome("paired_by_repair", call.origin, (answer.placeholder,), {})
    if by_framework := invocation.denied or invocation.taken_by_framework:
        return Outcome("answered_by_framework", call.origin, (by_framework,), {})
    if invocation.awaiting:
        message = f"Call {invocation.label} waits for a person's approval."
        return Outcome("awaiting_approval", call.origin, (invocation.awaiting,), {}, message)
    if invocation.hidden:
        return _not_visible(invocation, "result")
    if _left_behind(invocation, call):
        message = f"The agent began a later round, but call {invocation.label} has no result."
        resolved = not invocation.call_in_latest_history
        evidence = {"cause": "invalid_call" if "invalid_arguments" in invocation.faults else "unknown"}
        return Outcome("missing_result", call.origin, (), evidence, message, resolved=resolved, waits=True)
    return _not_seen(invocation, call)


def _not_seen(invocation: ToolInvocation, call: CallRecord) -> Outcome:
    if invocation.delivery and invocation.delivery.pair is None:
        message = f"The next request left out call {invocation.label}, and no result was recorded for it."
        return Outcome("result_not_seen", call.origin, (), {}, message, waits=True, action="See whether its tool ran.")
    message = f"The record ends with call {invocation.label} unanswered."
    return Outcome("result_not_seen", call.origin, (), {}, message, waits=True)


def _fault(invocation: ToolInvocation, reasons: list[str]) -> Outcome:
    occurrence = invocation.faults[reasons[0]]
    outcome = blocked_by(reasons, occurrence, invocation.thread)
    # All faults share one finding. It is resolved only if all of them are, and enforced if any of them was refused.
    occurrences = [invocation.faults[reason] for reason in reasons]
    outcome.resolved = all(invocation.thread.histories > each.history for each in occurrences)
    outcome.enforced = True if any(each.refused for each in occurrences) else occurrence.enforced
    if outcome.reason == "missing_result":
        outcome.evidence["cause"] = _why_missing(invocation, occurrence)
        outcome.others += tuple(result.origin for result in invocation.results[:1])
    elif (
        outcome.reason == "orphan_result" and invocation.call and invocation.call.origin.order < occurrence.first.order
    ):
        outcome.evidence["cause"] = "history_trimmed"
        outcome.others += (invocation.call.origin,)
    elif outcome.reason == "orphan_result":
        outcome.evidence.setdefault("cause", "unknown")
    return outcome


def _why_missing(invocation: ToolInvocation, occurrence: Occurrence) -> str:
    # A result that came only after the request was not left out of it.
    if earlier := [result for result in invocation.results[:1] if result.origin.order < occurrence.latest.order]:
        return "tool_failed" if earlier[0].is_error else "result_dropped"
    if invocation.shown and invocation.shown.first.order < occurrence.first.order:
        return "result_dropped"
    return str(
        occurrence.evidence.get("cause", "invalid_call" if "invalid_arguments" in invocation.faults else "unknown")
    )


def _left_behind(invocation: ToolInvocation, call: CallRecord) -> bool:
    """Whether the agent began a later round without answering this call.

    This applies only if the agent reported the call, since only then is it expected to report the result. A reduction
    implies that there was a result.
    """
    if not call.reported or invocation.reductions or call.summary.asynchronous:
        return False
    return invocation.round is not None and 0 < invocation.round.number < len(invocation.thread.rounds)


def _not_visible(invocation: ToolInvocation, half: str) -> Outcome:
    message = f"The {half} of {invocation.label} is not in the recorded part of the history; it may be in the rest."
    return Outcome("history_not_visible", invocation.first, (), {}, message)
