"""`arguments`: a call's arguments are whole, and nobody ran a guess."""

from toolwitness.findings.policy import Policy
from toolwitness.subjects.outcome import Outcome, blocked_by, ranked, thread_evidence
from toolwitness.subjects.threads import CallRecord, ToolInvocation


def judge(invocation: ToolInvocation, policy: Policy) -> Outcome | None:
    if invocation.call is None or invocation.call.summary.withdrawn:
        return None
    outcome = _outcome(invocation, invocation.call)
    # Record the call's position, so that the `broken_calls` view can tell which call came next.
    outcome.evidence |= thread_evidence(invocation.thread.name, outcome.origin)
    if invocation.round and invocation.round.name is not None:
        outcome.evidence["round"] = invocation.round.name
    if seq := outcome.origin.order[1]:
        outcome.evidence["seq"] = seq
    return outcome


def _outcome(invocation: ToolInvocation, call: CallRecord) -> Outcome:
    if not invocation.faults or not (reasons := ranked("arguments", invocation.faults)):
        if call.not_checked:
            return Outcome("schema_not_checked", call.origin, (), {}, f"Call {invocation.label} {call.not_checked}.")
        if call.arguments_seen:
            return Outcome("valid_arguments", call.origin, (), {})
        message = f"The arguments of call {invocation.label} were not recorded whole, so they could not be checked."
        return Outcome("arguments_not_captured", call.origin, (), {}, message)
    occurrence = invocation.faults[reasons[0]]
    success = next((result.origin for result in invocation.results if not result.is_error), None)
    if success and "invalid_arguments" in reasons:
        reasons.insert(0, "invalid_call_executed")
    outcome = blocked_by(reasons, occurrence, invocation.thread)
    if success:
        outcome.message += " The tool was run all the same, and reported success."
        outcome.others += (success,)
        outcome.enforced = False
    return outcome
