"""A conversation's events in order, each cut down to what fits on a few lines."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from typing import Any

from toolwitness.dialects.shape import Block, Call, Result, format_path
from toolwitness.events.models import Event, HistorySnapshot, ModelCall
from toolwitness.events.order import Order, record_order
from toolwitness.events.record import Record
from toolwitness.events.summaries import cut, summarise
from toolwitness.events.times import Micros, to_rfc3339
from toolwitness.history.reading.exchange import read_exchange
from toolwitness.history.transcript.lines import content_of, lines_of, summarise_exchange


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
        # Records come in no order, so each line of the transcript is kept with the earliest place that shows it.
        self._first_shown: dict[tuple[int, int], tuple[tuple[Order, bytes], int, str]] = {}
        placed = {record_order(record): self._read(record) for record in records}
        self.steps = [placed[order] for order in sorted(placed)]
        self._lines: dict[str, list[str]] = {}
        for order, _, text in sorted(self._first_shown.values()):
            self._lines.setdefault(placed[order].digest, []).append(text)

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
            f"{event.type} " * (place > 0) + self._summarise(event, record) for place, event in enumerate(record.events)
        )
        return step

    def _summarise(self, event: Event, record: Record) -> str:
        """Also notes the lines of its history."""
        if not isinstance(event, ModelCall | HistorySnapshot):
            return summarise(event)
        exchange, order = read_exchange(event), record_order(record)
        for number, (key, role, part) in enumerate(chain(*lines_of(event, exchange))):
            if key not in self._first_shown or order < self._first_shown[key][0]:
                self._first_shown[key] = order, number, f"{format_path(part.path)} {role} {_describe(part)}"
        return summarise_exchange(event, exchange)


def _describe(part: Call | Result | Block) -> str:
    if isinstance(part, Call):
        return f"calls {cut(part.tool)} [{cut(part.id)}]: {cut(part.arguments)}"
    if isinstance(part, Result):
        return f"{'error' if part.is_error else 'result'} [{cut(part.id or part.tool)}]: {cut(part.text)}"
    return f"{cut(part.type)}: {cut(content_of(part))}"
