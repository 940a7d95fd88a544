"""Which conversation a call belongs to: the one that it names, or else the one whose reply its history carries on."""

import re
import threading
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import NamedTuple
from urllib.parse import unquote

from toolwitness.dialects.answers import read_answer
from toolwitness.dialects.fields import identifier, mapping, word
from toolwitness.dialects.shape import Block, Call, Turn
from toolwitness.events.bounds import shortened
from toolwitness.events.values import digest_of
from toolwitness.gateway.calls import WireCall
from toolwitness.history.reading.exchange import History
from toolwitness.history.rules.summaries import summarise_call
from toolwitness.recorder.events import ModelCallFields

OWN_HEADERS = "x-toolwitness-"
# Claude Code's, Codex's now and earlier, LiteLLM's, and OpenRouter's.
_SESSION_HEADERS = ("x-claude-code-session-id", "session-id", "session_id", "x-litellm-session-id", "x-session-id")
_THREAD_HEADERS = (f"{OWN_HEADERS}thread", "thread-id", "x-claude-code-agent-id")
_SESSION_FIELDS = ("conversation", "litellm_session_id", "session_id")
_EARLIER_FIELDS = ("previous_response_id", "previous_interaction_id")
_IN_USER_ID = re.compile(r'_session_([\w-]{36})\Z|"session_id": ?"([\w-]{36})"')  # Claude Code's, without its header
_IN_BAGGAGE = re.compile(r"(?:^|,) *(?:session\.id|gen_ai\.conversation\.id)=([^,;]+)")
_TRACEPARENT = re.compile(r"[0-9a-f]{2}-(?!0{32})([0-9a-f]{32})-([0-9a-f]{16})-")
_FIRST_ID = re.compile(r'"id": ?"([^"]{1,200})"')
_RETRY_SECONDS = 120
_MOST_SIGNS = 200_000
_MOST_ALIKE = 64  # replies with one sign
_REPLIES_SEARCHED = 8  # from the end of a history
_CONTEXT = 6  # messages before a reply
_UNIQUE_ID, _UNIQUE_TEXT = 12, 200  # characters


class _Sign(NamedTuple):
    """Something by which a reply is known again."""

    key: int
    is_unique: bool


@dataclass(slots=True)
class _Tip:
    """Where a conversation may go on."""

    conversation: str
    context: tuple[int, ...]  # the messages before it
    failed_call: str | None = None
    awaits_retry_until: float = 0
    is_continued: bool = False


class Conversations:
    """Threads may share one. It keeps hashes only."""

    def __init__(self) -> None:
        self._tips = OrderedDict[int, list[_Tip]]()  # by sign, the least recent first
        self._lock = threading.Lock()

    def find(self, call: WireCall) -> str | None:
        """As far as that is known. It changes nothing."""
        return _stated(call) or ((tip := self._tip_of(call)) and tip.conversation) or None

    def place(self, call: WireCall, conversation: str | None = None) -> ModelCallFields:
        """The fields that file a call which has ended. Calls must come in the order in which they ended."""
        headers, fields = call.headers, ModelCallFields()
        labels = {name: headers.get(OWN_HEADERS + name) for name in ("release", "environment", "user")}
        fields["labels"] = {name: _decoded(value) for name, value in labels.items() if value} or None
        fields["agent"] = _decoded(headers.get(f"{OWN_HEADERS}agent", "")) or None
        if thread := next(filter(None, map(headers.get, _THREAD_HEADERS)), None):
            fields["thread"] = None if thread == headers.get("session-id") else _decoded(thread)
        if trace := _TRACEPARENT.match(headers.get("traceparent", "")):
            fields["trace_id"], fields["span_id"] = trace.groups()
        if (stated := _stated(call)) is None:
            if tip := self._tip_of(call):
                tip.is_continued = True
                fields["retry_of"] = tip.failed_call if _is_retry(call) or call.time < tip.awaits_retry_until else None
            conversation = conversation or (tip.conversation if tip else f"wire-{digest_of(call.id)}")
            self._note(call, conversation)
        fields["conversation"] = stated or conversation
        return fields

    def _tip_of(self, call: WireCall) -> _Tip | None:
        for signs, context, is_opening in _carried_on(call):
            with self._lock:
                known = [(sign, tip) for sign in signs for tip in self._tips.get(sign.key, ())]
            if is_opening and not _is_retry(call):  # two that only open alike are not one
                known = [
                    (sign, tip) for sign, tip in known if call.time < tip.awaits_retry_until and not tip.is_continued
                ]
            ranked = [
                ((sign.is_unique, shared, not tip.is_continued, number if tip.is_continued else -number), tip)
                for number, (sign, tip) in enumerate(known)
                if (shared := len(set(context).intersection(tip.context))) or sign.is_unique
            ]
            if ranked:
                return max(ranked, key=lambda each: each[0])[1]
        return None

    def _note(self, call: WireCall, conversation: str) -> None:
        history = call.history
        answer, end = read_answer(call.as_event()), len(history.messages) if history else 0
        tip = _Tip(conversation, _context(call, end))
        if answer and answer.outcome == "completed":
            reply = mapping(response := call.fields.get("response")).get("id") or _first_id(word(response))
            signs = _signs(answer.turns) + [
                _Sign(hash(("response", name)), True) for name in [identifier(reply)] if name
            ]
        else:
            tip.failed_call, signs = call.id, [_failure_sign(tip.context)]
            if call.status not in range(400, 500) or call.status in (408, 429):
                tip.awaits_retry_until = call.time + _RETRY_SECONDS
        with self._lock:
            for sign in signs:
                key = _for_user(call, sign).key
                self._tips[key] = [*self._tips.pop(key, [])[-_MOST_ALIKE:], tip]
            while len(self._tips) > _MOST_SIGNS:
                self._tips.popitem(last=False)


