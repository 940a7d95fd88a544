"""The little that the checks need of each event. Facts hold figures and excerpts, never payloads."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

from msgspec import Struct

from toolwitness.dialects.shape import NO_USAGE, Path, ReplyFault, Usage
from toolwitness.events.dimensions import NO_DIMENSIONS, Dimensions
from toolwitness.events.models import Verdict
from toolwitness.events.order import Order
from toolwitness.events.record import SpanRole
from toolwitness.events.times import Micros
from toolwitness.history.incremental.segments import KnownMessage
from toolwitness.history.incremental.summariser import HistorySummary
from toolwitness.history.rules.blame import NamedFault
from toolwitness.history.rules.summaries import CallSummary, PairSummary, TextSize


class Origin(Struct, gc=False):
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
    remedy: str | None = None  # as in Record
    provider: str | None = None
    model: str | None = None
    dimensions: Dimensions = NO_DIMENSIONS
    node: "SpanNode | None" = None  # for a span or a log record


class SpanNode(Struct, eq=False, gc=False):
    """A span or a log record in the tree of its trace. The last three fields are filled in from the spans around it."""

    role: SpanRole
    trace: str
    parent: str | None  # as `Origin.span` spells it; for a log record, the span that it was written in
    inside_tool: str | None = None  # the tool that it ran in, as a sub-agent does
    outer_call: str | None = None  # the enclosing span that reports the same call
    is_outermost: bool = True  # of the spans that are known

    @property
    def is_run(self) -> bool:
        """Whether an error of this span ends a run. A step's error may be caught by the span around it."""
        return self.role.kind == "agent" or self.is_outermost


class CallFact(Struct, gc=False):
    origin: Origin
    call_id: str
    call: CallSummary


class ResultFact(Struct, gc=False):
    origin: Origin
    call_id: str
    size: TextSize | None
    is_error: bool
    tokens: int | None
    count_error: str | None
    source_truncated: bool | None
    is_json: bool
    approval: Literal["pending", "denied"] | None = None


class EndFact(Struct, gc=False):
    """How a run or one of its steps ended: an outline of a span, or a `run.failure`."""

    origin: Origin
    error: str | None
    named: NamedFault | None  # the calls that the error blames
    trace: str | None
    call_id: str | None = None


class Reduction(NamedTuple):
    """What a reduction did; equal where an agent does and reports the same again."""

    reducer: str
    generic: bool
    level: str
    reason: str
    cap: int | None
    tokens_before: int | None
    tokens_after: int | None
    size: TextSize | None
    broken_json: bool
    notice_lacks: tuple[str, ...]
    next_action: str | None
    source_truncated: bool | None
    spilled: bool
    can_read_files: bool | None
    before_send: bool


class ReductionFact(Struct, gc=False):
    origin: Origin
    call_id: str
    reduction: Reduction


class RepairFact(Struct, gc=False):
    origin: Origin
    action: str
    call_id: str | None
    reason: str  # by its own before and after
    detail: str
    evidence: dict[str, Any]


class CallRoute(NamedTuple):
    """How a model call was made."""

    gateway: str | None
    host: str | None
    retry_of: str | None
    partial_output: str | None
    request: int | None  # a hash of the body, where it may be compared with another


class Sighting(NamedTuple):
    """A credential in a request."""

    name: str  # how its token begins
    place: str  # result, call, prompt, tools or input; or else the role of its message
    path: Path = ()
    call_id: str | None = None
    tool: str | None = None


@dataclass(slots=True, eq=False)
class Sightings:
    """Those of one message, and of all before it. Requests that begin alike share them."""

    earlier: "Sightings | None"
    index: int | None  # of the message; None for what stands beside the history
    found: tuple[Sighting, ...]


class ColdStart(NamedTuple):
    """How a request began that wrote the provider's cache and read none of it."""

    parts: tuple[bytes, ...]  # compressed: its tools, its prompt and its first message
    lifetime: Micros


class ExchangeFact(Struct):
    """A model call or a snapshot."""

    origin: Origin
    sent: bool
    chat: bool  # False for embeddings and the like, which have no history to record
    history: HistorySummary | None  # None when the messages were not recorded
    reply: tuple[PairSummary, ...]
    outcome: str | None  # None when there is no status, response or error
    status: int | None
    error: str | None
    chunks: int | None
    input_tokens: int | None
    auto_truncation: str | None
    has_gaps: bool  # messages are missing from the record of its history
    route: CallRoute | None  # None for a snapshot
    named: NamedFault | None = None  # the calls that its refusal blames
    clears_input: bool = False  # it asked the provider to clear or compact the history
    call_as_text: str | None = None  # the markup, where the reply wrote a call as text
    reply_fault: ReplyFault | None = None
    usage: Usage = NO_USAGE
    preamble: int = 0  # changes with the size of its prompt and tools
    used_server_tools: bool = False  # whose results count as input, though the request does not hold them
    credentials: Sightings | None = None
    cold_start: ColdStart | None = None
    has_reply: bool = False
    served_by: str = ""
    mending: str | None = None  # as in ModelCall

    @property
    def accepted(self) -> bool:
        return self.outcome in ("completed", "stream_interrupted")

    @property
    def messages(self) -> list[KnownMessage]:
        return [each for segment in self.history.segments for each in segment.messages] if self.history else []

    @property
    def is_hollow(self) -> bool:
        """A span that shows nothing of a call. Some frameworks mark the step that prepares one as a model's."""
        shown = self.history or self.has_reply or any(self.usage) or self.outcome != "completed" or self.has_gaps
        return self.origin.node is not None and self.sent and not shown


class UnjudgedFact(Struct, gc=False):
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


class ConfigFact(Struct, gc=False):
    origin: Origin
    fallbacks: list[Fallback]


class CitationFact(Struct, gc=False):
    origin: Origin
    citation: str
    draft: str | None
    reasons: list[str]  # the first decides
    evidence: dict[str, Any]


class DecisionFact(Struct, gc=False):
    origin: Origin
    draft: str
    decision: str
    citations: list[str]
    cause: str | None
    patched: bool


class CustomFact(Struct, gc=False):
    origin: Origin
    name: str
    subject: str
    verdict: Verdict
    reason: str
    detail: str | None


class LabelsFact(Struct, gc=False):
    origin: Origin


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
    | EndFact
    | UnjudgedFact
    | LabelsFact
)
