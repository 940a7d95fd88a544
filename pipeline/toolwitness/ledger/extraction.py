"""Events to facts: the only time that judging reads a payload."""

from collections.abc import Callable
from sys import intern
from typing import Any, TypeAlias
from zlib import compress

from toolwitness.checks import citation, custom, publication, recovery, reduction, repair, routing
from toolwitness.dialects import result_text
from toolwitness.dialects.fields import mapping
from toolwitness.dialects.requests import asks_for_clearing, system_prompt
from toolwitness.dialects.shape import NO_USAGE, Answer, Call
from toolwitness.dialects.stops import reply_fault
from toolwitness.events.bounds import shortened
from toolwitness.events.dimensions import NO_DIMENSIONS, dimensions_of
from toolwitness.events.models import Event, HistorySnapshot, ModelCall, ToolResult
from toolwitness.events.order import order_of
from toolwitness.events.record import ReadError, Record
from toolwitness.events.times import HOUR, SECOND
from toolwitness.events.values import excerpt
from toolwitness.history.incremental.summariser import HistorySummary, Summariser
from toolwitness.history.reading.exchange import Exchange
from toolwitness.history.reading.preambles import Preamble
from toolwitness.history.rules.blame import NamedFault, blame, named_fault
from toolwitness.history.rules.replies import call_as_text
from toolwitness.history.rules.summaries import CountTokens, Sizes, summarise_call, unmarked_json
from toolwitness.history.rules.violations import Violation
from toolwitness.ledger.exposures import CredentialFinder
from toolwitness.subjects.facts import (
    CallFact,
    ColdStart,
    EndFact,
    ExchangeFact,
    Fact,
    LabelsFact,
    Origin,
    ReductionFact,
    ResultFact,
    SpanNode,
    UnjudgedFact,
)

_START_KEPT = 2**18  # bytes of each part of a request's start
_AFTER_CALLS = 2  # the `seq` of an outline; the events of one span have 0 and 1

# Told of each model call and snapshot, while its payloads are still at hand.
OnExchange: TypeAlias = Callable[[ModelCall | HistorySnapshot, Exchange, HistorySummary | None], None]


def node_of(record: Record) -> SpanNode | None:
    if record.role is None:
        return None
    if (place := record.place) is None:
        return SpanNode(record.role, record.id, None)
    parent = place.parent if record.form == "span" else place.span
    return SpanNode(record.role, intern(place.trace), intern(f"{place.trace}-{parent}") if parent else None)


def origin_of(record: Record, event: Event, node: SpanNode | None = None) -> Origin:
    return Origin(
        id=event.id,
        time=record.time,
        order=order_of(record.time, event.seq, event.id),
        received=record.received,
        agent=event.agent or None,
        thread=event.thread or event.agent or "",
        round=event.round,
        source=None if record.form == "event" else record.source,
        span=record.span,
        remedy=record.remedy,
        dimensions=dimensions_of(event.labels) if event.labels else NO_DIMENSIONS,
        node=node,
    )


def outline_fact(record: Record, node: SpanNode) -> EndFact:
    origin = Origin(
        id=record.id,
        time=record.time,
        order=order_of(record.time, _AFTER_CALLS, record.id),
        received=record.received,
        thread=node.role.service,
        source=record.source,
        span=record.span,
        node=node,
    )
    return _end_fact(origin, node.role.error, node.trace, None)


def _end_fact(origin: Origin, error: str | None, trace: str | None, call_id: str | None) -> EndFact:
    # A stack trace says nothing more, and its words could be taken for ids.
    said = error and excerpt(error.partition("Traceback (most recent call last)")[0].strip() or error, 4000)
    return EndFact(origin, said and excerpt(said, 600), named_fault(said) if said else None, trace, call_id)


def unjudged_fact(record: Record, error: ReadError) -> UnjudgedFact:
    digest, order = record.digest.hex(), order_of(record.time, None, record.id)
    origin = Origin(id=record.id, time=record.time, order=order, received=record.received, source=record.source)
    return UnjudgedFact(origin, error.reason, digest, f"{record.source}: {error.detail}", (digest,))


