"""Real results that were recorded outside a history, and which call each of them answers."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

from toolwitness.dialects.fields import decoded, mapping
from toolwitness.dialects.results import is_placeholder
from toolwitness.dialects.shape import Call, Path
from toolwitness.events.models import Event, HistorySnapshot, ModelCall, ToolCall, ToolReduction, ToolResult
from toolwitness.events.values import digest_of
from toolwitness.history.reading.arguments import damaged_by_logger
from toolwitness.history.reading.exchange import read_exchange
from toolwitness.history.rules.pairing import Pair
from toolwitness.repair.calls import WRAPPER_KEY

_Key: TypeAlias = tuple[str | None, str | None]


class RecordedResult(NamedTuple):
    call_id: str
    content: Any
    is_error: bool = False
    call: str | None = None  # a digest of the call that it answered, which tells the uses of one id apart


def results_of(events: Iterable[Event]) -> list[RecordedResult]:
    """Collect the real results from one thread's events, given in order.

    A reduced result counts in its reduced form.
    """
    calls: dict[str | None, Call] = {}
    results: list[RecordedResult] = []
    latest: dict[str, int] = {}
    for event in events:
        for seen in _calls_in(event):
            # A `tool.call` event without its arguments cannot be compared with a call in a history.
            if seen.path or not (seen.arguments is None or damaged_by_logger(seen)):
                calls[seen.id] = seen
            else:
                calls.pop(seen.id, None)
        if isinstance(event, ToolResult):
            call = _digest(calls[event.call_id]) if event.call_id in calls else None
            latest[event.call_id] = len(results)
            results.append(RecordedResult(event.call_id, event.content, bool(event.is_error), call))
        elif isinstance(event, ToolReduction) and event.content is not None and event.call_id in latest:
            results[latest[event.call_id]] = results[latest[event.call_id]]._replace(content=event.content)
    return [result for result in results if not (isinstance(result.content, str) and is_placeholder(result.content))]


def assign(results: Sequence[RecordedResult], pairs: list[Pair]) -> dict[Path, RecordedResult | None]:
    """Match recorded results to calls, by each call's path. None means that one exists, but the match is uncertain."""
    recorded: defaultdict[_Key, list[RecordedResult]] = defaultdict(list)
    for result in results:
        recorded[result.call_id, result.call].append(result)
    ids = {result.call_id for result in results}
    uses: defaultdict[_Key, list[Pair]] = defaultdict(list)
    for pair in pairs:
        if pair.call and pair.call.id in ids:
            key = pair.call.id, _digest(pair.call)
            uses[key if key in recorded else (pair.call.id, None)].append(pair)
    assigned: dict[Path, RecordedResult | None] = {}
    for name, alike in uses.items():
        found = recorded[name]
        if len(alike) == 1 and all(result == found[0] for result in found):
            found = found[:1]
        paths = [pair.call.path for pair in alike if pair.call]
        if len(found) == len(alike):
            assigned.update(zip(paths, found, strict=True))
        elif len(found) > sum(bool(pair.results) for pair in alike):
            assigned.update(dict.fromkeys(paths))
    return assigned


def _calls_in(event: Event) -> Iterator[Call]:
    if isinstance(event, ToolCall):
        yield Call((), event.call_id, event.tool, event.arguments)
    elif isinstance(event, ModelCall | HistorySnapshot):
        shown = read_exchange(event)
        for half in (shown.history, shown.answer):
            for turn in half.turns if half else ():
                yield from (part for part in turn.parts if isinstance(part, Call))


def _digest(call: Call) -> str:
    """Digest a call's tool and arguments, giving the same value before and after a repair wraps the arguments."""
    arguments = decoded(call.arguments)
    return digest_of([call.tool, decoded(mapping(arguments).get(WRAPPER_KEY, arguments)) or {}])
