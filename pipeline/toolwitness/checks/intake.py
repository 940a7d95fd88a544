"""`intake`: input that cannot be judged says so."""

from toolwitness.findings.policy import Policy
from toolwitness.subjects.base import UnjudgedInput
from toolwitness.subjects.outcome import Outcome


def judge(subject: UnjudgedInput, policy: Policy) -> Outcome:
    fact = subject.fact
    return Outcome(fact.reason, fact.origin, (), {"digests": list(fact.digests)}, fact.message)
