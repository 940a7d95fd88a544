"""Folds the facts that belong to a conversation as a whole: citations, drafts, fallbacks and the user's own checks."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

from toolwitness.audit.threads import Subjects
from toolwitness.checks.facts import CitationFact, ConfigFact, CustomFact, DecisionFact, Origin
from toolwitness.checks.subjects import Citation, Claim, Decision, FallbackClaim, OwnCheck
from toolwitness.events.values import excerpt


@dataclass(slots=True)
class _DraftState:
    checked: set[str] = field(default_factory=set)
    doubted: dict[str, Citation] = field(default_factory=dict)  # those whose latest check did not pass
    undecided: list[Citation] = field(default_factory=list)
    unpublished: list[Citation] = field(default_factory=list)
    decided: bool = False
    published: Origin | None = None  # while that is its latest decision


class ClaimLedger:
    def __init__(self, changed: Subjects) -> None:
        self._changed = changed
        self._open: defaultdict[Hashable, list[Claim[Any]]] = defaultdict(list)  # by what a later pass would settle
        self._drafts: defaultdict[str | None, _DraftState] = defaultdict(_DraftState)

    def config(self, fact: ConfigFact) -> None:
        for each in fact.fallbacks:
            key, label = ("event", fact.origin.id, each.source, each.target), f"{each.source} → {each.target}"
            claim = FallbackClaim(key, excerpt(label), fact.origin, fact=each)
            self._enter(claim, ("fallback", each.key, each.source, each.target), passed=bool(each.allowed))

    def own_check(self, fact: CustomFact) -> None:
        claim = OwnCheck(("event", fact.origin.id), excerpt(fact.subject), fact.origin, fact=fact)
        self._enter(claim, ("own", fact.name, fact.subject), passed=fact.verdict == "passed")

    def citation(self, fact: CitationFact) -> None:
        draft = self._drafts[fact.draft]
        claim = Citation(("event", fact.origin.id), excerpt(fact.citation), fact.origin, fact=fact)
        claim.decided, claim.published_by = draft.decided, draft.published
        draft.checked.add(fact.citation)
        passed = fact.reasons == ["verified"]
        if passed:
            draft.doubted.pop(fact.citation, None)
        else:
            draft.doubted[fact.citation] = claim
        if not passed and not draft.published:
            draft.unpublished.append(claim)
            draft.undecided.append(claim)
        self._enter(claim, ("citation", fact.draft, fact.citation), passed=passed)

    def decision(self, fact: DecisionFact) -> None:
        draft, published = self._drafts[fact.draft], fact.decision == "published"
        draft.decided, draft.published = True, fact.origin if published else None
        for claim in draft.undecided:
            claim.decided = True
            self._changed[claim] = None
        draft.undecided.clear()
        if published:
            for claim in draft.unpublished:
                claim.published_by = None if claim.passed_by else fact.origin
                self._changed[claim] = None
            draft.unpublished.clear()
        doubted = draft.doubted.values()
        decision = Decision(
            ("event", fact.origin.id),
            excerpt(fact.draft),
            fact.origin,
            fact=fact,
            blocked=[claim for claim in doubted if claim.fact.reasons[0] != "source_unreachable"],
            unobservable=[claim for claim in doubted if claim.fact.reasons[0] == "source_unreachable"],
            unchecked=[citation for citation in fact.citations if citation not in draft.checked],
        )
        self._changed[decision] = None

    def _enter(self, claim: Claim[Any], topic: Hashable, *, passed: bool) -> None:
        self._changed[claim] = None
        if not passed:
            self._open[topic].append(claim)
            return
        for earlier in self._open.pop(topic, ()):
            earlier.passed_by = claim.first
            self._changed[earlier] = None
