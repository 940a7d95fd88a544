"""`history`: what is stored can be sent again."""

from toolwitness.checks.outcome import Outcome, ranked, sighted
from toolwitness.checks.subjects import Histories, HistoryViolation
from toolwitness.findings.policy import Policy


def judge_offender(offender: HistoryViolation, policy: Policy) -> Outcome:
    outcome = sighted(ranked("history", offender.reasons), offender.occurrence, offender.thread)
    outcome.cause = offender.recovery if outcome.reason == "streaming_artifact" else None
    return outcome


def judge_conversation(histories: Histories, policy: Policy) -> Outcome | None:
    if origin := next(iter(histories.not_captured.values()), None):
        message = f"Messages of event {origin.id} were not recorded, so its history could not be checked in full."
        return Outcome("content_not_captured", origin, (), {}, message)
    if histories.recorded and not histories.offended:
        return Outcome("replayable", histories.recorded, (), {})
    return None
