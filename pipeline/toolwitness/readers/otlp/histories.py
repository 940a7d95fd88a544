"""A span's list of messages as a whole. A message that an earlier span had is not converted again."""

from collections.abc import Sequence
from hashlib import sha256
from typing import Any, NamedTuple

import orjson

from toolwitness.dialects.fields import Json, decoded, identifier, role_of, sequence, word
from toolwitness.dialects.results import is_placeholder
from toolwitness.history.reading.memo import Memo
from toolwitness.history.reading.raw_messages import MessageList
from toolwitness.readers.otlp.attributes import Attributes, in_order
from toolwitness.readers.otlp.messages import COUNT_LIMIT, OMITTED, MessageConverter, call_part


class _Outline(NamedTuple):
    """What the steps that look across messages need of each."""

    is_empty_reply: bool
    has_call: bool
    has_item_id: bool  # a call has the id of its Responses item
    has_result: bool  # a real one, not a placeholder
    starts_with_nameless_result: bool


class _Converted(NamedTuple):
    digest: bytes  # of the message in the `otel` dialect
    outline: _Outline
    has_gaps: bool
    remedy: str | None


_CONVERTED = Memo[_Converted]()


class SpanMessages:
    """One list of messages in the `otel` dialect, and whether any part of it is known to be missing."""

    def __init__(self, given: Any, attributes: Attributes, *, lossy: bool = False, whole_texts: bool = False) -> None:
        self._attributes, self._lossy, self._whole_texts = attributes, lossy, whole_texts
        self.has_gaps = False
        self.messages: Sequence[Json] = []
        self._outlines: list[_Outline] = []
        if not (isinstance(given, MessageList) and self._reuse(given)):
            found, gap = in_order(list(given) if isinstance(given, MessageList) else given)
            if gap:
                self.note_gap(COUNT_LIMIT)
            self._set([self._convert(message)[0] for message in found])

    @property
    def has_calls(self) -> bool:
        return any(outline.has_call for outline in self._outlines)

    @property
    def opens_with_result(self) -> bool:
        # Some instrumentations put the system prompt before it.
        return any(outline.has_result for outline in self._outlines[:2])

    def note_gap(self, remedy: str) -> None:
        self.has_gaps = True
        self._attributes.lacks(remedy)

    def look_for_omissions(self) -> None:
        """Note results of a kind, or in a place, that only the instrumentation can have caused."""
        any_calls = after_nothing = False
        for outline in self._outlines:
            if (outline.has_result and after_nothing) or (outline.starts_with_nameless_result and not any_calls):
                self.note_gap(OMITTED)
            any_calls, after_nothing = any_calls or outline.has_call, outline.is_empty_reply

    def drop_item_ids(self, *, reply: bool) -> None:
        """OpenLLMetry gives a call of the Responses API its item's id, which no result has. They pair by position."""
        if not any(outline.has_item_id for outline in self._outlines):
            return
        parts = [part for message in self.messages for part in message["parts"]]
        calls = [part for part in parts if part.get("type") == "tool_call"]
        answered = [word(part.get("id")) for part in parts if part.get("type") == "tool_call_response"]
        misnamed = [call for call in calls if word(call.get("id")).startswith("fc_")]
        if any(each.startswith("fc_") for each in answered):
            return
        for call in misnamed:
            call["id"] = None
        turns: list[Json] = []
        for message in self.messages:
            if turns and role_of(turns[-1]) == role_of(message) == "assistant":
                turns[-1]["parts"] += message["parts"]
            else:
                turns.append(message)
        self._set(turns)
        if not reply and len(calls) != len(answered):
            self.note_gap(OMITTED)  # there is no telling which one is unanswered

    def restore_invalid_calls(self, serialised: Any, *, reply: bool) -> None:
        """LangChain's instrumentations leave invalid calls out, but OpenInference keeps the raw messages too."""
        if not isinstance(serialised, str) or '"invalid_tool_call"' not in serialised:
            return
        calls = {identifier(call.get("id")): call for call in _invalid_calls(decoded(serialised))}
        asking = None
        for message in self.messages:
            asking = message if reply or role_of(message) == "assistant" else asking
            answered = [part.get("id") for part in message["parts"] if part.get("type") == "tool_call_response"]
            for call_id in list(calls) if reply else map(identifier, answered):
                if asking and call_id in calls and all(part.get("id") != call_id for part in asking["parts"]):
                    call = calls.pop(call_id)
                    nameless = call_part(None, call.get("name"), call.get("args"))  # as some versions list it
                    asking["parts"] = [
                        *(part for part in asking["parts"] if part != nameless),
                        nameless | {"id": call_id},
                    ]
        self._set(list(self.messages))

    def _set(self, messages: list[Json]) -> None:
        self.messages, self._outlines = messages, list(map(_outline, messages))

    def _convert(self, given: Json) -> tuple[Json, MessageConverter]:
        converter = MessageConverter(self._attributes, lossy=self._lossy, whole_texts=self._whole_texts)
        message = converter.convert(given)
        self._note(converter)
        return message, converter

    def _note(self, found: MessageConverter | _Converted) -> None:
        self.has_gaps |= found.has_gaps
        if found.remedy:
            self._attributes.lacks(found.remedy)

    def _reuse(self, given: MessageList) -> bool:
        """Convert only the messages that are new. False if an item is no message, which shifts the others."""
        # Under a length limit, a text's length alone can show that it was cut, so the limit is part of the key.
        terms = repr((self._lossy, self._whole_texts or self._attributes.limit)).encode()
        keys, new, digests = [digest + terms for digest in given.digests], {}, []
        for n, known in enumerate(_CONVERTED.get_all(keys)):
            if known is None:
                if not isinstance(given[n], dict):
                    return False
                new[n], converter = self._convert(given[n])
                digest = sha256(orjson.dumps(new[n])).digest()
                known = _Converted(digest, _outline(new[n]), converter.has_gaps, converter.remedy)
                if not converter.used_other_attributes:
                    _CONVERTED.put(keys[n], known)
            elif known.remedy:
                self._note(known)
            digests.append(known.digest)
            self._outlines.append(known.outline)
        self.messages = MessageList(digests, lambda n: new[n] if n in new else self._convert(given[n])[0])
        return True


def _outline(message: Json) -> _Outline:
    has_call = has_item_id = has_result = nameless = False
    for part in message["parts"]:
        if (kind := part.get("type")) == "tool_call":
            has_call, has_item_id = True, has_item_id or word(part.get("id")).startswith("fc_")
        elif kind == "tool_call_response" and not is_placeholder(word(part.get("response"))):
            has_result, nameless = True, nameless or not (has_call or part.get("id"))
    is_empty_reply = not message["parts"] and role_of(message) == "assistant"
    return _Outline(is_empty_reply, has_call, has_item_id, has_result, nameless)


def _invalid_calls(value: Any) -> list[Json]:
    if isinstance(value, dict) and value.get("type") == "invalid_tool_call":
        return [value]
    children = value.values() if isinstance(value, dict) else sequence(value)
    return [call for child in children for call in _invalid_calls(child)]
