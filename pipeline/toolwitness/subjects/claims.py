"""Subjects that belong to a conversation as a whole: citations, drafts, fallbacks and the user's own checks."""

from typing import Generic, TypeVar

from toolwitness.subjects.base import Subject
from toolwitness.subjects.facts import CitationFact, CustomFact, DecisionFact, Fallback, Origin

F = TypeVar("F")


class Claim(Subject, Generic[F], kw_only=True):
    """One check of something that may be checked again."""

    fact: F
    passed_by: Origin | None = None  # a later check of the same thing


class FallbackClaim(Claim[Fallback]):
    """One fallback of one config."""


class OwnCheck(Claim[CustomFact]):
    """One `check.result`."""


class CitationClaim(Claim[CitationFact], kw_only=True):
    decided: bool = False  # its draft has a decision
    published_by: Origin | None = None  # the decision that let it through unresolved


class DraftOutcome(Subject, kw_only=True):
    """A decision on a draft, with its citations by their latest checks before it."""

    fact: DecisionFact
    blocked: list[CitationClaim]
    unobservable: list[CitationClaim]
    unchecked: list[str]
