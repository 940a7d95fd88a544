"""`citation`: what a draft cites exists, and says what it is quoted as saying."""

from toolwitness.events.models import CitationCheck
from toolwitness.events.quotes import is_quoted_from, normalised
from toolwitness.events.values import excerpt
from toolwitness.findings.policy import Policy
from toolwitness.subjects.claims import CitationClaim
from toolwitness.subjects.facts import CitationFact, Origin
from toolwitness.subjects.outcome import Outcome


def take(event: CitationCheck, origin: Origin) -> CitationFact:
    quote, text = event.quote, event.source_text
    applies = {
        "substituted": bool(event.replaces),
        "source_unreachable": (unreachable := event.outcome == "unreachable" or bool(event.error)),
        # If the look-up itself failed, its outcome says nothing about the citation.
        "citation_not_found": not unreachable and event.outcome == "not_found",
        "quote_mismatch": not unreachable
        and (event.outcome == "mismatch" or bool(quote and text and not is_quoted_from(quote, text))),
    }
    reasons = [reason for reason, holds in applies.items() if holds] or ["verified"]
    shown = {"draft": event.draft, "outcome": event.outcome, "quote": quote, "looked_up_in": event.source}
    shown |= {"error": event.error, "replaces": event.replaces}
    evidence = {name: excerpt(value, 500) for name, value in shown.items() if value}
    return CitationFact(origin, normalised(event.citation), event.draft, reasons, evidence)


def judge(claim: CitationClaim, policy: Policy) -> Outcome:
    (reason, *also), evidence = claim.fact.reasons, claim.fact.evidence
    if reason == "verified":
        return Outcome(reason, claim.first, (), dict(evidence))
    what = {
        "substituted": f"was put in place of {evidence.get('replaces')}",
        "source_unreachable": f"could not be looked up ({evidence.get('error', 'the source was unreachable')})",
        "citation_not_found": "was not found in its source",
        "quote_mismatch": "does not say what the draft quotes from it",
    }[reason]
    return Outcome(
        reason,
        claim.first,
        (claim.passed_by, claim.published_by),
        evidence | ({"also": also} if also else {}),
        f"The citation {claim.label} {what}.",
        enforced=not claim.published_by if claim.decided and reason != "source_unreachable" else None,
        resolved=bool(claim.passed_by),
    )
