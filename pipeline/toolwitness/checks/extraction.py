"""Events to facts: the only time that the checks read a payload."""

from collections.abc import Callable
from typing import Any, TypeAlias

from toolwitness.checks import citation, custom, publication, recovery, reduction, repair, routing
from toolwitness.checks.facts import (
    CallFact,
    CallShape,
    ExchangeFact,
    Fact,
    Measure,
    Origin,
    ProblemFact,
    ReductionFact,
    ResultFact,
    Route,
    ShownPair,
    ShownResult,
)
from toolwitness.checks.pairs import pair_history, pair_reply
from toolwitness.checks.structure import Pair, argument_problem, damaged_by_logger
from toolwitness.checks.violations import find_violations
from toolwitness.dialects import read_exchange, read_snapshot, result_text
from toolwitness.dialects.markers import find_marker
from toolwitness.dialects.shape import Answer, Call, Exchange
from toolwitness.events.models import (
    Event,
    HistorySnapshot,
    ModelCall,
    ToolCall,
    ToolReduction,
    ToolResult,
)
from toolwitness.events.record import MAX_DEPTH, ReadError, Record
from toolwitness.events.values import as_text, canonical, digest_of, excerpt, loads

CountTokens: TypeAlias = Callable[[str], int | None]

_AFTER_NUMBERS = 1 << 30


def origin_of(record: Record, event: Event | None) -> Origin:
    name = record.id if event is None else event.id
    # Ids typed as numbers order as numbers: the shorter comes first.
    rank = len(name) if name.isdigit() else _AFTER_NUMBERS
    if event is None:
        return Origin(name, record.time, (record.time, 0, rank, name), record.received, source=record.source)
    return Origin(
        name,
        record.time,
        (record.time, event.seq or 0, rank, name),
        record.received,
        event.agent or None,
        event.thread or event.agent or "",
        event.round,
        None if record.form == "event" else record.source,
        record.span,
        record.remedy,
    )


def problem_fact(record: Record, problem: ReadError) -> ProblemFact:
    digest = record.digest.hex()
    message = f"{record.source}: {problem.detail}"
    return ProblemFact(origin_of(record, None), problem.reason, digest, message, (digest,))


class Extractor:
    """Takes the facts of one conversation, sharing those that its histories repeat."""

    def __init__(self, count_tokens: CountTokens | None) -> None:
        self._count_tokens = count_tokens
        self._shared: dict[ShownPair, ShownPair] = {}
        self._replayed: dict[int, Measure | None] = {}  # by the hash of a result's text

    def fact(self, event: Event, origin: Origin) -> Fact:
        # Not `match`: pydantic's metaclass makes each failed isinstance test cost as much as a whole check.
        extract = _MEASURED.get(event.type)
        return extract(self, event, origin) if extract else _TAKEN_BY_THEIR_CHECK[event.type](event, origin)

    def _call(self, event: ToolCall, origin: Origin) -> Fact:
        call = Call((), event.call_id, event.tool, event.arguments, free_text=bool(event.free_text))
        return CallFact(origin, event.call_id, _shape(call))

    def _result(self, event: ToolResult, origin: Origin) -> Fact:
        text = result_text(event.content)
        return ResultFact(
            origin,
            event.call_id,
            self._measure(text, counted=event.tokens is not None),
            bool(event.is_error),
            event.tokens,
            event.count_error and excerpt(event.count_error),
            event.source_truncated,
            bool(reduction.is_json(text)),
        )

    def _reduction(self, event: ToolReduction, origin: Origin) -> Fact:
        text = result_text(event.content)
        measure = self._measure(text, counted=event.tokens_after is not None)
        return ReductionFact(origin, event.call_id, reduction.take(event, text, measure))

    def _model_call(self, event: ModelCall, origin: Origin) -> Fact:
        return self._exchange(read_exchange(event), origin, recovery.take(event))

    def _snapshot(self, event: HistorySnapshot, origin: Origin) -> Fact:
        return self._exchange(read_snapshot(event.messages, event.dialect, partial=bool(event.partial)), origin)

    def _exchange(self, exchange: Exchange, origin: Origin, route: Route | None = None) -> ExchangeFact:
        exchange.shorten_names()
        origin.provider, origin.model = exchange.provider, exchange.model
        answer = exchange.answer or Answer("completed")
        return ExchangeFact(
            origin,
            exchange.sent,
            exchange.chat,
            tuple(map(self._shown, pair_history(exchange))) if exchange.history else None,
            tuple(find_violations(exchange)),
            tuple(map(self._shown, pair_reply(exchange))),
            answer.outcome if exchange.answer else None,
            answer.status,
            answer.error and excerpt(answer.error, 600),
            answer.chunks,
            answer.input_tokens,
            exchange.auto_truncation,
            exchange.history is not None and exchange.history.has_gaps,
            route,
        )

    def _shown(self, pair: Pair) -> ShownPair:
        call, half = pair.call, pair.call or pair.results[0]
        result = None
        if pair.results:
            # An added result counts only where the call has no other.
            best = max(pair.results, key=lambda result: (not result.added, len(result.text or "")))
            result = ShownResult(best.path, self._measure_replayed(best.text), best.added)
        call_id = half.id or digest_of([half.tool, _value(call.arguments) if call else None])
        shape = _shape(call) if call else None
        shown = ShownPair(call_id, bool(half.id), half.tool, shape, result, pair.round, pair.faults, pair.gap)
        return self._shared.setdefault(shown, shown)

    def _measure(self, text: str | None, *, counted: bool = False) -> Measure | None:
        if text is None:
            return None
        size = len(text) if text.isascii() else len(text.encode())
        tokens = None if counted or self._count_tokens is None else self._count_tokens(text)
        return Measure(len(text), size, tokens, find_marker(text))

    def _measure_replayed(self, text: str | None) -> Measure | None:
        key = hash(text)
        return self._replayed.get(key) or self._replayed.setdefault(key, self._measure(text))


_MEASURED: dict[str, Callable[[Extractor, Any, Origin], Fact]] = {
    "tool.call": Extractor._call,
    "tool.result": Extractor._result,
    "tool.reduction": Extractor._reduction,
    "model.call": Extractor._model_call,
    "history.snapshot": Extractor._snapshot,
}
_TAKEN_BY_THEIR_CHECK: dict[str, Callable[[Any, Origin], Fact]] = {
    "history.repair": repair.take,
    "routing.config": routing.take,
    "citation.check": citation.take,
    "draft.decision": publication.take,
    "check.result": custom.take,
}


def _shape(call: Call) -> CallShape:
    problem, arguments = argument_problem(call), call.arguments
    return CallShape(
        call.tool,
        hash((call.tool, canonical(arguments if type(arguments) is dict else _value(arguments)))),
        problem,
        excerpt(as_text(call.arguments), 500) if problem or call.cut_off else None,
        call.cut_off,
        call.asynchronous,
        call.path or None,
        call.free_text,
        damaged_by_logger(call),
    )


def _value(arguments: Any) -> Any:
    """Arguments as a value, so that one call is recognised whether it was reported as text or parsed."""
    if isinstance(arguments, str) and arguments.count("[") + arguments.count("{") <= MAX_DEPTH:
        try:
            arguments = loads(arguments) if arguments.strip() else None
        except ValueError:
            return arguments
    return {} if arguments is None else arguments
