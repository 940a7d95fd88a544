"""A model call or a snapshot, read into the one shape. Everything that looks at an event's history starts here."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import orjson

from toolwitness.dialects import DIALECTS, Dialect, requests
from toolwitness.dialects.answers import read_answer
from toolwitness.dialects.blocks import unread_tools
from toolwitness.dialects.detection import Clues, clues_in, declared_dialect, history_dialect, read_url
from toolwitness.dialects.fields import Json, decoded, identifier, mapping, sequence
from toolwitness.dialects.formats.carried import adopt_foreign_tools
from toolwitness.dialects.providers.rules import Rules, infer_provider, rules_of
from toolwitness.dialects.shape import Answer, Block, Flaw, Path, RefusalKind, Turn
from toolwitness.events.models import DialectName, HistorySnapshot, ModelCall
from toolwitness.events.values import well_formed
from toolwitness.history.reading.raw_messages import MessageList, fully_parsed

_LISTS = (list, MessageList)
_ITEMS_SAMPLED = 3
_SPEAKERS = ("user", "assistant")
_NOTES = ("exit", "info", "note")  # the roles of what an agent keeps among its messages, and sends to no model


@dataclass
class History:
    dialect: Dialect
    key: str  # the field that holds it, with which all its paths start
    turns: Sequence[Turn]
    partial: bool = False  # some of it is on the provider's server, or is missing from the record
    has_gaps: bool = False  # messages may be missing anywhere, so neighbours in the record need not have been so
    messages: Sequence[Any] = ()  # as they were recorded
    has_unknown_tools: bool = False  # a part that could not be read may be any pair's other half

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
    """Reads every message of every history, payloads included. `IncrementalReader` reads only the new ones."""

    def read(self, event: ModelCall | HistorySnapshot) -> Exchange:
        stated = DIALECTS[event.dialect] if event.dialect else None
        if isinstance(event, ModelCall):
            return self._read_call(event, stated)
        messages = self._messages(event.messages)
        dialect = stated or self._detect(messages, None)
        history = self._history(messages, requests.SHARED_KEY, dialect, sent=False, has_gaps=bool(event.partial))
        return Exchange(history, sent=False, dialect=dialect, body=messages)

    def _read_call(self, event: ModelCall, stated: Dialect | None) -> Exchange:
        body = self._decoded(event.request)
        request = {requests.SHARED_KEY: body} if isinstance(body, _LISTS) else mapping(body)
        address = read_url(event.url)
        model = event.model or identifier(request.get("model")) or identifier(request.get("modelId")) or address.model
        exchange = Exchange(None, sent=True, dialect=stated or address.dialect, model=model, body=body)
        exchange.chat = exchange.dialect is not None or requests.is_chat(request, event.url, model)
        if exchange.chat and (history := self._find(request, stated, address.dialect, model, bool(event.partial))):
            history.partial = history.partial or requests.continues_on_server(request)
            exchange.history, exchange.dialect = history, history.dialect
        exchange.provider = infer_provider(event.provider, address.host, event.gateway, model, exchange.dialect_name)
        exchange.auto_truncation = requests.auto_truncation(request)
        exchange.answer = read_answer(event)
        exchange.only_counts = "count_tokens" in (event.url or "")
        return exchange

    def _find(
        self, request: Json, stated: Dialect | None, by_url: Dialect | None, model: str | None, has_gaps: bool
    ) -> History | None:
        key = requests.history_key(request)
        if key is None:
            if not (requests.continues_on_server(request) or requests.uses_stored_prompt(request)):
                return None
            return History(stated or by_url or requests.ON_SERVER, requests.SHARED_KEY, [], True, has_gaps)
        dialect, given = stated, request[key]
        if key == requests.SHARED_KEY:
            given = self._decoded(given)
        else:
            dialect = stated or self._dialect_with_key(request, key, by_url)
            if isinstance(given, str) and not requests.is_redacted(given):
                prompt = Turn((key,), "user", [Block((key,), "text", "text", given)])
                return History(dialect, key, [prompt], has_gaps, has_gaps)
            if isinstance(given, dict) and (
                dialect.takes_bare_message or requests.HISTORY_KEYS[key].takes_bare_message
            ):
                given = [given]
        if not isinstance(given, _LISTS):
            return None
        messages = self._messages(given)
        if messages and self._clues(messages, 0).is_redacted:
            return None
        if dialect is None and not (messages and self._clues(messages, len(messages) - 1).is_envelope):
            dialect = by_url or declared_dialect(request)
        return self._history(messages, key, dialect or self._detect(messages, model), sent=True, has_gaps=has_gaps)

    def _dialect_with_key(self, request: Json, key: str, by_url: Dialect | None) -> Dialect:
        """Few dialects share a key other than `messages`, and they differ from their first items on."""
        given = request[key]
        first = self._messages(given if isinstance(given, MessageList) else sequence(given)[:_ITEMS_SAMPLED] or [given])
        by_shape = (self._clues(first, n).by_shape for n in range(min(len(first), _ITEMS_SAMPLED)))
        candidates = chain([by_url, declared_dialect(request)], by_shape)
        return next((each for each in candidates if each and each.history_key == key), requests.HISTORY_KEYS[key])

    def _detect(self, messages: Sequence[Any], model: str | None) -> Dialect:
        return history_dialect((self._clues(messages, n) for n in range(len(messages))), model)

    # The steps that `IncrementalReader` takes differently.

    def _decoded(self, value: Any) -> Any:
        return fully_parsed(decoded(value))

    def _messages(self, given: Sequence[Any]) -> Sequence[Any]:
        return list(given)

    def _clues(self, messages: Sequence[Any], index: int) -> Clues:
        return clues_in(messages[index])

    def _history(self, messages: Sequence[Any], key: str, dialect: Dialect, *, sent: bool, has_gaps: bool) -> History:
        turns = [turn for n, each in enumerate(messages) if (turn := read_turn(each, (key, n), dialect, sent=sent))]
        on_server = any(isinstance(each, dict) and dialect.refers_to_server(each) for each in messages)
        return History(
            dialect, key, turns, has_gaps or on_server, has_gaps, messages, any(map(has_unknown_tool, turns))
        )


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
    return ExchangeReader().read(event)


def read_snapshot(messages: list[Any], dialect: DialectName | None = None) -> Exchange:
    return read_exchange(HistorySnapshot.model_construct(messages=messages, dialect=dialect))
