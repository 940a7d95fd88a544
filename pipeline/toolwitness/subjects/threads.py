"""The subjects of one thread: its tool invocations, its model calls, and what its histories hold."""

from collections.abc import Iterator, Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

from msgspec import Struct, field

from toolwitness.dialects.frameworks.markers import Marker
from toolwitness.dialects.shape import Path, Usage
from toolwitness.history.incremental.segments import SegmentSummary
from toolwitness.history.incremental.shared_lists import SharedList
from toolwitness.history.rules.summaries import CallSummary, PairSummary, ResultSummary, TextSize
from toolwitness.subjects.base import Cause, Occurrence, Subject
from toolwitness.subjects.facts import ExchangeFact, Origin, Reduction, RepairFact, ResultFact
from toolwitness.subjects.tracking import AppendOnly, ChangeLog, FieldTable, Tracked

_NOTHING: MappingProxyType[Any, Any] = MappingProxyType({})
_NO_EFFECTS = frozenset[str]()
_BEAR_ON_SIZE = frozenset(
    {"answer", "least_tokens", "reductions", "round", "shown", "tool"}
)  # of an invocation's fields


class Thread(Tracked):
    name: str
    id_name: str  # what its findings' ids are made from; the threads of a service's agents share it
    attempts: AppendOnly["ModelAttempt"] = field(default_factory=AppendOnly)
    histories: int = 0  # how many it has had
    latest_history: SharedList["MatchedSegment"] = SharedList()
    rounds: AppendOnly["Round"] = field(default_factory=AppendOnly)  # the named ones that have begun
    last_accepted: "ModelAttempt | None" = None  # of those whose whole history was recorded
    has_named_fault: bool = False  # an error has blamed a call since the latest history
    most_tokens: int = 0  # no result of the thread is known to have more
    latest_reply: tuple["ToolInvocation", ...] = ()
    failed_call: "ToolInvocation | None" = None  # the latest since the last model call
    latest_blocks: tuple[Any, ...] = ()  # the HeldBlocks of its latest history
    ran: tuple["ToolInvocation", ...] = ()  # the first two whose tools' spans came since the last model call
    last_counted: ExchangeFact | None = None  # the latest accepted request, if the provider counted its tokens
    # The rest is noted when subjects are judged. A new history may resolve an open block, or bring one back.
    open_blocks: dict[Subject, None] = {}
    resolved_blocks: dict[Subject, None] = {}
    # Each result that was ever judged over the cap. It only grows, and spares most requests a pass over a history.
    oversize: set["ToolInvocation"] = set()

    @property
    def current_round(self) -> "Round | None":
        return self.rounds[-1] if self.rounds else None


class MatchedSegment(Tracked):
    """A segment of the thread's histories, with the invocation that each of its pairs stands for.

    It is shared by all the histories that hold the segment, so a history that repeats it need not update its
    invocations one by one.
    """

    number: int
    segment: SegmentSummary
    invocations: tuple["ToolInvocation", ...]
    history: SharedList["MatchedSegment"] | None = None  # the latest one to hold it
    # The kinds of request whose effect its invocations already have. Any change to one of them resets this.
    applied: frozenset[str] = _NO_EFFECTS


class CallRecord(Struct, eq=False, frozen=True):
    """What is known of an invocation's call."""

    summary: CallSummary
    origin: Origin  # the first event that shows it
    history: int  # how many histories the thread had had when it was last seen, but see `call_in_latest_history`
    in_event: bool = False  # a `tool.call` event reported it
    in_span: bool = False  # a tool's span did
    in_reply: bool = False
    arguments_seen: bool = False  # in some record that no logger had damaged
    not_checked: str | None = None  # why its tool's schema could not be decided, as a `Misfit` words it

    @property
    def reported(self) -> bool:
        return self.in_event or self.in_span


class AnswerRecord(Struct, eq=False, frozen=True):
    """What is known of an invocation's result, apart from the forms in which histories showed it."""

    results: tuple[ResultFact, ...] = ()  # the first `tool.result`, and a later one that succeeded
    history: int = 0  # how many histories the thread had had when the result was first seen
    placeholder: Origin | None = None  # the event that gave it a placeholder for a result
    repaired: bool = False  # the placeholder came from a repair that was reported as an event


class ShownResult(NamedTuple):
    """A result as one event's history or reply showed it."""

    origin: Origin
    result: ResultSummary


class ShownRecord(Struct, eq=False, frozen=True):
    """The forms in which histories and replies showed a result. The `size` and `reduction` checks compare them."""

    first: Origin
    largest: ShownResult
    marked: ShownResult | None = None  # the first with a framework's truncation marker


