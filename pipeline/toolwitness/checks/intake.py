"""`intake`: input that cannot be judged says so."""

from toolwitness.checks.outcome import Outcome
from toolwitness.checks.subjects import Unjudged
from toolwitness.findings.policy import Policy


def judge(subject: Unjudged, policy: Policy) -> Outcome:
    fact = subject.fact
    return Outcome(fact.reason, fact.origin, (), {"digests": list(fact.digests)}, fact.message)
