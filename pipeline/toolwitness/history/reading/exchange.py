"""A model call or a snapshot, read into the one shape. Everything that looks at an event's history starts here."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain
from typing import Any

import orjson

from toolwitness.dialects import DIALECTS, Dialect, requests
from toolwitness.dialects.answers import read_answer
from toolwitness.dialects.blocks import unread_tools
from toolwitness.dialects.detection import Clues, clues_in, declared_dialect, history_dialect, is_envelope, read_url
from toolwitness.dialects.fields import Json, identifier, mapping, sequence
from toolwitness.dialects.formats.carried import adopt_foreign_tools
from toolwitness.dialects.providers.rules import Rules, infer_provider, rules_of
from toolwitness.dialects.shape import Answer, Block, Flaw, Path, RefusalKind, Turn
from toolwitness.events.models import DialectName, HistorySnapshot, ModelCall
from toolwitness.events.values import well_formed
from toolwitness.history.reading.raw_messages import MessageList, decoded_lazily, fully_parsed
from toolwitness.history.reading.recent import shared_start

_LISTS = (list, MessageList)
_NO_MESSAGES = MessageList.of([])
_CLUES_BYTES = 120
_ITEMS_SAMPLED = 3
_SPEAKERS = ("user", "assistant")
_NOTES = ("exit", "info", "note")  # the roles of what an agent keeps among its messages, and sends to no model


class History:
    """Its messages are parsed and read only when something asks for them."""

    def __init__(
        self, dialect: Dialect, key: str, messages: MessageList, *, sent: bool, has_gaps: bool, continues: bool = False
    ) -> None:
        self.dialect = dialect
        self.key = key  # the field that holds it, with which all its paths start
        self.messages = messages  # as they were recorded
        self.sent = sent
        self.has_gaps = has_gaps  # messages may be missing anywhere, so neighbours in the record need not have been so
        self.continues = continues  # it goes on from what the provider's server holds

    @property
    def has_list(self) -> bool:
        """False for a bare prompt, and for a mere reference to the provider's copy."""
        return self.messages is not _NO_MESSAGES

    def turn(self, index: int) -> Turn | None:
        return read_turn(self.messages[index], (self.key, index), self.dialect, sent=self.sent)

    @cached_property
    def turns(self) -> Sequence[Turn]:
        return list(filter(None, map(self.turn, range(len(self.messages)))))

    @cached_property
    def partial(self) -> bool:
        """Whether some of it is on the provider's server, or is missing from the record."""
        on_server = (isinstance(each, dict) and self.dialect.refers_to_server(each) for each in self.messages)
        return self.has_gaps or self.continues or any(on_server)

    @cached_property
    def has_unknown_tools(self) -> bool:
        """A part that could not be read may be any pair's other half."""
        return any(map(has_unknown_tool, self.turns))

    def flaws(self) -> list[Flaw]:
        return [flaw for n, each in enumerate(self.messages) for flaw in read_flaws(each, (self.key, n), self.dialect)]


@dataclass(slots=True)
class Exchange:
    history: History | None  # None when the messages were not recorded
    sent: bool  # a request, not a snapshot
    dialect: Dialect | None = None
    provider: str | None = None
    model: str | None = None
    auto_truncation: str | None = None  # the setting that lets the provider drop input silently
    answer: Answer | None = None  # None when there is no status, response or error
    only_counts: bool = False  # it asks for a count of tokens, and for no reply
    chat: bool = True  # false for embeddings and the like, which have no history to record
    body: Any = None  # the request, decoded if it was given as text; of a snapshot, the messages

    @property
    def dialect_name(self) -> DialectName | None:
        return self.dialect.name if self.dialect else None

    @property
    def rules(self) -> Rules | None:
        """The rules of the provider that got this request. None if they cannot block, as after a 2xx."""
        if not self.sent or self.history is None or (self.answer and self.answer.accepted):
            return None
        return rules_of(self.provider, self.history.dialect.name, self.model)

    def refusal_text(self, kind: RefusalKind) -> str | None:
        """The provider's words, if it refused this request for this kind of reason."""
        return self.answer.error if self.answer and self.answer.outcome == kind else None