def _stated(call: WireCall) -> str | None:
    headers = call.headers
    if name := next(filter(None, map(headers.get, (f"{OWN_HEADERS}conversation", *_SESSION_HEADERS))), None):
        return _decoded(name)
    given = (mapping(value).get("id", value) for value in map(call.request.get, _SESSION_FIELDS))
    if name := next(filter(None, map(identifier, given)), None):
        return shortened(name)
    user = word(mapping(call.request.get("metadata")).get("user_id"))
    # Spans name their conversation by a session, or else by their trace. A call that they report too must do the same.
    found = _IN_USER_ID.search(user) or _IN_BAGGAGE.search(headers.get("baggage", ""))
    found = found or _TRACEPARENT.match(headers.get("traceparent", ""))
    return _decoded(next(filter(None, found.groups()))) if found else None


def _decoded(header: str) -> str:
    """A header holds only ASCII safely, so any other name comes percent-encoded."""
    return shortened(unquote(header.strip().encode(errors="surrogateescape"), errors="replace"))


def _is_retry(call: WireCall) -> bool:
    return call.headers.get("x-stainless-retry-count", "0") != "0"


def _first_id(stream: str) -> str | None:
    return found[1] if (found := _FIRST_ID.search(stream)) else None


def _for_user(call: WireCall, sign: _Sign) -> _Sign:
    """Two users never share a conversation."""
    return sign._replace(key=hash((sign.key, call.headers.get(f"{OWN_HEADERS}user"))))


def _carried_on(call: WireCall) -> Iterator[tuple[list[_Sign], tuple[int, ...], bool]]:
    """What a request may carry on from, the latest first, with the messages before it, and if those have no reply."""
    earlier = [*map(call.request.get, _EARLIER_FIELDS), mapping(call.request.get("thread")).get("previous_message_id")]
    yield (
        [_for_user(call, _Sign(hash(("response", each)), True)) for each in map(identifier, earlier) if each],
        (),
        False,
    )
    if (history := call.history) is None:
        return
    replies = _replies(history)
    latest = next(replies, None)
    # A conversation that is stuck has had no reply since it failed.
    for end in range(len(history.messages), latest[0] if latest else len(history.messages) - 1, -1)[:_CONTEXT]:
        context = _context(call, end)
        yield [_for_user(call, _failure_sign(context))], context, not latest
    for start, turns in chain([latest], islice(replies, _REPLIES_SEARCHED)) if latest else ():
        yield [_for_user(call, sign) for sign in _signs(turns)], _context(call, start), False


def _replies(history: History) -> Iterator[tuple[int, list[Turn]]]:
    """Each run of the model's messages, with the index of its first, from the end."""
    turns: list[Turn] = []
    for index in reversed(range(-1, len(history.messages))):
        if index >= 0 and (turn := history.turn(index)) and turn.role == "assistant":
            turns.insert(0, turn)
        elif turns:
            yield index + 1, turns
            turns = []


def _context(call: WireCall, end: int) -> tuple[int, ...]:
    return tuple(map(call.hash_of_message, range(max(end - _CONTEXT, 0), end)))


def _failure_sign(context: tuple[int, ...]) -> _Sign:
    return _Sign(hash(("failed", context)), False)


def _signs(turns: Sequence[Turn]) -> list[_Sign]:
    parts = [part for turn in turns for part in turn.parts]
    calls = [part for part in parts if isinstance(part, Call)][:_CONTEXT]
    unique = [_Sign(hash(call.id), True) for call in calls if len(call.id or "") >= _UNIQUE_ID]
    text = "".join("".join(part.text.split()) for part in parts if isinstance(part, Block) and part.kind == "text")
    # A client may give ids to calls that came with none.
    alike = [_Sign(summarise_call(call).signature, False) for call in calls]
    return [*unique, *alike, *([_Sign(hash(text), len(text) >= _UNIQUE_TEXT)] if text else ())]
