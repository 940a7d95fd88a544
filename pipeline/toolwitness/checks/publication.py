"""`publication`: a draft goes out only with every citation verified, and is never patched to pass."""

from collections.abc import Iterator
from typing import Any

from toolwitness.events.models import DraftDecision
from toolwitness.events.quotes import normalised
from toolwitness.events.values import excerpt
from toolwitness.findings.policy import Policy
from toolwitness.subjects.base import Cause
from toolwitness.subjects.claims import DraftOutcome
from toolwitness.subjects.facts import DecisionFact, Origin
from toolwitness.subjects.outcome import Outcome

_NAMED = 10
_HELD_OVER_BLOCK = (
    "Correct or remove each blocked citation and check it again, or stop the draft. Waiting will not help."
)
_HELD_FOR_OWN_CAUSE = "No citation's check explains the hold. Settle what the agent held it for, and then decide."


def take(event: DraftDecision, origin: Origin) -> DecisionFact:
    citations = list(dict.fromkeys(map(normalised, event.citations or ())))
    cause = event.cause and excerpt(event.cause)
    return DecisionFact(origin, event.draft, event.decision, citations, cause, bool(event.patched))


def judge(decision: DraftOutcome, policy: Policy) -> Outcome:
    fact = decision.fact
    draft = f"Draft {excerpt(fact.draft)}"
    lists = {
        "blocked": [claim.label for claim in decision.blocked],
        "unobservable": [claim.label for claim in decision.unobservable],
        "unchecked": [excerpt(citation) for citation in decision.unchecked],
    }
    faulty = [*decision.blocked, *decision.unobservable]
    evidence = _evidence(fact, lists, len(faulty))
    culprit, checks = next(iter(faulty), None), tuple(claim.first for claim in faulty[:_NAMED])

    def outcome(reason: str, message: str = "", enforced: bool | None = None) -> Outcome:
        cause = Cause("citation", culprit.key) if culprit and message else None
        return Outcome(reason, fact.origin, checks, evidence, message, enforced, cause=cause)

    because = (
        f" over {_named([claim.label for claim in faulty])}" if culprit else f" ({fact.cause})" if fact.cause else ""
    )
    if fact.decision == "stopped":
        return outcome("stopped_by_gate", f"{draft} was stopped{because}.", True)
    if fact.decision == "held":
        if decision.blocked:
            held = outcome("held", f"{draft} is held over a blocked citation: {_named(lists['blocked'])}.")
            held.action = _HELD_OVER_BLOCK
        else:
            held = outcome("held", f"{draft} is held{because}.")
            held.action = "" if culprit else _HELD_FOR_OWN_CAUSE
        return held
    if fact.decision == "regenerated":
        if (fact.cause or "").strip().casefold() in map(str.casefold, policy.regenerate_on):
            return outcome("regenerated")
        stated = f"for “{fact.cause}”, which the policy does not allow" if fact.cause else "with no cause given"
        return outcome("regenerated_without_cause", f"{draft} was regenerated {stated}.", False)
    if not (faults := dict(_faults_of_publishing(fact, lists))):
        return outcome("published")
    reason, *also = faults
    evidence |= {"also": also} if also else {}
    published = outcome(reason, f"{draft} was published {faults[reason]}.", False)
    published.waits = reason == "published_unverified" and not (culprit or also)  # its checks may yet arrive
    return published


def _faults_of_publishing(fact: DecisionFact, lists: dict[str, list[str]]) -> Iterator[tuple[str, str]]:
    if lists["blocked"]:
        yield "published_blocked_citation", f"with a blocked citation: {_named(lists['blocked'])}"
    if unverified := lists["unobservable"] + lists["unchecked"]:
        yield "published_unverified", f"with a citation that was not verified for it: {_named(unverified)}"
    if fact.patched:
        yield "draft_patched", "after a partial fix"


def _named(citations: list[str]) -> str:
    return citations[0] + (f", and {len(citations) - 1:,} more" if citations[1:] else "")


def _evidence(fact: DecisionFact, lists: dict[str, list[str]], faulty: int) -> dict[str, Any]:
    evidence: dict[str, Any] = {"draft": excerpt(fact.draft)} | ({"stated_cause": fact.cause} if fact.cause else {})
    evidence |= {name: citations[:_NAMED] for name, citations in lists.items() if citations}
    evidence |= {"more_faulty": faulty - _NAMED} if faulty > _NAMED else {}
    return evidence