class CarriedRecord(Struct, eq=False, frozen=True):
    """What became of a result in the histories that carried it."""

    latest: ResultSummary | None = None
    latest_in: MatchedSegment | None = None
    accepted_chars: int = -1  # the longest form that a provider took
    refused_chars: int = -1  # the longest form in a request that overflowed
    resent: ShownResult | None = None  # the longest form that was sent after the result had been reduced


class WrittenCall(NamedTuple):
    """A call as the model's reply had it."""

    origin: Origin
    call: CallSummary
    path: Path | None
    siblings: tuple["ToolInvocation", ...]  # all those of the reply


class FirstRequest(Struct, eq=False, frozen=True):
    """A call and its result in the first request that held either. With no `pair`, that request left them out."""

    request: ExchangeFact
    pair: PairSummary | None
    is_latest: bool  # the request ended with their round, so they were not old enough to be trimmed
    result_of: "ToolInvocation | None" = None  # the other call whose tool returned what stands as the result


class ToolInvocation(Subject, kw_only=True):
    """One call of a tool with its result, however many events, spans and histories show them."""

    thread: Thread
    round: "Round | None" = None
    call: CallRecord | None = None
    answer: AnswerRecord = AnswerRecord()
    shown: ShownRecord | None = None
    carried: CarriedRecord = CarriedRecord()
    written: WrittenCall | None = None
    delivery: FirstRequest | None = None
    is_guessed: bool = False  # a tool's span was joined to it by the tool's name alone
    is_rewritten: bool = False  # by a repair that was reported
    least_tokens: int = 0  # of a result that was not recorded, by the provider's counts
    matched: MatchedSegment | None = None  # the latest segment of a history to hold it
    hidden: bool = False  # its other half may be on the provider's server, or missing from the record
    faults: Mapping[str, Occurrence] = _NOTHING  # by reason, for pairing and arguments
    reductions: "FieldTable[Reduction, Origin] | MappingProxyType[Reduction, Origin]" = _NOTHING
    # The events that show that no tool ran it.
    awaiting: Origin | None = None
    denied: Origin | None = None
    taken_by_framework: Origin | None = None

    def note_change(self, log: ChangeLog, name: str, value: object) -> None:
        log.changed[self] = None
        if self.matched and self.matched.applied:  # the next history that holds it is read for it again
            self.matched.applied = _NO_EFFECTS
        if name in _BEAR_ON_SIZE and value is not getattr(self, name):
            if self.round:
                log.resized[self.round] = None
            if name == "round" and value:
                log.resized[value] = None

    def set_fault(self, reason: str, occurrence: Occurrence | None) -> None:
        faults = {**self.faults, reason: occurrence}
        self.faults = MappingProxyType({name: each for name, each in faults.items() if each})

    def add_reduction(self, reduction: Reduction, origin: Origin) -> None:
        if not isinstance(self.reductions, FieldTable):
            self.reductions = FieldTable(self, "reductions")
        self.reductions[reduction] = origin

    @property
    def results(self) -> tuple[ResultFact, ...]:
        return self.answer.results

    @property
    def answered(self) -> bool:
        return bool(self.answer.results or self.shown or self.answer.placeholder)

    @property
    def denial(self) -> Origin | None:
        """The event that shows that a person denied the call."""
        if self.results and not self.results[-1].is_error:
            return None  # it was approved after all
        if self.denied or not self.shown:
            return self.denied
        largest = self.shown.largest
        return largest.origin if largest.result.size and largest.result.size.is_denial else None

    @property
    def call_in_latest_history(self) -> bool:
        """Whether the call has been seen since the thread's latest history began."""
        if self.call and self.call.history == self.thread.histories:
            return True
        matched = self.matched
        return matched is not None and matched.segment.is_sound and matched.history is self.thread.latest_history

    @property
    def result_in_latest_history(self) -> ResultSummary | None:
        carried = self.carried
        return carried.latest if carried.latest_in and carried.latest_in.history is self.thread.latest_history else None


class Weight(Struct, eq=False):
    """The size of one result. A token is at least a byte, so bytes are a ceiling where there is no count."""

    origin: Origin
    size: TextSize | None  # of the original
    tokens: int | None
    counted_by: str | None
    ceiling: float
    reduction: Reduction | None = None  # the latest
    marker: Marker | None = None
    delivered: int = 0  # tokens known to be left after the reduction or cut
    delivered_ceiling: int = 0
    floor: int = 0  # where there is no count, the fewest tokens that it can have
    cap: int = 0  # for this result alone

    @property
    def least(self) -> int:
        return self.floor if self.tokens is None else self.tokens

    @property
    def overflows(self) -> bool:
        return self.marker is not None or self.least > self.cap