class ExchangeReader:
    """Finds an event's history and its dialect. One that is kept for a conversation looks at each message once."""

    def __init__(self) -> None:
        self._known_clues: dict[bytes, Clues] = {}  # by a message's digest
        self._distinct_clues: dict[Clues, Clues] = {}
        self._latest: tuple[list[bytes], dict[Clues, int]] = [], {}  # a history, and where it first shows each clue

    @property
    def memory(self) -> int:
        return _CLUES_BYTES * len(self._known_clues)

    def read(self, event: ModelCall | HistorySnapshot) -> Exchange:
        stated = DIALECTS[event.dialect] if event.dialect else None
        if isinstance(event, ModelCall):
            return self._read_call(event, stated)
        messages = MessageList.of(event.messages)
        dialect = stated or self._detect(messages, None)
        history = History(dialect, requests.SHARED_KEY, messages, sent=False, has_gaps=bool(event.partial))
        return Exchange(history, sent=False, dialect=dialect, body=event.messages)

    def _read_call(self, event: ModelCall, stated: Dialect | None) -> Exchange:
        body = decoded_lazily(event.request)
        request = {requests.SHARED_KEY: body} if isinstance(body, _LISTS) else mapping(body)
        address = read_url(event.url)
        model = event.model or identifier(request.get("model")) or identifier(request.get("modelId")) or address.model
        exchange = Exchange(None, sent=True, dialect=stated or address.dialect, model=model, body=body)
        exchange.chat = exchange.dialect is not None or requests.is_chat(request, event.url, model)
        if exchange.chat and (history := self._find(request, stated, address.dialect, model, bool(event.partial))):
            history.continues |= requests.continues_on_server(request)
            exchange.history, exchange.dialect = history, history.dialect
        exchange.provider = infer_provider(event.provider, address.host, event.gateway, model, exchange.dialect_name)
        exchange.auto_truncation = requests.auto_truncation(request)
        exchange.answer = read_answer(event)
        exchange.only_counts = "count_tokens" in (event.url or "")
        return exchange

    def _find(
        self, request: Json, stated: Dialect | None, by_url: Dialect | None, model: str | None, has_gaps: bool
    ) -> History | None:
        history = partial(History, sent=True, has_gaps=has_gaps)
        key = requests.history_key(request)
        if key is None:
            if not (requests.continues_on_server(request) or requests.uses_stored_prompt(request)):
                return None
            return history(stated or by_url or requests.ON_SERVER, requests.SHARED_KEY, _NO_MESSAGES, continues=True)
        if key != requests.SHARED_KEY:
            dialect = stated or self._dialect_with_key(request, key, by_url)
            return self._under_own_key(request[key], key, dialect, history)
        if (messages := self._messages_in(decoded_lazily(request[key]))) is None:
            return None
        declared = stated or (None if messages and is_envelope(messages[-1]) else by_url or declared_dialect(request))
        return history(declared or self._detect(messages, model), key, messages)

    def _dialect_with_key(self, request: Json, key: str, by_url: Dialect | None) -> Dialect:
        """Few dialects share a key other than `messages`, and they differ from their first items on."""
        given = request[key]
        first = given if isinstance(given, MessageList) else MessageList.of(sequence(given)[:_ITEMS_SAMPLED] or [given])
        by_shape = (self._clues(first, n).by_shape for n in range(min(len(first), _ITEMS_SAMPLED)))
        candidates = chain([by_url, declared_dialect(request)], by_shape)
        return next((each for each in candidates if each and each.history_key == key), requests.HISTORY_KEYS[key])

    def _detect(self, messages: MessageList, model: str | None) -> Dialect:
        # A repeated clue decides nothing, and a long history has only a few distinct ones.
        before, first_places = self._latest
        kept = shared_start(messages.digests, before)
        first_places = {clues: place for clues, place in first_places.items() if place < kept}
        while kept < len(messages) and not any(clues.by_shape for clues in first_places):
            first_places.setdefault(self._clues(messages, kept), kept)
            kept += 1
        self._latest = messages.digests[:kept], first_places
        return history_dialect(first_places, model)

    def _clues(self, messages: MessageList, index: int) -> Clues:
        if (clues := self._known_clues.get(digest := messages.digests[index])) is None:
            clues = clues_in(messages[index])
            self._known_clues[digest] = self._distinct_clues.setdefault(clues, clues)
        return clues

    def _messages_in(self, given: Any) -> MessageList | None:
        """None if they are no list, or were redacted."""
        messages = MessageList.of(given) if isinstance(given, _LISTS) else None
        return None if messages and self._clues(messages, 0).is_redacted else messages

    def _under_own_key(self, given: Any, key: str, dialect: Dialect, history: partial[History]) -> History | None:
        """Such a field may also hold a bare prompt, or one message."""
        if isinstance(given, str) and not requests.is_redacted(given):
            prompt = history(dialect, key, _NO_MESSAGES)
            prompt.turns = [Turn((key,), "user", [Block((key,), "text", "text", given)])]
            return prompt
        if isinstance(given, dict) and (dialect.takes_bare_message or requests.HISTORY_KEYS[key].takes_bare_message):
            given = [given]
        return None if (messages := self._messages_in(given)) is None else history(dialect, key, messages)


def read_turn(message: Any, path: Path, dialect: Dialect, *, sent: bool) -> Turn | None:
    if isinstance(message, dict) and message.get("role") in _NOTES:
        return None
    turn = dialect.read_message(message, path)
    if turn and not sent:
        adopt_foreign_tools(turn)
    if (
        turn
        and isinstance(message, dict)
        and not (len(message) == 2 and message.get("role") in _SPEAKERS and turn.parts)
    ):
        turn.parts += unread_tools(message, turn)
    return turn


def has_unknown_tool(turn: Turn) -> bool:
    return any(isinstance(part, Block) and part.kind == "unknown_tool" for part in turn.parts)


def read_flaws(message: Any, path: Path, dialect: Dialect) -> tuple[Flaw, ...]:
    own = dialect.flaws_in(message, path) if isinstance(message, dict) else ()
    return (*own, *ill_formed_texts(message, path))


def ill_formed_texts(value: Any, path: Path) -> Iterator[Flaw]:
    try:
        orjson.dumps(value, option=orjson.OPT_PASSTHROUGH_SUBCLASS)  # a quick way to rule them out
    except TypeError:
        if isinstance(value, str) and well_formed(value) is not None:
            yield Flaw("ill_formed_text", path)
        for step, each in value.items() if isinstance(value, dict) else enumerate(sequence(value)):
            yield from ill_formed_texts(each, (*path, step))


def read_exchange(event: ModelCall | HistorySnapshot) -> Exchange:
    """Of an event by itself, with its `body` as plain JSON values."""
    exchange = ExchangeReader().read(event)
    exchange.body = fully_parsed(exchange.body)
    return exchange


def read_snapshot(messages: list[Any], dialect: DialectName | None = None) -> Exchange:
    return read_exchange(HistorySnapshot.model_construct(messages=messages, dialect=dialect))
