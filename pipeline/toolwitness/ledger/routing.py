"""Which thread a fact belongs to, once a conversation has spans.

An event names its thread. A span does not: each agent of a service gets one, unless its history shows that it carries
on another's, as after a handoff. And where events and spans report the same calls, they share a thread.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from toolwitness.events.times import SECOND
from toolwitness.history.rules.summaries import PairSummary
from toolwitness.ledger.threads import ThreadLedger
from toolwitness.subjects.facts import CallFact, ExchangeFact, Fact, Origin, ResultFact, SpanNode
from toolwitness.subjects.threads import ModelAttempt
from toolwitness.subjects.tracking import OrderedTable, Table

_MOST_THREADS = 64  # for spans; further agents share their service's first
_RECENT_ATTEMPTS = 8  # of a thread, among which a second report of a model call is looked for
_LONGEST_CALL = 900 * SECOND


class _Speaker(NamedTuple):
    """Who reports a fact."""

    thread: str  # for a span, its service
    is_span: bool
    agent: str | None = None
    inside_tool: str | None = None

    @property
    def label(self) -> str:
        """For people, and unlike the name of its service's first thread. Nothing takes it apart."""
        return f"{self.thread}/{'/'.join(filter(None, (self.agent, self.inside_tool)))}"


class ThreadRouter:
    def __init__(self, threads: dict[str, ThreadLedger], open_thread: Callable[[str, str], ThreadLedger]) -> None:
        """`open_thread` takes a thread's name, and the name that its findings' ids are made from."""
        self._threads = threads
        self._open = open_thread
        self._by_speaker = Table[_Speaker, ThreadLedger]()
        self._for_spans = OrderedTable[str, ThreadLedger]()
        self._by_span = Table[str, ThreadLedger]()  # between a tool's call and its result
        self._latest = Table[tuple[str, str], ThreadLedger]()  # of the latest model call in a trace and a tool
        self._attempts = Table[str, ModelAttempt]()  # by each span that reports one

    def for_exchange(self, fact: ExchangeFact) -> tuple[ThreadLedger, ModelAttempt | None]:
        """And the model call, if this is another report of one that is known."""
        origin = fact.origin
        speaker = _speaker(origin)
        own, known = self._own(speaker), self._known_attempt(fact) if fact.sent and self._is_active(origin) else None
        thread = self._threads[known.thread.name] if known else self._carried_on(fact, speaker, own)
        thread = thread or own or self._begin(speaker)
        if thread is not own:
            self._by_speaker[speaker] = thread
        if origin.node:
            self._latest[_trace_and_tool(origin.node)] = thread
        return thread, known

    def note_attempt(self, origin: Origin, attempt: ModelAttempt) -> None:
        for span in (origin.span, origin.node.outer_call if origin.node else None):
            if span:
                self._attempts[span] = attempt

    def for_other(self, fact: Fact) -> ThreadLedger:
        origin = fact.origin
        if type(fact) is ResultFact and origin.span and (thread := self._by_span.pop(origin.span)):
            return thread
        speaker = _speaker(origin)
        thread = self._own(speaker)
        if origin.node and (thread is None or speaker.agent is None):
            thread = self._latest.get(_trace_and_tool(origin.node), thread)
        call_id = getattr(fact, "call_id", None)
        if call_id and self._is_active(origin) and not (thread and thread.calls.invocations.latest(call_id)):
            thread = self._awaiting(call_id, speaker) or thread
        thread = thread or self._begin(speaker)
        if type(fact) is CallFact and origin.span:
            self._by_span[origin.span] = thread
        return thread

    def _is_active(self, origin: Origin) -> bool:
        """Until the first span, events keep to the threads that they name."""
        return bool(origin.node or self._for_spans)

    def _own(self, speaker: _Speaker) -> ThreadLedger | None:
        return self._by_speaker.get(speaker) or (None if speaker.is_span else self._begin(speaker))

    def _begin(self, speaker: _Speaker) -> ThreadLedger:
        service = name = speaker.thread
        if not speaker.is_span:
            return self._open(name, name)
        if service in self._for_spans and len(self._for_spans) < _MOST_THREADS:
            name = speaker.label
        thread = self._for_spans[name] = self._by_speaker[speaker] = self._open(name, service)
        return thread

    def _others(self, speaker: _Speaker) -> Iterator[ThreadLedger]:
        """The threads that the speaker may share. Events never join the thread of other events."""
        if not speaker.is_span:
            return iter(self._for_spans.values())
        return (self._threads[name] for name in sorted(self._threads))

    def _awaiting(self, call_id: str, speaker: _Speaker) -> ThreadLedger | None:
        """The thread that knows this call, if the speaker's kind of report of it is still to come there."""
        for thread in self._others(speaker):
            known = thread.calls.invocations.latest(call_id)
            if known and not (speaker.is_span and known.call and known.call.in_span and not known.awaiting):
                return thread
        return None

    def _carried_on(self, fact: ExchangeFact, speaker: _Speaker, own: ThreadLedger | None) -> ThreadLedger | None:
        """The other thread in which the latest call of the history was made."""
        if not (self._is_active(fact.origin) and len(self._threads) > (own is not None)):
            return None
        pair = _latest_call(fact)
        if pair is None or (own and own.calls.invocations.knows(pair)):
            return None
        return next((thread for thread in self._others(speaker) if thread.calls.invocations.knows(pair)), None)

    def _known_attempt(self, fact: ExchangeFact) -> ModelAttempt | None:
        origin, reporter = fact.origin, reporter_of(fact.origin)
        if origin.span and origin.span in self._attempts:  # a span and its log record
            return self._attempts[origin.span]
        outer = self._attempts.get(origin.node.outer_call or "") if origin.node else None
        if outer and reporter not in outer.reporters and outer.fact.accepted == fact.accepted:
            return outer
        for thread in self._others(_speaker(origin)):
            for attempt in thread.thread.attempts[: -_RECENT_ATTEMPTS - 1 : -1]:
                if reporter in attempt.reporters:
                    break  # what one reporter reports is in order, so anything earlier is another call
                if origin.time - attempt.first.time < _LONGEST_CALL and _is_same_call(fact, attempt.fact):
                    return attempt
        return None


def reporter_of(origin: Origin) -> str:
    """What made a report. One instrumentation reports each model call once, unless it nests two spans."""
    return "" if origin.node is None else f"{origin.node.role.scope}/{bool(origin.node.outer_call)}"


def _speaker(origin: Origin) -> _Speaker:
    if (node := origin.node) is None:
        return _Speaker(origin.thread, is_span=False)
    service = node.role.service
    return _Speaker(service, True, None if origin.agent == service else origin.agent, node.inside_tool)


def _trace_and_tool(node: SpanNode) -> tuple[str, str]:
    return node.trace, node.inside_tool or ""


def _latest_call(fact: ExchangeFact) -> PairSummary | None:
    segments = reversed(fact.history.segments) if fact.history else ()
    return next((pair for segment in segments for pair in segment.pairs if pair.call), None)


def _is_same_call(one: ExchangeFact, other: ExchangeFact) -> bool:
    if not (one.accepted and other.accepted):
        # One report may have the error's words, and so know more of its kind.
        return one.status == other.status if one.status and other.status else one.outcome == other.outcome
    calls, other_calls = ([pair.call_id for pair in each.reply if pair.has_id] for each in (one, other))
    if calls and other_calls:
        return calls == other_calls
    if one.usage.output and other.usage.output and one.usage.output != other.usage.output:
        return False
    return one.input_tokens is not None and one.input_tokens == other.input_tokens
