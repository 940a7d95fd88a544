"""`pairing`: every call has one result, and every result a call."""

from toolwitness.checks.outcome import Outcome, ranked, sighted, thread_evidence
from toolwitness.checks.subjects import Occurrence, Use
from toolwitness.findings.policy import Policy


def judge(use: Use, policy: Policy) -> Outcome | None:
    outcome = _outcome(use)
    if outcome and (answer := _answer(use)):
        outcome.evidence |= {"answer": answer} | thread_evidence(use.thread.name, outcome.origin)
    return outcome


def _answer(use: Use) -> str | None:
    """How the call ended. A result that only a history shows says nothing: most dialects have no error flag."""
    if use.results:
        return "error" if all(result.is_error for result in use.results) else "ok"
    return "added" if use.added and not use.first_shown else None


def _outcome(use: Use) -> Outcome | None:
    if use.faults and (reasons := ranked("pairing", use.faults)):
        return _fault(use, reasons)
    shown = use.first_shown
    result = use.results[0].origin if use.results else shown.origin if shown else None
    if use.called is None:
        if result is None:
            return None
        if use.hidden:
            return _not_visible(use, "call")
        return Outcome("call_not_seen", result, (), {}, f"A result for {use.label} came, but no call.", waits=True)
    if result:
        return Outcome("paired", use.called, (result,), {})
    if use.added:
        return Outcome("paired_by_repair", use.called, (use.added,), {})
    if use.hidden:
        return _not_visible(use, "result")
    if _left_behind(use):
        message = f"The agent began a later round, but call {use.label} has no result."
        resolved = use.thread.histories > use.call_history
        evidence = {"cause": "invalid_call" if "invalid_arguments" in use.faults else "unknown"}
        return Outcome("missing_result", use.called, (), evidence, message, resolved=resolved, waits=True)
    message = f"The record ends with call {use.label} unanswered."
    return Outcome("result_not_seen", use.called, (), {}, message, waits=True)


def _fault(use: Use, reasons: list[str]) -> Outcome:
    occurrence = use.faults[reasons[0]]
    outcome = sighted(reasons, occurrence, use.thread)
    # The finding is one, so it is unresolved, and was refused, if that is so of any of its faults.
    occurrences = [use.faults[reason] for reason in reasons]
    outcome.resolved = all(use.thread.histories > each.history for each in occurrences)
    outcome.enforced = True if any(each.refused for each in occurrences) else occurrence.enforced
    if outcome.reason == "missing_result":
        outcome.evidence["cause"] = _why_missing(use, occurrence)
        outcome.others += tuple(result.origin for result in use.results[:1])
    elif outcome.reason == "orphan_result" and use.called and use.called.order < occurrence.first.order:
        outcome.evidence["cause"] = "history_trimmed"
        outcome.others += (use.called,)
    elif outcome.reason == "orphan_result":
        outcome.evidence.setdefault("cause", "unknown")
    return outcome


def _why_missing(use: Use, occurrence: Occurrence) -> str:
    # A result that came only after the request was not left out of it.
    if earlier := [result for result in use.results[:1] if result.origin.order < occurrence.latest.order]:
        return "tool_failed" if earlier[0].is_error else "result_dropped"
    if use.first_shown and use.first_shown.origin.order < occurrence.first.order:
        return "result_dropped"
    return str(occurrence.evidence.get("cause", "invalid_call" if "invalid_arguments" in use.faults else "unknown"))


def _left_behind(use: Use) -> bool:
    """Only an agent that reports its calls can be expected to report their results; a reduction implies one."""
    if not use.reported or use.reductions or (use.call and use.call.asynchronous):
        return False
    return use.round is not None and 0 < use.round.number < use.thread.rounds_begun


def _not_visible(use: Use, half: str) -> Outcome:
    message = f"The {half} of {use.label} is not in the recorded part of the history; it may be in the rest."
    return Outcome("history_not_visible", use.first, (), {}, message)
