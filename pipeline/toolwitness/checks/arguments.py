"""`arguments`: a call's arguments are whole, and nobody ran a guess."""

from toolwitness.checks.facts import Origin
from toolwitness.checks.outcome import Outcome, ranked, sighted, thread_evidence
from toolwitness.checks.subjects import Use
from toolwitness.findings.policy import Policy


def judge(use: Use, policy: Policy) -> Outcome | None:
    if use.called is None:
        return None
    outcome = _outcome(use, use.called)
    # Where the call stands, so that the `broken_calls` view can tell which call came next.
    outcome.evidence |= thread_evidence(use.thread.name, outcome.origin)
    if use.round and use.round.name is not None:
        outcome.evidence["round"] = use.round.name
    if seq := outcome.origin.order[1]:
        outcome.evidence["seq"] = seq
    return outcome


def _outcome(use: Use, called: Origin) -> Outcome:
    if not use.faults or not (reasons := ranked("arguments", use.faults)):
        if use.arguments_seen:
            return Outcome("valid_arguments", called, (), {})
        message = f"A logger cut or redacted the arguments of call {use.label}, so they could not be checked."
        return Outcome("arguments_not_captured", called, (), {}, message)
    occurrence = use.faults[reasons[0]]
    success = next((result.origin for result in use.results if not result.is_error), None)
    if success and "invalid_arguments" in reasons:
        reasons.insert(0, "invalid_call_executed")
    outcome = sighted(reasons, occurrence, use.thread)
    if success:
        outcome.message += " The tool was run all the same, and reported success."
        outcome.others += (success,)
        outcome.enforced = False
    return outcome