class RoundWeight(Struct, eq=False):
    cap: int  # for the total: the largest of its results' caps
    weights: dict[ToolInvocation, Weight]
    total: int = 0  # known tokens before any reduction for the round's sake
    ceiling: float = 0
    over_cap: set[ToolInvocation] = set()  # those that fit alone, but were or had to be reduced for the round to fit
    unproven: set[ToolInvocation] = set()  # those of which it cannot be told
    largest_whole: ToolInvocation | None = None  # of the counted results that were not reduced
    largest: list[dict[str, Any]] | None = None  # as evidence, shared by the round's blocks


class Round(Tracked):
    """The tool calls that one model call asked for."""

    thread: Thread
    name: str | None  # None where only a history or a reply shows it
    members: AppendOnly[ToolInvocation] = field(default_factory=AppendOnly)
    number: int = 0  # among the thread's named rounds, once it has begun
    first_carrier: int | None = None  # the first of the thread's model calls to carry one of its results
    counted_in: "CountedRequest | None" = None
    is_followed: bool = False  # by a model call whose history was not recorded
    weight: RoundWeight | None = None  # kept until a member changes

    def note_change(self, log: ChangeLog, name: str, value: object) -> None:
        log.resized[self] = None


class CountedRequest(NamedTuple):
    """The first request that ended with a round's results and whose tokens the provider counted."""

    fact: ExchangeFact
    matched: MatchedSegment
    previous: ExchangeFact | None


class ModelAttempt(Subject, kw_only=True):
    """One model call."""

    thread: Thread
    fact: ExchangeFact
    history: SharedList[MatchedSegment]
    cause: Cause | None  # the earliest structural block of the kind that it was refused for
    last_accepted: "ModelAttempt | None"  # in its thread, before it
    usage: Usage  # from all its reports
    loop: "Loop | None" = None  # of which it follows a repeated round
    broken_cache: "BrokenCache | None" = None  # in which it wrote again
    redoes: Cause | None = None  # the broken call that it follows, and whose tool it calls again
    retried: "ModelAttempt | None" = None
    reporters: tuple[str, ...] = ("",)  # what has reported it: events, or an instrumentation

    def carried(self) -> Iterator[tuple[ToolInvocation, ResultSummary | None]]:
        """Each invocation of its history, with the result in the form in which it was sent."""
        for matched in self.history:
            for invocation, pair in zip(matched.invocations, matched.segment.pairs, strict=True):
                yield invocation, pair.result


class HistoryViolation(Subject, kw_only=True):
    """A block or turn that breaks a rule of the `history` check, or a definition that breaks one of `tools`."""

    thread: Thread
    check: str
    reasons: frozenset[str]
    occurrence: Occurrence
    recovery: Cause | None  # of the last model call before it first appeared


class Loop(Subject, kw_only=True):
    """Rounds in a row that go through the same calls, with the same results, again and again."""

    tools: tuple[str, ...]
    period: int  # rounds
    rounds: int
    latest: Origin
    has_ended: bool = False  # one of its calls has since returned something new


class BrokenCache(Subject, kw_only=True):
    """Requests in a row that wrote the provider's cache and read none of it, because their start changed."""

    before: ExchangeFact  # the request before `after`
    after: ExchangeFact  # the one that made it a block
    latest: Origin
    requests: int = 1
    tokens: int = 0  # written again, by all but the first


class FailedRun(Subject, kw_only=True):
    """A run that ended in an error which no other block explains."""

    error: str
    call: ToolInvocation | None  # whose tool raised


class ConversationHistories(Subject, kw_only=True):
    """A conversation's histories, taken together."""

    recorded: Origin | None = None  # the first that is whole
    violated: bool = False
    run: Origin | None = None  # the first agent's span
    has_model_call: bool = False
    hollow: ExchangeFact | None = None  # the first model's span that shows nothing of a call
    # By the first event that reports each model call or snapshot.
    not_captured: dict[str, ExchangeFact] = {}
    captured: dict[str, None] = {}

    def __post_init__(self) -> None:
        super().__post_init__()
        self.not_captured, self.captured = FieldTable(self, "not_captured"), FieldTable(self, "captured")


class ReportedRepair(Subject, kw_only=True):
    fact: RepairFact
    call: str | None
    answered: Origin | None  # the result that the call had when one was added
