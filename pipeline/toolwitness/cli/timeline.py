"""A conversation's events in order, each cut down to what fits on a few lines."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from toolwitness.dialects.shape import Block, Call, Result, format_path
from toolwitness.dialects.summaries import content_of, exchange_of, parts_of, summarise_exchange
from toolwitness.events.models import Event, HistorySnapshot, ModelCall
from toolwitness.events.record import Record
from toolwitness.events.summaries import cut, summarise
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
        if not record.events:
            step.summary = cut(record.original.decode(errors="replace"))
            return step
        step.seq, step.agent = record.events[0].seq, record.events[0].agent
        step.summary = "; ".join(
            f"{event.type} " * (place > 0) + self._summarise(event, step) for place, event in enumerate(record.events)
        )
        return step

    def _summarise(self, event: Event, step: Step) -> str:
        """Also notes the lines of its history."""
        if not isinstance(event, ModelCall | HistorySnapshot):
            return summarise(event)
        exchange = exchange_of(event)
        for number, (role, part) in enumerate([*parts_of(exchange.history), *parts_of(exchange.answer)]):
            line = f"{format_path(part.path)} {role} {_describe(part)}"
            key, place = (event.thread or event.agent, line), (_order(step), number)
            self._first_shown[key] = min(place, self._first_shown.get(key, place))
        return summarise_exchange(event, exchange)


def _order(step: Step) -> tuple[Micros, int, str, str]:
    return step.time, step.seq or 0, step.id, step.digest


def _describe(part: Call | Result | Block) -> str:
    if isinstance(part, Call):
        return f"calls {cut(part.tool)} [{cut(part.id)}]: {cut(part.arguments)}"
    if isinstance(part, Result):
        return f"{'error' if part.is_error else 'result'} [{cut(part.id or part.tool)}]: {cut(part.text)}"
    return f"{cut(part.type)}: {cut(content_of(part))}"
