"""The little that the checks need of each event. Facts hold figures and excerpts, never payloads."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

from toolwitness.checks.structure import Fault, Violation
from toolwitness.dialects.markers import Marker
from toolwitness.dialects.shape import Path
from toolwitness.events.models import Verdict
from toolwitness.events.times import Micros

Order: TypeAlias = tuple[Micros, int, int, str]


@dataclass(slots=True)
class Origin:
    """The event that a fact was taken from."""

    id: str
    time: Micros
    order: Order
    received: Micros
    agent: str | None = None
    thread: str = ""
    round: str | None = None
    source: str | None = None  # only for input that has no id of its own to be found by
    span: str | None = None  # as in Record
    remedy: str | None = None
    provider: str | None = None
    model: str | None = None


class Measure(NamedTuple):
    """The size of a result's text."""

    chars: int
    bytes: int
    tokens: int | None  # by the configured tokenizer
    marker: Marker | None


class CallShape(NamedTuple):
    """A call, wherever it was seen."""

    tool: str | None
    signature: int  # equal for an equal tool and arguments, within this process only
    problem: str | None = None  # what is wrong with the arguments
    arguments: str | None = None  # an excerpt, kept only where they are broken or cut off
    cut_off: bool = False
    asynchronous: bool = False
    path: Path | None = None
    free_text: bool = False  # the tool takes text, not JSON
    damaged: bool = False  # a logger cut or redacted the arguments


class ShownResult(NamedTuple):
    path: Path
    measure: Measure | None
    added: bool


class ShownPair(NamedTuple):
    """One use of a call id in a history or a reply."""

    call_id: str  # or, where there is none, a digest of the name and arguments
    has_id: bool
    tool: str | None
    call: CallShape | None
    result: ShownResult | None
    round: int
    faults: tuple[Fault, ...]
    gap: Literal["pending", "hidden"] | None


@dataclass(slots=True)
class CallFact:
    origin: Origin
    call_id: str
    call: CallShape


@dataclass(slots=True)
class ResultFact:
    origin: Origin
    call_id: str
    measure: Measure | None
    is_error: bool
    tokens: int | None
    count_error: str | None
    source_truncated: bool | None
    is_json: bool


class Reduction(NamedTuple):
    """What a reduction did; equal where an agent does and reports the same again."""

    reducer: str
    generic: bool
    level: str
    reason: str
    cap: int | None
    tokens_before: int | None
    tokens_after: int | None
    measure: Measure | None
    broken_json: bool
    notice_lacks: tuple[str, ...]
    next_action: str | None
    source_truncated: bool | None
    spilled: bool
    can_read_files: bool | None
    before_send: bool


@dataclass(slots=True)
class ReductionFact:
    origin: Origin
    call_id: str
    reduction: Reduction


@dataclass(slots=True)
class RepairFact:
    origin: Origin
    action: str
    call_id: str | None
    reason: str  # by its own before and after
    detail: str
    evidence: dict[str, Any]


class Route(NamedTuple):
    """How a model call was made."""

    gateway: str | None
    host: str | None
    retry_of: str | None
    partial_output: str | None
    request: int | None  # a hash of the body, where it may be compared with another


@dataclass(slots=True)
class ExchangeFact:
    """A model call or a snapshot."""

    origin: Origin
    sent: bool
    chat: bool  # False for embeddings and the like, which have no history to record
    history: tuple[ShownPair, ...] | None  # None when the messages were not recorded
    violations: tuple[Violation, ...]
    reply: tuple[ShownPair, ...]
    outcome: str | None  # None when there is no status, response or error
    status: int | None
    error: str | None
    chunks: int | None
    input_tokens: int | None
    auto_truncation: str | None
    has_gaps: bool  # messages are missing from the record of its history
    route: Route | None  # None for a snapshot

    @property
    def faulty(self) -> bool:
        return bool(self.violations) or any(
            pair.faults or (pair.call and pair.call.problem) for pair in self.history or ()
        )

    @property
    def accepted(self) -> bool:
        return self.outcome in ("completed", "stream_interrupted")


@dataclass(slots=True)
class ProblemFact:
    """Input that cannot be judged."""

    origin: Origin
    reason: str
    key: str
    message: str
    digests: tuple[str, ...]


class Fallback(NamedTuple):
    key: str | None
    source: str
    target: str
    allowed: bool | None


@dataclass(slots=True)
class ConfigFact:
    origin: Origin
    fallbacks: list[Fallback]


@dataclass(slots=True)
class CitationFact:
    origin: Origin
    citation: str
    draft: str | None
    reasons: list[str]  # the first decides
    evidence: dict[str, Any]


@dataclass(slots=True)
class DecisionFact:
    origin: Origin
    draft: str
    decision: str
    citations: list[str]
    cause: str | None
    patched: bool


@dataclass(slots=True)
class CustomFact:
    origin: Origin
    name: str
    subject: str
    verdict: Verdict
    reason: str
    detail: str | None


Fact: TypeAlias = (
    CallFact
    | ResultFact
    | ReductionFact
    | RepairFact
    | ExchangeFact
    | ConfigFact
    | CitationFact
    | DecisionFact
    | CustomFact
    | ProblemFact
)