class Extractor:
    """Takes the facts of one conversation."""

    def __init__(self, count_tokens: CountTokens | None) -> None:
        self._sizes = Sizes(count_tokens)
        self._reader: Summariser | None = None  # many conversations never have a history
        self._finder: CredentialFinder | None = None
        self._bytes = 0  # what its facts hold that grows with their payloads

    @property
    def memory(self) -> int:
        return self._bytes + (self._reader or self._sizes).memory + (self._finder.memory if self._finder else 0)

    def fact(self, event: Event, origin: Origin, on_exchange: OnExchange | None) -> Fact:
        # By `type`, since pydantic's metaclass makes each failed isinstance test cost as much as a whole check.
        if event.type == "tool.call":
            call = Call((), event.call_id, event.tool, event.arguments, free_text=bool(event.free_text))
            return CallFact(origin, event.call_id, summarise_call(call))
        if event.type == "tool.result":
            return self._result(event, origin)
        if event.type == "tool.reduction":
            text = result_text(event.content)
            size = self._sizes.of(text, has_count=event.tokens_after is not None)
            return ReductionFact(origin, event.call_id, reduction.take(event, text, size))
        if event.type == "model.call" or event.type == "history.snapshot":
            return self._exchange(event, origin, on_exchange)
        if event.type == "run.failure":
            return _end_fact(origin, event.error or "An error with no words.", shortened(event.trace_id), event.call_id)
        if event.type == "conversation.labels":
            origin.order = order_of(-1, origin.time, origin.id)  # before all else, so that all is judged again
            return LabelsFact(origin)
        return _TAKEN_BY_THEIR_CHECK[event.type](event, origin)

    def _result(self, event: ToolResult, origin: Origin) -> Fact:
        text = result_text(event.content)
        return ResultFact(
            origin=origin,
            call_id=event.call_id,
            size=self._sizes.of(text, has_count=event.tokens is not None),
            is_error=bool(event.is_error) or event.approval == "denied",
            tokens=event.tokens,
            count_error=event.count_error and excerpt(event.count_error),
            source_truncated=event.source_truncated,
            is_json=bool(reduction.is_json(text)),
            approval=event.approval,
        )

    def _exchange(
        self, event: ModelCall | HistorySnapshot, origin: Origin, on_exchange: OnExchange | None
    ) -> ExchangeFact:
        reader = self._reader = self._reader or Summariser(self._sizes)
        finder = self._finder = self._finder or CredentialFinder()
        exchange = reader.read(event)
        in_prompt = origin.node.role.credentials if origin.node else ()
        preamble = Preamble.of(mapping(exchange.body))
        credentials = finder.sightings(exchange, preamble, in_prompt) if exchange.sent else None
        if cold_start := _cold_start(exchange, preamble):
            self._bytes += sum(map(len, cold_start.parts))
        origin.provider, origin.model = exchange.provider, shortened(exchange.model)
        (history, named), answer = _blamed(exchange, reader.summarise(exchange)), exchange.answer or Answer("completed")
        if on_exchange:
            on_exchange(event, exchange, history)
        # Spans may leave out some of a reply, and so may any record that leaves out the request.
        is_whole = origin.node is None and exchange.history is not None
        return ExchangeFact(
            origin=origin,
            sent=exchange.sent,
            chat=exchange.chat,
            history=history,
            reply=reader.summarise_reply(exchange),
            outcome=answer.outcome if exchange.answer else None,
            status=answer.status,
            error=answer.error and excerpt(answer.error, 600),
            chunks=answer.chunks,
            input_tokens=answer.input_tokens,
            auto_truncation=exchange.auto_truncation,
            has_gaps=exchange.history is not None and exchange.history.has_gaps,
            route=recovery.take(event) if event.type == "model.call" else None,
            named=named,
            clears_input=asks_for_clearing(mapping(exchange.body)),
            call_as_text=call_as_text(exchange),
            reply_fault=reply_fault(answer.turns, answer.stop and shortened(answer.stop), is_whole=is_whole),
            usage=answer.usage,
            credentials=credentials,
            preamble=origin.node.role.preamble if origin.node else preamble.size,
            cold_start=cold_start,
            has_reply=bool(answer.turns),
            mending=event.mending if event.type == "model.call" else None,
            served_by=intern(answer.served_by),
            used_server_tools=answer.has_sources
            or any(isinstance(part, Call) and part.server for turn in answer.turns for part in turn.parts),
        )


def _blamed(exchange: Exchange, history: HistorySummary | None) -> tuple[HistorySummary | None, NamedFault | None]:
    """The history with the part that a refusal points at, or else the calls that it names."""
    if not (exchange.answer and exchange.answer.error):
        return history, None
    blamed = blame(exchange, history.blocks() if history else ())
    if isinstance(blamed, Violation):
        return history and history._replace(violations=(*history.violations, blamed), has_block=True), None
    return history._replace(has_block=True) if history and blamed and blamed.path else history, blamed


def _cold_start(exchange: Exchange, preamble: Preamble) -> ColdStart | None:
    usage, history = exchange.answer.usage if exchange.answer else NO_USAGE, exchange.history
    if not (usage.written and history and history.messages) or usage.cached:
        return None
    prompt = (result_text(system_prompt(mapping(exchange.body))) or "").encode(errors="replace")
    texts = preamble.tools, prompt, unmarked_json(history.messages[0])
    return ColdStart(
        tuple(compress(text[:_START_KEPT], 1) for text in texts), HOUR if usage.is_kept_long else 300 * SECOND
    )


_TAKEN_BY_THEIR_CHECK: dict[str, Callable[[Any, Origin], Fact]] = {
    "history.repair": repair.take,
    "routing.config": routing.take,
    "citation.check": citation.take,
    "draft.decision": publication.take,
    "check.result": custom.take,
}
