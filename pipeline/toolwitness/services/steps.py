"""A conversation's events in order, each cut down to what fits on a few lines."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from toolwitness.dialects.shape import Block, Call, Result, format_path
from toolwitness.events.models import HistorySnapshot, ModelCall
from toolwitness.events.record import Record
from toolwitness.events.summaries import cut, summarise
from toolwitness.events.times import Micros, to_rfc3339
from toolwitness.events.values import as_text, excerpt, unescaped
from toolwitness.history.transcript.lines import content_of, summarise_exchange
from toolwitness.history.transcript.places import PartKey
from toolwitness.services.transcript import TranscriptReader

_TEXTS = ("arguments", "content", "notice", "quote", "source_text", "before", "after", "error", "detail")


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
    messages: list[str]  # the parts of its history and its reply that no earlier event of the thread showed

    def to_json(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__slots__[:-1]} | {"time": to_rfc3339(self.time)}


def steps_of(records: Iterable[Record], chars: int | None = None) -> list[Step]:
    """The records must come in the order of events. With `chars`, that much of each text is given, of any event."""
    reader, shown, steps = TranscriptReader(), set[PartKey](), []

    def short(value: object) -> str:
        return excerpt(unescaped(as_text(value)), chars) if chars and value is not None else cut(value)

    for record in records:
        step = Step(record.id, record.type, record.time, None, None, record.source, record.digest.hex(), "", [])
        summaries: list[tuple[str, str]] = []
        for item in reader.items(record, shown):
            if isinstance(item.event, ModelCall | HistorySnapshot) and item.exchange:
                summaries.append((item.event.type, summarise_exchange(item.event, item.exchange)))
            elif item.event:
                summaries.append((item.event.type, summarise(item.event)))
                texts = {name: getattr(item.event, name, None) for name in _TEXTS} if chars else {}
                step.messages += [f"{name}: {short(text)}" for name, text in texts.items() if text is not None]
            elif item.part and item.key and item.key not in shown:
                shown.add(item.key)
                step.messages.append(
                    f"{format_path(item.part.path)} {item.role} {_describe(item.part, short)}".lstrip()
                )
        if record.events:
            step.seq, step.agent = record.events[0].seq, record.events[0].agent
            step.summary = "; ".join(f"{kind} " * (place > 0) + text for place, (kind, text) in enumerate(summaries))
        else:
            cause = f"{record.error.detail}: " if record.error else ""
            step.summary = cause + cut(record.original.decode(errors="replace"))
        steps.append(step)
    return steps


def _describe(part: Call | Result | Block, short: Callable[[object], str]) -> str:
    if isinstance(part, Call):
        return f"calls {cut(part.tool)} [{cut(part.id)}]: {short(part.arguments)}"
    if isinstance(part, Result):
        return f"{'error' if part.is_error else 'result'} [{cut(part.id or part.tool)}]: {short(part.text)}"
    return f"{cut(part.type)}: {short(content_of(part))}"
