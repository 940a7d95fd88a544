"""What an original holds for a reader: its messages, calls and results, and its events themselves."""

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from itertools import count, islice
from typing import Any, TypeAlias

from toolwitness.dialects import Dialect, requests, result_text
from toolwitness.dialects.detection import Clues, clues_in
from toolwitness.dialects.fields import decoded, mapping
from toolwitness.dialects.results import is_media
from toolwitness.dialects.shape import Block, Call, Part, Path, Result, Role
from toolwitness.events.models import Event, HistorySnapshot, ModelCall, ToolCall, ToolResult
from toolwitness.events.record import Record
from toolwitness.history.reading.exchange import Exchange, ExchangeReader, History, read_snapshot, read_turn
from toolwitness.history.reading.raw_messages import MessageList, decoded_lazily
from toolwitness.history.transcript.lines import LineCounter, content_hash, parts_of
from toolwitness.readers.logs.lines import LOG_FORMS
from toolwitness.readers.logs.messages import LoggedMessage, message_in
from toolwitness.web.pages.media import Media, media_in, media_of
from toolwitness.web.pages.passages import MEDIA_SHOWN, readable

LineKey: TypeAlias = tuple[int, int]


@dataclass(slots=True)
class TranscriptItem:
    place: int  # among the original's items, from 0; with the digest, this is its address
    part: Part | None = None  # None for an event itself, and for an original that has none
    role: Role = "tool"
    key: LineKey | None = None  # equal wherever a part is repeated
    raw: Any = None  # a result as it was recorded, with its media
    event: Event | None = None  # set if the item stands for this event, and not just for a part of it
    exchange: Exchange | None = None

    def text(self) -> str:
        part = self.part
        if isinstance(part, Call):
            return "" if part.arguments is None else readable(part.arguments)
        if isinstance(part, Result):
            return readable(part.text or "")
        if part is None:
            return ""
        if part.kind == "media":  # a document may hold plain text
            return (result_text(part.raw) or "") if is_media(mapping(part.raw)) else ""
        return readable(part.text if part.kind in ("text", "thinking") else part.raw)

    def media(self) -> list[Media]:
        part = self.part
        if isinstance(part, Block) and part.kind == "media":
            return [media_of(mapping(part.raw))]
        if isinstance(part, Result):
            recorded = [self.raw, decoded(part.text)]  # a span holds its blocks as JSON in a string
            return next(filter(None, (list(islice(media_in(each), MEDIA_SHOWN)) for each in recorded)), [])
        return []


class _UnparsedReader(ExchangeReader):
    """Leaves a history's messages unread, since nearly all of them were in the history before it."""

    def __init__(self) -> None:
        self._known: dict[bytes, Clues] = {}

    def _decoded(self, value: Any) -> Any:
        return decoded_lazily(value)

    def _messages(self, given: Sequence[Any]) -> Sequence[Any]:
        return MessageList.of(given)

    def _clues(self, messages: Sequence[Any], index: int) -> Clues:
        assert isinstance(messages, MessageList)
        if (digest := messages.digests[index]) not in self._known:
            self._known[digest] = clues_in(messages[index])
        return self._known[digest]

    def _history(self, messages: Sequence[Any], key: str, dialect: Dialect, *, sent: bool, has_gaps: bool) -> History:
        return History(dialect, key, [], has_gaps, has_gaps, messages)


class ItemReader:
    """Reads the originals of one conversation, in order."""

    def __init__(self) -> None:
        self._exchanges = _UnparsedReader()
        self._reported = LineCounter()
        self._contents: dict[tuple[str, bytes], list[int]] = {}  # of a message's parts, by its dialect and digest

    def items(self, record: Record, known: Container[LineKey] = ()) -> Iterator[TranscriptItem]:
        """A message of a history is left out, and not even parsed, if all its parts are `known`."""
        places = count()
        logged = logged_message(record)
        if logged:
            yield from self._logged(record, logged, places)
        for event in record.events:
            if isinstance(event, ToolCall | ToolResult):
                key, role, part = self._reported.reported(event)
                yield TranscriptItem(next(places), part, role, key, getattr(event, "content", None), event)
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
        self, event: ModelCall | HistorySnapshot, known: Container[LineKey], places: Iterator[int]
    ) -> Iterator[TranscriptItem]:
        exchange, counter, thread = self._exchanges.read(event), LineCounter(), event.thread or event.agent

        def item(role: Role, part: Part) -> TranscriptItem:
            return TranscriptItem(next(places), part, role, counter.key(thread, content_hash(role, part)))

        if prompt := result_text(requests.system_prompt(mapping(exchange.body))):
            yield item("system", Block((), "text", "text", prompt))
        history = exchange.history
        yield from (item(*each) for each in parts_of(history))  # a bare prompt
        if history and isinstance(history.messages, MessageList):
            for n, digest in enumerate(history.messages.digests):
                name, parts = (history.dialect.name, digest), None
                if (contents := self._contents.get(name)) is None:
                    parts = _parts(history, n, exchange.sent)
                    contents = self._contents[name] = [content_hash(*each) for each in parts]
                keys = [(next(places), counter.key(thread, content)) for content in contents]
                if any(key not in known for _, key in keys):
                    for (place, key), (role, part) in zip(
                        keys, parts or _parts(history, n, exchange.sent), strict=False
                    ):
                        yield TranscriptItem(place, part, role, key, _at(history.messages[n], part.path[2:]))
        yield TranscriptItem(next(places), event=event, exchange=exchange)
        yield from (item(*each) for each in parts_of(exchange.answer))


def logged_message(record: Record) -> LoggedMessage | None:
    return message_in(record.original) if record.form in LOG_FORMS and not record.problem else None


def _parts(history: History, index: int, sent: bool) -> list[tuple[Role, Part]]:
    turn = read_turn(history.messages[index], (history.key, index), history.dialect, sent=sent)
    return [(turn.role, part) for part in turn.parts] if turn else []


def _at(value: Any, path: Path) -> Any:
    """As far into the value as the path leads."""
    for step in path:
        try:
            value = value[step]
        except (LookupError, TypeError):
            break
    return value
