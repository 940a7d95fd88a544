"""The spans of agents and of their steps, which say whose a call is and how a run ended.

They repeat the content of the calls inside them, often several times over. So unless one failed, only its outline
is kept: its ids, name, times and naming attributes, and a note of what was read from the rest.
"""

import re
from typing import Any

import msgspec
from msgspec.structs import replace

from toolwitness.dialects.fields import Json, decoded, identifier, mapping, objects, word
from toolwitness.dialects.frameworks.interruptions import is_cancellation, is_pause
from toolwitness.events.bounds import shortened
from toolwitness.events.dimensions import Dimensions
from toolwitness.events.record import SpanRole
from toolwitness.events.values import excerpt
from toolwitness.readers.otlp.conventions import ANY
from toolwitness.readers.otlp.exports import Item
from toolwitness.readers.otlp.observations import Observation

_NOTE = "toolwitness.outline"
_KEPT_FIELDS = ("traceId", "spanId", "parentSpanId", "name", "kind", "startTimeUnixNano", "endTimeUnixNano")
_KEPT_ATTRIBUTES = frozenset((*ANY.kind, *ANY.conversation, *ANY.agent))
_MOST_CALLS = 200
_ERROR_CHARS = 4000  # enough for the ids that an error lists
_APPROVAL_REQUEST = re.compile(r'"type": ?"tool_approval_request"[^{}]*?"tool_call_id": ?"([^"]+)"')


class _Note(msgspec.Struct, omit_defaults=True):
    agent: str | None = None
    user: str | None = None
    pauses: bool = False
    answers_calls: bool = False
    pending: tuple[str, ...] = ()
    denied: tuple[str, ...] = ()


def outline(item: Item, seen: Observation, role: SpanRole) -> tuple[Item, SpanRole]:
    """What is kept of the span, and its role with how it ended. An outline's outline is itself."""
    note = _noted(seen) or _read(seen, role)
    error = seen.error
    failed = error is not None and not (is_pause(error) or is_cancellation(error))
    role = replace(
        role,
        agent=shortened(note.agent),
        dimensions=role.dimensions if failed else Dimensions(user=shortened(note.user)),
        error=excerpt(error, _ERROR_CHARS) if error and failed else None,
        pauses=note.pauses,
        answers_calls=note.answers_calls,
        pending=tuple(map(shortened, note.pending[:_MOST_CALLS])),
        denied=tuple(map(shortened, note.denied[:_MOST_CALLS])),
    )
    return (item if failed else _reduced(item, note)), role


def linking(item: Item, user: str | None) -> Item:
    """What a span that is not kept says of its trace."""
    return _reduced(item, _Note(user=user))


def noted_user(seen: Observation) -> str | None:
    return note.user if (note := _noted(seen)) else None


def _reduced(item: Item, note: _Note) -> Item:
    body = {key: item.body[key] for key in _KEPT_FIELDS if key in item.body}
    body["attributes"] = [
        *(pair for _, pair in objects(item.body.get("attributes")) if word(pair.get("key")) in _KEPT_ATTRIBUTES),
        {"key": _NOTE, "value": {"stringValue": msgspec.json.encode(note).decode()}},
    ]
    return item._replace(body=body)


def _noted(seen: Observation) -> _Note | None:
    try:
        return msgspec.json.decode(text, type=_Note) if (text := word(seen.attributes.first(_NOTE))) else None
    except msgspec.DecodeError:
        return None


def _read(seen: Observation, role: SpanRole) -> _Note:
    attributes = seen.attributes
    output, state = word(attributes.first("gen_ai.output.messages")), word(attributes.first("output.value"))
    stops = [mapping(content).get("finish_reason") for _, content in seen.events]
    return _Note(
        agent=role.agent,
        user=role.dimensions.user,
        pauses=is_pause(seen.exception) or "interrupt" in stops or '"finish_reason": "interrupt"' in output[-60:],
        # LangChain's model node leaves a `structured_response` in the state when a call was the output.
        answers_calls=seen.is_handoff or (seen.name == "model" and '"structured_response": {' in state),
        pending=(*_APPROVAL_REQUEST.findall(output), *_deferred(word(attributes.first("final_result")))),
        denied=(*_denied_in_events(seen), *(_rejected(state) if seen.name.startswith("HumanInTheLoop") else ())),
    )


def _deferred(result: str) -> list[str]:
    """Pydantic AI ends a run with the calls that need approval."""
    requests = mapping(decoded(result)) if '"approvals"' in result else {}
    return _ids([call for _, call in objects(requests.get("approvals"))], "tool_call_id")


def _denied_in_events(seen: Observation) -> list[str]:
    decisions = [mapping(content) for name, content in seen.events if name == "pydantic_ai.approval.decision"]
    return _ids([each for each in decisions if each.get("pydantic_ai.approval.approved") is False], ANY.call_id[0])


def _rejected(state: str) -> list[str]:
    """LangChain's middleware answers a call that a person rejects with an error of its own."""
    added: Any = mapping(decoded(state)).get("messages")
    messages = [mapping(message.get("data")) for _, message in objects(added)]
    return _ids([each for each in messages if each.get("status") == "error"], "tool_call_id")


def _ids(holders: list[Json], key: str) -> list[str]:
    return [name for holder in holders if (name := identifier(holder.get(key)))]
