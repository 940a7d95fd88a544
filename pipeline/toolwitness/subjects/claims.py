"""Subjects that belong to a conversation as a whole: citations, drafts, fallbacks, credentials and own checks."""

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


class ExposedCredential(Subject, kw_only=True):
    """A credential, as the first request to hold it has it. `tool` is the one that returned it."""

    what: str  # such as "An AWS key"
    place: str = ""  # as in Sighting
    path: str = ""
    call_id: str | None = None
    accepted: bool = False  # a provider took a request that held it


class DraftOutcome(Subject, kw_only=True):
    """A decision on a draft, with its citations by their latest checks before it."""

    fact: DecisionFact
    blocked: tuple[CitationClaim, ...]
    unobservable: tuple[CitationClaim, ...]
    unchecked: tuple[str, ...]
