"""Folds the facts that belong to a conversation as a whole: citations, drafts, fallbacks and the user's own checks."""

from collections.abc import Hashable
from typing import Any

from msgspec import field

from toolwitness.events.values import excerpt
from toolwitness.subjects.claims import CitationClaim, Claim, DraftOutcome, FallbackClaim, OwnCheck
from toolwitness.subjects.facts import CitationFact, ConfigFact, CustomFact, DecisionFact, Origin
from toolwitness.subjects.tracking import AppendOnly, OrderedTable, Table, Tracked


class _DraftState(Tracked):
    checked: Table[str, None] = field(default_factory=Table)
    doubted: OrderedTable[str, CitationClaim] = field(default_factory=OrderedTable)  # whose latest check did not pass
    undecided: AppendOnly[CitationClaim] = field(default_factory=AppendOnly)
    unpublished: AppendOnly[CitationClaim] = field(default_factory=AppendOnly)
    decided: bool = False
    published: Origin | None = None  # while that is its latest decision


class ClaimLedger:
    def __init__(self) -> None:
        self._open = Table[Hashable, AppendOnly[Claim[Any]]]()  # by what a later pass would settle
        self._drafts = Table[str | None, _DraftState]()

    def config(self, fact: ConfigFact) -> None:
        for each in fact.fallbacks:
            key, label = ("event", fact.origin.id, each.source, each.target), f"{each.source} → {each.target}"
            claim = FallbackClaim(key, excerpt(label), fact.origin, fact=each)
            self._enter(claim, ("fallback", each.key, each.source, each.target), passed=bool(each.allowed))

    def own_check(self, fact: CustomFact) -> None:
        claim = OwnCheck(("event", fact.origin.id), excerpt(fact.subject), fact.origin, fact=fact)
        self._enter(claim, ("own", fact.name, fact.subject), passed=fact.verdict == "passed")

    def citation(self, fact: CitationFact) -> None:
        draft = self._drafts.setdefault(fact.draft, _DraftState())
        claim = CitationClaim(("event", fact.origin.id), excerpt(fact.citation), fact.origin, fact=fact)
        claim.decided, claim.published_by = draft.decided, draft.published
        draft.checked[fact.citation] = None
        passed = fact.reasons == ["verified"]
        if passed:
            draft.doubted.pop(fact.citation)
        else:
            draft.doubted[fact.citation] = claim
        if not passed and not draft.published:
            draft.unpublished.append(claim)
            draft.undecided.append(claim)
        self._enter(claim, ("citation", fact.draft, fact.citation), passed=passed)

    def decision(self, fact: DecisionFact) -> None:
        draft, published = self._drafts.setdefault(fact.draft, _DraftState()), fact.decision == "published"
        draft.decided, draft.published = True, fact.origin if published else None
        for claim in draft.undecided:
            claim.decided = True
        draft.undecided = AppendOnly()
        if published:
            for claim in draft.unpublished:
                claim.published_by = None if claim.passed_by else fact.origin
            draft.unpublished = AppendOnly()
        doubted = draft.doubted.values()
        DraftOutcome(
            ("event", fact.origin.id),
            excerpt(fact.draft),
            fact.origin,
            fact=fact,
            blocked=tuple(claim for claim in doubted if claim.fact.reasons[0] != "source_unreachable"),
            unobservable=tuple(claim for claim in doubted if claim.fact.reasons[0] == "source_unreachable"),
            unchecked=tuple(citation for citation in fact.citations if citation not in draft.checked),
        )

    def _enter(self, claim: Claim[Any], topic: Hashable, *, passed: bool) -> None:
        if not passed:
            self._open.setdefault(topic, AppendOnly()).append(claim)
            return
        for earlier in self._open.pop(topic) or ():
            earlier.passed_by = claim.first
