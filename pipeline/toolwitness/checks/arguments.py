"""`arguments`: a call's arguments are whole, and nobody ran a guess."""

from toolwitness.checks.outcome import Outcome, ranked, sighted
from toolwitness.checks.policy import Policy
from toolwitness.checks.subjects import Use


def judge(use: Use, policy: Policy) -> Outcome | None:
    if use.called is None:
        return None
    if not use.faults or not (reasons := ranked("arguments", use.faults)):
        if use.arguments_seen:
            return Outcome("valid_arguments", use.called, (), {})
        message = f"A logger cut or redacted the arguments of call {use.label}, so they could not be checked."
        return Outcome("arguments_not_captured", use.called, (), {}, message)
    sighting = use.faults[reasons[0]]
    success = next((result.origin for result in use.results if not result.is_error), None)
    if success and "invalid_arguments" in reasons:
        reasons.insert(0, "invalid_call_executed")
    outcome = sighted(reasons, sighting, use.thread)
    if success:
        outcome.message += " The tool was run all the same, and reported success."
        outcome.others += (success,)
        outcome.enforced = False
    return outcome
