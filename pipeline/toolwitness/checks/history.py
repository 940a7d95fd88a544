"""`history`: what is stored can be sent again."""

from toolwitness.findings.policy import Policy
from toolwitness.subjects.outcome import Outcome, blocked_by, ranked
from toolwitness.subjects.threads import ConversationHistories, HistoryViolation

_ALREADY_ON = (
    "No setting helps: this instrumentation records content, but not that of a call that failed. To have it, wrap "
    "the provider's SDK."
)


def judge_violation(violation: HistoryViolation, policy: Policy) -> Outcome | None:
    if violation.check != "history":
        return None
    outcome = blocked_by(ranked("history", violation.reasons), violation.occurrence, violation.thread)
    outcome.cause = violation.recovery if outcome.reason == "streaming_artifact" else None
    if outcome.reason == "unknown_tool_part":  # no block, so there is nothing to enforce or to resolve
        outcome.enforced, outcome.resolved = None, False
    return outcome


def judge_conversation(histories: ConversationHistories, policy: Policy) -> Outcome | None:
    hollow = None if histories.has_model_call else histories.hollow
    if fact := next(iter(histories.not_captured.values()), hollow):
        origin, recorded = fact.origin, histories.recorded
        message = f"Messages of event {origin.id} were not recorded, so its history could not be checked in full."
        outcome = Outcome("content_not_captured", origin, (), {}, message)
        scope, recording = (each.node.role.scope if each and each.node else None for each in (origin, recorded))
        if fact.history is None and not fact.accepted and scope is not None and scope == recording:
            outcome.action = _ALREADY_ON
        return outcome
    if histories.run and not (histories.has_model_call or histories.recorded):
        message = "An agent ran, but none of its model calls was recorded, so a refusal or a bad reply would not show."
        return Outcome("model_calls_not_seen", histories.run, (), {}, message, waits=True)
    if histories.recorded and not histories.violated:
        return Outcome("replayable", histories.recorded, (), {})
    return None
