"""`custom`: a check of the user's own, with its own verdict and reason."""

from toolwitness.events.models import CheckResult
from toolwitness.events.values import as_text, excerpt
from toolwitness.findings.policy import Policy
from toolwitness.subjects.claims import OwnCheck
from toolwitness.subjects.facts import CustomFact, Origin
from toolwitness.subjects.outcome import Outcome


def take(event: CheckResult, origin: Origin) -> CustomFact:
    detail = None if event.detail is None else excerpt(as_text(event.detail), 2000)
    return CustomFact(origin, event.name, event.subject, event.verdict, event.reason, detail)


def judge(claim: OwnCheck, policy: Policy) -> Outcome:
    fact, name = claim.fact, excerpt(claim.fact.name)
    evidence = {"name": name} | ({"detail": fact.detail} if fact.detail else {})
    if fact.verdict == "passed":
        return Outcome(fact.reason, claim.first, (), evidence, verdict=fact.verdict)
    did = "blocked" if fact.verdict == "blocked" else "could not judge"
    message = f"The check {name} {did} {claim.label}: {excerpt(fact.detail or fact.reason)}"
    resolved = bool(claim.passed_by)
    return Outcome(
        fact.reason, claim.first, (claim.passed_by,), evidence, message, None, resolved, verdict=fact.verdict
    )
