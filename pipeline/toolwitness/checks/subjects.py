"""What is known of each thing that gets a verdict. The ledger writes these; the checks only read them."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

from toolwitness.checks.facts import (
    CallShape,
    CitationFact,
    CustomFact,
    DecisionFact,
    ExchangeFact,
    Fallback,
    Origin,
    ProblemFact,
    Reduction,
    RepairFact,
    ResultFact,
    ShownResult,
)
from toolwitness.findings.finding import Key

if TYPE_CHECKING:
    from toolwitness.checks.weighing import RoundWeight

F = TypeVar("F")


class Cause(NamedTuple):
    """Names another finding of the same conversation."""

    check: str
    key: Key


@dataclass(slots=True, eq=False)
class Thread:
    name: str
    histories: int = 0  # how many it has had; this also numbers the latest
    rounds_begun: int = 0


@dataclass(slots=True)
class Occurrence:
    """A block, and everywhere that it was seen."""

    first: Origin
    latest: Origin
    history: int  # the thread's latest history when it was last seen
    detail: str
    evidence: dict[str, Any]
    refused: bool = False
    accepted: bool = False

    @property
    def enforced(self) -> bool | None:
        return True if self.refused else False if self.accepted else None


@dataclass(slots=True, eq=False)
class Subject:
    key: Key
    label: str
    first: Origin
    thread: Thread | None = None
    tool: str | None = None
    judged: bool = False


@dataclass(slots=True, eq=False)
class Round:
    name: str | None  # None where only a history or a reply shows it
    members: list["Use"] = field(default_factory=list)
    number: int = 0  # among the thread's named rounds, once it has begun
    first_carrier: int | None = None  # the first of the thread's model calls to carry one of its results
    weight: "RoundWeight | None" = None  # kept until a member changes


class Carried(NamedTuple):
    """A result as one history showed it."""

    origin: Origin
    result: ShownResult


@dataclass(slots=True, eq=False, kw_only=True)
class Use(Subject):
    """One use of a call id: the call, its result and its reduction, from events and histories alike."""

    thread: Thread
    round: Round | None = None
    call: CallShape | None = None
    called: Origin | None = None  # the first event that shows the call
    call_history: int = 0  # the thread's latest history when the call was last seen
    reported: int = 0  # tool.call events
    replied: bool = False  # seen in a model's reply
    hidden: bool = False  # its other half may be on the provider's server, or missing from the record
    arguments_seen: bool = False  # in some record that no logger had damaged
    faults: dict[str, Occurrence] = field(default_factory=dict)  # by reason, for pairing and arguments

    results: list[ResultFact] = field(default_factory=list)  # tool.result events
    result_history: int = 0  # the thread's latest history when the result was first seen
    added: Origin | None = None  # it was given a placeholder result
    repaired: bool = False  # by a repair that was reported as an event
    reductions: dict[Reduction, Origin] = field(default_factory=dict)

    first_shown: Carried | None = None
    largest_shown: Carried | None = None
    marked: Carried | None = None  # shown with a framework's truncation marker
    latest_shown: ShownResult | None = None
    shown_history: int = 0  # the history that `latest_shown` is from
    accepted_chars: int = -1  # the longest form of the result that a provider took
    refused_chars: int = -1  # the longest form in a request that overflowed
    resent: Origin | None = None  # the request that carried its longest form after it was reduced
    resent_chars: int = -1

    @property
    def answered(self) -> bool:
        return bool(self.results or self.first_shown or self.added)


@dataclass(slots=True, eq=False, kw_only=True)
class HistoryViolation(Subject):
    """A block or turn that breaks a rule of the `history` check."""

    thread: Thread
    reasons: set[str]
    occurrence: Occurrence
    recovery: Cause | None  # of the last model call before it first appeared


@dataclass(slots=True, eq=False, kw_only=True)
class Histories(Subject):
    """A conversation's histories, taken together."""

    recorded: Origin | None = None
    not_captured: dict[str | None, Origin] = field(default_factory=dict)  # the first of each span, and of no span
    captured_spans: set[str] = field(default_factory=set)
    offended: bool = False


@dataclass(slots=True, eq=False, kw_only=True)
class Attempt(Subject):
    """One model call."""

    fact: ExchangeFact
    uses: tuple[Use, ...]  # one for each pair of `fact.history`
    cause: Cause | None  # the earliest structural block of the kind that it was refused for
    retried: "Attempt | None" = None


@dataclass(slots=True, eq=False, kw_only=True)
class Repair(Subject):
    fact: RepairFact
    call: str | None
    answered: Origin | None  # the result that the call had when one was added


@dataclass(slots=True, eq=False, kw_only=True)
class Claim(Subject, Generic[F]):
    """One check of something that may be checked again."""

    fact: F
    passed_by: Origin | None = None  # a later check of the same thing


class FallbackClaim(Claim[Fallback]):
    """One fallback of one config."""


class OwnCheck(Claim[CustomFact]):
    """One `check.result`."""


@dataclass(slots=True, eq=False, kw_only=True)
class Citation(Claim[CitationFact]):
    decided: bool = False  # its draft has a decision
    published_by: Origin | None = None  # the decision that let it through unresolved


@dataclass(slots=True, eq=False, kw_only=True)
class Decision(Subject):
    """A decision on a draft, with its citations by their latest checks before it."""

    fact: DecisionFact
    blocked: list[Citation]
    unobservable: list[Citation]
    unchecked: list[str]


@dataclass(slots=True, eq=False, kw_only=True)
class Unjudged(Subject):
    fact: ProblemFact
