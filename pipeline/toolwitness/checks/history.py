"""`history`: what is stored can be sent again."""

from toolwitness.findings.policy import Policy
from toolwitness.subjects.outcome import Outcome, blocked_by, ranked
from toolwitness.subjects.threads import ConversationHistories, HistoryViolation


def judge_violation(violation: HistoryViolation, policy: Policy) -> Outcome:
    outcome = blocked_by(ranked("history", violation.reasons), violation.occurrence, violation.thread)
    outcome.cause = violation.recovery if outcome.reason == "streaming_artifact" else None
    if outcome.reason == "unknown_tool_part":  # no block, so there is nothing to enforce or to resolve
        outcome.enforced, outcome.resolved = None, False
    return outcome


def judge_conversation(histories: ConversationHistories, policy: Policy) -> Outcome | None:
    if origin := next(iter(histories.not_captured.values()), None):
        message = f"Messages of event {origin.id} were not recorded, so its history could not be checked in full."
        return Outcome("content_not_captured", origin, (), {}, message)
    if histories.recorded and not histories.violated:
        return Outcome("replayable", histories.recorded, (), {})
    return None
