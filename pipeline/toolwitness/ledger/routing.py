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
from toolwitness.subjects.tracking import ChangeLog

_MOST_THREADS = 64  # for spans; further agents share their service's first
_RECENT_ATTEMPTS = 8  # of a thread, among which a second report of a model call is looked for
_LONGEST_CALL = 900 * SECOND


class _Speaker(NamedTuple):
    """Who reports a fact."""

    thread: str  # for a span, its service
    is_span: bool
    agent: str | None = None
    inside_tool: str | None = None


class ThreadRouter:
    def __init__(
        self, threads: dict[str, ThreadLedger], open_thread: Callable[[str, str], ThreadLedger], changes: ChangeLog
    ) -> None:
        """`open_thread` takes a thread's name, and the name that its findings' ids are made from."""
        self._threads = threads
        self._open = open_thread
        self._changes = changes
        self._by_speaker: dict[_Speaker, ThreadLedger] = {}
        self._for_spans: dict[str, ThreadLedger] = {}
        self._by_span: dict[str, ThreadLedger] = {}  # between a tool's call and its result
        self._latest: dict[tuple[str, str], ThreadLedger] = {}  # of the latest model call in a trace and a tool
        self._attempts: dict[str, ModelAttempt] = {}  # by each span that reports one

    def for_exchange(self, fact: ExchangeFact) -> tuple[ThreadLedger, ModelAttempt | None]:
        """And the model call, if this is another report of one that is known."""
        origin, changes = fact.origin, self._changes
        speaker = _speaker(origin)
        own, twin = self._own(speaker), self._twin(fact) if fact.sent and self._is_active(origin) else None
        thread = self._threads[twin.thread.name] if twin else self._carried_on(fact, speaker, own)
        thread = thread or own or self._begin(speaker)
        if thread is not own:
            changes.put(self._by_speaker, speaker, thread)
        if origin.node:
            changes.put(self._latest, _scene(origin.node), thread)
        return thread, twin

    def note_attempt(self, origin: Origin, attempt: ModelAttempt) -> None:
        for span in (origin.span, origin.node.outer_call if origin.node else None):
            if span:
                self._changes.put(self._attempts, span, attempt)

    def for_other(self, fact: Fact) -> ThreadLedger:
        origin = fact.origin
        if type(fact) is ResultFact and origin.span and (thread := self._changes.pop(self._by_span, origin.span)):
            return thread
        speaker = _speaker(origin)
        thread = self._own(speaker)
        if origin.node and (thread is None or speaker.agent is None):
            thread = self._latest.get(_scene(origin.node), thread)
        call_id = getattr(fact, "call_id", None)
        if call_id and self._is_active(origin) and not (thread and thread.calls.invocations.latest(call_id)):
            thread = self._awaiting(call_id, speaker) or thread
        thread = thread or self._begin(speaker)
        if type(fact) is CallFact and origin.span:
            self._changes.put(self._by_span, origin.span, thread)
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
            name = "/".join(filter(None, (service, speaker.agent, speaker.inside_tool))) + "/" * (not any(speaker[2:]))
        thread = self._changes.put(self._for_spans, name, self._open(name, service))
        return self._changes.put(self._by_speaker, speaker, thread)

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

    def _twin(self, fact: ExchangeFact) -> ModelAttempt | None:
        origin, witness = fact.origin, witness_of(fact.origin)
        if origin.span in self._attempts:  # a span and its log record
            return self._attempts[origin.span]
        outer = self._attempts.get(origin.node.outer_call or "") if origin.node else None
        if outer and witness not in outer.witnesses and outer.fact.accepted == fact.accepted:
            return outer
        for thread in self._others(_speaker(origin)):
            for attempt in thread.thread.attempts[: -_RECENT_ATTEMPTS - 1 : -1]:
                if witness in attempt.witnesses:
                    break  # what one witness reports is in order, so anything earlier is another call
                if origin.time - attempt.first.time < _LONGEST_CALL and _is_same_call(fact, attempt.fact):
                    return attempt
        return None


def witness_of(origin: Origin) -> str:
    """What made a report. One instrumentation reports each model call once, unless it nests two spans."""
    return "" if origin.node is None else f"{origin.node.role.scope}/{bool(origin.node.outer_call)}"


def _speaker(origin: Origin) -> _Speaker:
    if (node := origin.node) is None:
        return _Speaker(origin.thread, is_span=False)
    service = node.role.service
    return _Speaker(service, True, None if origin.agent == service else origin.agent, node.inside_tool)


def _scene(node: SpanNode) -> tuple[str, str]:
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
