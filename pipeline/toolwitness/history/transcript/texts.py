"""The text of each distinct message of a conversation, for the `messages` view."""

from collections.abc import Iterable, Iterator
from hashlib import sha256
from typing import NamedTuple

import orjson

from toolwitness.dialects import requests, result_text
from toolwitness.dialects.fields import compact, mapping
from toolwitness.dialects.shape import Block, Call, Part, Result, Role, Turn
from toolwitness.events.bounds import shortened
from toolwitness.events.models import Event
from toolwitness.events.times import Micros
from toolwitness.history.incremental.summariser import SegmentedHistory
from toolwitness.history.reading.arguments import arguments_value
from toolwitness.history.reading.exchange import Exchange
from toolwitness.history.reading.recent import shared_start

_ENTRY_MEMORY = 90  # bytes


class MessageText(NamedTuple):
    """One part of a message."""

    conversation: str
    key: bytes  # equal for equal parts of one thread
    time: Micros
    thread: str
    role: Role
    kind: str  # text, thinking, call or result
    tool: str | None
    call_id: str
    text: str


class NewTexts:
    """Picks out what one thread has not shown before. A late event gives a known text again, with its earlier time."""

    def __init__(self, conversation: str, thread: str) -> None:
        self._conversation, self._thread = conversation, thread
        self._messages: dict[bytes, Micros] = {}  # when each was first shown, by its digest
        self._parts: dict[bytes, Micros] = {}
        self._latest: Micros = 0
        self._digests: list[bytes] = []  # of the history that has the latest time

    @property
    def memory(self) -> int:
        return (len(self._messages) + len(self._parts)) * _ENTRY_MEMORY

    def of_exchange(self, exchange: Exchange, time: Micros) -> Iterator[MessageText]:
        if prompt := result_text(requests.system_prompt(mapping(exchange.body))):
            yield from self._if_new("system", Block((), "text", "text", prompt), time)
        for turn in (*self._new_turns(exchange, time), *(exchange.answer.turns if exchange.answer else ())):
            for part in turn.parts:
                yield from self._if_new(turn.role, part, time)

    def of_event(self, event: Event, time: Micros) -> Iterable[MessageText]:
        """For an event that has no history."""
        if event.type == "tool.call":
            return self._if_new("assistant", Call((), event.call_id, event.tool, event.arguments), time)
        if event.type == "tool.result":
            return self._if_new("tool", Result((), event.call_id, None, result_text(event.content)), time)
        return ()

    def _new_turns(self, exchange: Exchange, time: Micros) -> Iterable[Turn]:
        history, known = exchange.history, self._messages
        if not isinstance(history, SegmentedHistory):
            return history.turns if history else ()
        digests = history.messages.digests
        if time >= self._latest:
            places = [n for n in range(shared_start(digests, self._digests), len(digests)) if digests[n] not in known]
            self._latest, self._digests = time, digests
        else:
            places = [n for n, digest in enumerate(digests) if known.get(digest, time + 1) > time]
        known.update((digests[n], time) for n in places)
        return filter(None, map(history.turn, places))

    def _if_new(self, role: Role, part: Part, time: Micros) -> tuple[MessageText, ...]:
        if isinstance(part, Block):
            kind, tool, call_id, text = str(part.kind), None, "", part.text or None
        else:
            tool, call_id = shortened(part.tool), shortened(part.id or "")
            if isinstance(part, Call):
                role, kind, text = "assistant", "call", compact(arguments_value(part.arguments))
            else:
                role, kind, text = "tool", "result", part.text
        if text is None:
            return ()
        key = sha256(orjson.dumps((self._thread, role, kind, tool, call_id, text))).digest()[:16]
        if self._parts.get(key, time + 1) <= time:
            return ()
        self._parts[key] = time
        return (MessageText(self._conversation, key, time, self._thread, role, kind, tool, call_id, text),)
