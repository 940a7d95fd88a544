"""Folds the facts that belong to a conversation as a whole: citations, drafts, fallbacks and the user's own checks."""

from collections import defaultdict
from collections.abc import Hashable
from typing import Any

from msgspec import Struct

from toolwitness.events.values import excerpt
from toolwitness.subjects.claims import CitationClaim, Claim, DraftOutcome, FallbackClaim, OwnCheck
from toolwitness.subjects.facts import CitationFact, ConfigFact, CustomFact, DecisionFact, Origin
from toolwitness.subjects.tracking import ChangeLog


class _DraftState(Struct):
    checked: dict[str, None] = {}
    doubted: dict[str, CitationClaim] = {}  # those whose latest check did not pass
    undecided: list[CitationClaim] = []
    unpublished: list[CitationClaim] = []
    decided: bool = False
    published: Origin | None = None  # while that is its latest decision


class ClaimLedger:
    def __init__(self, changes: ChangeLog) -> None:
        self._changes = changes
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
        claim = CitationClaim(("event", fact.origin.id), excerpt(fact.citation), fact.origin, fact=fact)
        claim.decided, claim.published_by = draft.decided, draft.published
        self._changes.put(draft.checked, fact.citation, None)
        passed = fact.reasons == ["verified"]
        if passed:
            self._changes.pop(draft.doubted, fact.citation, keep_order=True)
        else:
            self._changes.put(draft.doubted, fact.citation, claim)
        if not passed and not draft.published:
            self._changes.append(draft.unpublished, claim)
            self._changes.append(draft.undecided, claim)
        self._enter(claim, ("citation", fact.draft, fact.citation), passed=passed)

    def decision(self, fact: DecisionFact) -> None:
        draft, published = self._drafts[fact.draft], fact.decision == "published"
        self._changes.save(draft)
        draft.decided, draft.published = True, fact.origin if published else None
        for claim in draft.undecided:
            self._changes.edit(claim).decided = True
        draft.undecided = []
        if published:
            for claim in draft.unpublished:
                self._changes.edit(claim).published_by = None if claim.passed_by else fact.origin
            draft.unpublished = []
        doubted = draft.doubted.values()
        decision = DraftOutcome(
            ("event", fact.origin.id),
            excerpt(fact.draft),
            fact.origin,
            fact=fact,
            blocked=[claim for claim in doubted if claim.fact.reasons[0] != "source_unreachable"],
            unobservable=[claim for claim in doubted if claim.fact.reasons[0] == "source_unreachable"],
            unchecked=[citation for citation in fact.citations if citation not in draft.checked],
        )
        self._changes.create(decision)

    def _enter(self, claim: Claim[Any], topic: Hashable, *, passed: bool) -> None:
        self._changes.create(claim)
        if not passed:
            self._changes.append(self._open[topic], claim)
            return
        for earlier in self._changes.pop(self._open, topic) or ():
            self._changes.edit(earlier).passed_by = claim.first
