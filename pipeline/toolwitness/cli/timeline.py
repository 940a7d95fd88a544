"""A conversation's events in order, each cut down to what fits on a few lines."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from toolwitness.cli.summaries import cut, labelled, summarise
from toolwitness.dialects import read_exchange, read_snapshot
from toolwitness.dialects.shape import Block, Call, Exchange, Result, Turn, spell
from toolwitness.events.models import HistorySnapshot, ModelCall
from toolwitness.events.record import Record
from toolwitness.events.times import Micros, to_rfc3339


@dataclass(slots=True)
class Step:
    """An event without its payload, which may be 32 MiB."""

    id: str
    type: str
    time: Micros
    seq: int | None
    agent: str | None
    source: str
    digest: str
    summary: str

    def to_json(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__slots__} | {"time": to_rfc3339(self.time)}


class Timeline:
    def __init__(self, records: Iterable[Record]) -> None:
        self._first_shown: dict[tuple[str | None, str], tuple[tuple[Micros, int, str, str], int]] = {}
        steps = [self._read(record) for record in records]
        self.steps = sorted(steps, key=_order)
        # A history repeats in every request, so each of its lines is kept once, for the first event that holds it.
        self._lines: dict[str, list[str]] = {}
        for (_, line), (order, _) in sorted(self._first_shown.items(), key=lambda entry: entry[1]):
            self._lines.setdefault(order[-1], []).append(line)

    def new_messages(self, step: Step) -> list[str]:
        """The parts of its history and its reply that no earlier event of the thread showed."""
        return self._lines.get(step.digest, [])

    def _read(self, record: Record) -> Step:
        step = Step(record.id, record.type, record.time, None, None, record.source, record.digest.hex(), "")
        if record.problem:
            step.summary = f"{record.problem.detail}: {cut(record.original.decode(errors='replace'))}"
            return step
        event = record.events[0]
        step.seq, step.agent = event.seq, event.agent
        if not isinstance(event, ModelCall | HistorySnapshot):
            step.summary = summarise(event)
            return step
        exchange = (
            read_exchange(event) if isinstance(event, ModelCall) else read_snapshot(event.messages, event.dialect)
        )
        step.summary = _summarise_exchange(event, exchange)
        turns = [
            *(exchange.history.turns if exchange.history else ()),
            *(exchange.answer.turns if exchange.answer else ()),
        ]
        for number, line in enumerate(_lines_of(turns)):
            key, place = (event.thread or event.agent, line), (_order(step), number)
            self._first_shown[key] = min(place, self._first_shown.get(key, place))
        return step


def _order(step: Step) -> tuple[Micros, int, str, str]:
    return step.time, step.seq or 0, step.id, step.digest


def _summarise_exchange(event: ModelCall | HistorySnapshot, exchange: Exchange) -> str:
    history, answer = exchange.history, exchange.answer
    facts = [
        exchange.provider or exchange.dialect,
        exchange.model,
        f"turns: {len(history.turns):,}" if history else "messages not recorded",
        answer and answer.status and f"status {answer.status}",
        answer and answer.error,
    ]
    if isinstance(event, ModelCall):
        route = {"through": event.gateway, "retries": event.retry_of, "partial output": event.partial_output}
        facts += [labelled(label, value) for label, value in route.items()]
    return ", ".join(cut(fact) for fact in facts if fact)


def _lines_of(turns: Iterable[Turn]) -> Iterator[str]:
    for turn in turns:
        for part in turn.parts:
            yield f"{spell(part.path)} {turn.role} {_describe(part)}"


def _describe(part: Call | Result | Block) -> str:
    if isinstance(part, Call):
        return f"calls {cut(part.tool)} [{cut(part.id)}]: {cut(part.arguments)}"
    if isinstance(part, Result):
        return f"{'error' if part.is_error else 'result'} [{cut(part.id or part.tool)}]: {cut(part.text)}"
    text = part.raw.get("text", part.raw) if isinstance(part.raw, dict) else part.raw
    return f"{cut(part.type)}: {cut(text)}"
