"""What an original holds for a reader: its messages, calls and results, and its events themselves."""

from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, count
from typing import Any

from toolwitness.dialects import requests, result_text
from toolwitness.dialects.fields import mapping
from toolwitness.dialects.shape import Block, Call, Part, Path, Result, Role
from toolwitness.events.models import Event, HistorySnapshot, ModelCall, ToolCall, ToolResult
from toolwitness.events.record import Record
from toolwitness.history.reading.exchange import Exchange, ExchangeReader, History, read_snapshot
from toolwitness.history.transcript.lines import content_hash, parts_of
from toolwitness.history.transcript.places import PartKey, Places
from toolwitness.readers.logs.lines import LOG_FORMS
from toolwitness.readers.logs.messages import LoggedMessage, message_in


@dataclass(slots=True)
class TranscriptItem:
    place: int  # among the original's items, from 0; with the digest, this is its address
    part: Part | None = None  # None for an event itself, and for an original that has none
    role: Role = "tool"
    key: PartKey | None = None  # equal wherever a part is repeated
    raw: Any = None  # a result as it was recorded, with its media
    event: Event | None = None  # set if the item stands for this event, and not just for a part of it
    exchange: Exchange | None = None


class TranscriptReader:
    """Reads the originals of one conversation, in order. The pages and `show` both draw on this."""

    def __init__(self) -> None:
        self._exchanges = ExchangeReader()
        self._reported = Places()  # tool events count by themselves: the nth of a kind is the nth in the histories
        self._threads: defaultdict[str | None, Places] = defaultdict(Places)
        self._contents: dict[tuple[str | None, str, bytes], list[int]] = {}  # by thread, dialect and message

    def items(self, record: Record, known: Container[PartKey] = ()) -> Iterator[TranscriptItem]:
        """A message of a history is left out, and not even parsed, if all its parts are `known`."""
        places = count()
        logged = logged_message(record)
        if logged:
            yield from self._logged(record, logged, places)
        for event in record.events:
            if isinstance(event, ToolCall | ToolResult):
                part = _reported_part(event)
                key = self._reported.new(hash((event.thread or event.agent, content_hash("tool", part))))
                yield TranscriptItem(next(places), part, "tool", key, getattr(event, "content", None), event)
            elif not isinstance(event, ModelCall | HistorySnapshot):
                yield TranscriptItem(next(places), event=event)
            elif logged:  # its reply is the line's message
                yield TranscriptItem(next(places), event=event, exchange=self._exchanges.read(event))
            else:
                yield from self._exchange(event, known, places)
        if (place := next(places)) == 0:
            yield TranscriptItem(place)

    def _logged(self, record: Record, logged: LoggedMessage, places: Iterator[int]) -> Iterator[TranscriptItem]:
        for role, part in parts_of(read_snapshot([logged.message]).history if logged.message else None):
            if isinstance(part, Block) or not record.events:
                key = (hash((logged.id or record.id, content_hash(role, part))), 0)
                yield TranscriptItem(next(places), part, role, key, _at(logged.message, part.path[2:]))

    def _exchange(
        self, event: ModelCall | HistorySnapshot, known: Container[PartKey], places: Iterator[int]
    ) -> Iterator[TranscriptItem]:
        exchange, thread = self._exchanges.read(event), event.thread or event.agent
        history, reply = exchange.history, list(parts_of(exchange.answer))
        prompt = result_text(requests.system_prompt(mapping(exchange.body)))
        first: list[tuple[Role, Part]] = [("system", Block((), "text", "text", prompt))] if prompt else []
        bare = list(parts_of(history)) if history and not history.messages else []
        messages = [self._message(thread, history, n) for n in range(len(history.messages))] if history else []
        # A prompt is sent with every request, wherever its history begins.
        keys = iter(
            [(content, 0) for content in _hashes(thread, first)]
            + self._threads[thread].of(
                _hashes(thread, bare) + list(chain.from_iterable(messages)),
                _hashes(thread, reply),
                continues=bool(history and history.continues),
            )
        )
        yield from (TranscriptItem(next(places), part, role, next(keys)) for role, part in first + bare)
        for n, contents in enumerate(messages):
            own = [(next(places), next(keys)) for _ in contents]
            if history and any(key not in known for _, key in own):
                for (place, key), (role, part) in zip(own, _parts(history, n), strict=False):
                    yield TranscriptItem(place, part, role, key, _at(history.messages[n], part.path[2:]))
        yield TranscriptItem(next(places), event=event, exchange=exchange)
        yield from (TranscriptItem(next(places), part, role, next(keys)) for role, part in reply)

    def _message(self, thread: str | None, history: History, index: int) -> list[int]:
        name = thread, history.dialect.name, history.messages.digests[index]
        if (contents := self._contents.get(name)) is None:
            contents = self._contents[name] = _hashes(thread, _parts(history, index))
        return contents


def _hashes(thread: str | None, parts: Sequence[tuple[Role, Part]]) -> list[int]:
    return [hash((thread, content_hash(role, part))) for role, part in parts]


def _reported_part(event: ToolCall | ToolResult) -> Part:
    if isinstance(event, ToolCall):
        return Call((), event.call_id, event.tool, event.arguments)
    return Result((), event.call_id, None, result_text(event.content), bool(event.is_error))


def logged_message(record: Record) -> LoggedMessage | None:
    return message_in(record.original) if record.form in LOG_FORMS and not record.error else None


def _parts(history: History, index: int) -> list[tuple[Role, Part]]:
    turn = history.turn(index)
    return [(turn.role, part) for part in turn.parts] if turn else []


def _at(value: Any, path: Path) -> Any:
    """As far into the value as the path leads."""
    for step in path:
        try:
            value = value[step]
        except (LookupError, TypeError):
            break
    return value
