"""`tools`: the provider takes the definitions of the tools."""

from toolwitness.findings.policy import Policy
from toolwitness.subjects.outcome import Outcome, blocked_by
from toolwitness.subjects.threads import HistoryViolation


def judge(violation: HistoryViolation, policy: Policy) -> Outcome | None:
    if violation.check != "tools":
        return None
    return blocked_by(list(violation.reasons), violation.occurrence, violation.thread)
