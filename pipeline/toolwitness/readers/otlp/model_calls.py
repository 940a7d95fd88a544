"""The fields of a `model.call`, from the span or log record of one."""

import re
from collections.abc import Iterator
from typing import Any

from toolwitness.dialects.fields import Json, decoded, mapping, objects, sequence, token_sum, word
from toolwitness.dialects.formats.otel import read_tool
from toolwitness.dialects.shape import Call
from toolwitness.events.values import canonical
from toolwitness.history.reading.arguments import argument_fault
from toolwitness.history.reading.raw_messages import decoded_lazily
from toolwitness.masking.credentials import credential_names
from toolwitness.readers.otlp.attributes import LENGTH_LIMIT, REDACTED, Attributes
from toolwitness.readers.otlp.conventions import ANY, GEN_AI, OPENLLMETRY
from toolwitness.readers.otlp.histories import SpanMessages
from toolwitness.readers.otlp.messages import CHOICE, COUNT_LIMIT, EVENT_ROLES, HIDDEN, event_message
from toolwitness.readers.otlp.observations import Observation

_ON_SERVER = ("gen_ai.request.previous_response.id", "gen_ai.request.previous_response_id")
_CHUNK_EVENTS = ("llm.content.completion.chunk", "First Token Stream Event")
_OUTPUT_TOOLS = re.compile(r'"output_tools": ?\[\{')
_STATUS = re.compile(r"(?i)\b(?:error|status)[ _]code[:=] ?([45]\d\d)\b|^([45]\d\d)\b")
_STATUS_OF_ERROR = {
    "BadRequestError": 400,
    "AuthenticationError": 401,
    "PermissionDeniedError": 403,
    "NotFoundError": 404,
    "UnprocessableEntityError": 422,
    "RateLimitError": 429,
    "InternalServerError": 500,
}


def model_call(seen: Observation) -> Json:
    attributes = seen.attributes
    if seen.dropped:
        attributes.lacks(COUNT_LIMIT)
    is_partial = seen.dropped | seen.is_truncated
    asked = [event_message(name, body) for name, body in seen.events if name in EVENT_ROLES]
    history = next(_messages(seen, ANY.history, asked), None)
    request: Json = {}
    if history:
        history.restore_invalid_calls(attributes.first("input.value"), reply=False)
        history.look_for_omissions()
        request["messages"] = history.messages
        if _continues_on_server(seen, history):
            request["previous_response_id"] = attributes.name(*_ON_SERVER) or "unknown"
    else:
        attributes.lacks(HIDDEN if attributes.first("input.value") == REDACTED else seen.capture_remedy)
    fields = {
        "type": "model.call",
        "dialect": "otel",
        "provider": attributes.name(*ANY.provider),
        "model": attributes.name(*ANY.model),
        "request": request or None,
        "partial": is_partial or (history is not None and history.has_gaps) or None,
    }
    return fields | (_failure(seen, error) if (error := seen.error) else {"response": _response(seen)})


def _messages(seen: Observation, keys: tuple[str, ...], from_events: list[Json]) -> Iterator[SpanMessages]:
    """Each list of messages that the span has, the best first."""
    attributes = seen.attributes
    for key in keys:
        given, gap = attributes.indexed_messages(key) if key.endswith(".") else (attributes.first(key), False)
        value = decoded_lazily(given)
        if isinstance(value, dict):
            value = value.get("messages", [value])
        if isinstance(value, str):
            if value.startswith("["):
                attributes.lacks(LENGTH_LIMIT)
        elif value:
            if gap:
                attributes.lacks(COUNT_LIMIT)
            messages = SpanMessages(value, attributes, lossy=seen.dropped, whole_texts=isinstance(given, str))
            messages.has_gaps |= gap
            if _is_responses_api(seen):
                messages.drop_item_ids(reply=keys is ANY.reply)
            if messages.messages:
                yield messages
    if from_events:
        yield SpanMessages(from_events, attributes, lossy=True)


def _is_responses_api(seen: Observation) -> bool:
    attributes = seen.attributes
    return (
        seen.name == "openai.response"
        or word(attributes.first("gen_ai.response.id")).startswith("resp_")
        or ('"resp_' in word(attributes.first("output.value"))[:20])
    )


def _continues_on_server(seen: Observation, history: SpanMessages) -> bool:
    attributes = seen.attributes
    if attributes.name(*_ON_SERVER) or attributes.first("gen_ai.conversation.compacted") is True:
        return True
    # Nothing records Anthropic's `thread`. If such a request was no continuation, its refusal names the result.
    if attributes.name(*ANY.provider) == "anthropic" and history.opens_with_result and not history.has_calls:
        return True
    if parameters := attributes.first("llm.invocation_parameters"):
        given = decoded(parameters)
        if isinstance(given, dict):
            return any(given.get(key) for key in ("previous_response_id", "conversation", "cached_content"))
    # Not every instrumentation records `previous_response_id`. Such a request begins with results.
    if parameters or _is_responses_api(seen):
        return not history.has_calls
    return False


def _response(seen: Observation) -> Json:
    attributes = seen.attributes
    choices = [event_message(name, body) for name, body in seen.events if name == CHOICE]
    replies = _messages(seen, ANY.reply, choices or _vercel_reply(attributes) or _bare_calls(attributes))
    reply = next(replies, None)
    messages: list[Any] = []
    if reply:
        reply.restore_invalid_calls(attributes.first("output.value"), reply=True)
        messages = list(reply.messages)
        if _is_responses_api(seen):  # its messages are the items of one reply, not choices
            messages = [messages[-1] | {"parts": [part for message in messages for part in message["parts"]]}]
        stops = decoded(attributes.first(*ANY.stop))
        first = messages[0]
        first["parts"] = first["parts"] or _broken_calls(replies)
        first["role"] = first.get("role") or "assistant"
        first["finish_reason"] = first.get("finish_reason") or next(iter(sequence(stops)), stops)
    return {"messages": messages, "usage": _usage(attributes)}


def _broken_calls(replies: Iterator[SpanMessages]) -> list[Json]:
    """LiteLLM lists a reply's calls apart, with no ids. The next history has them whole, unless one ends the run."""
    parts = (part for each in replies if each.has_calls for message in each.messages for part in message["parts"])
    return [part for part in parts if isinstance(call := read_tool(part, ()), Call) and argument_fault(call)]


def _bare_calls(attributes: Attributes) -> list[Json]:
    """A reply that is recorded only as its list of calls."""
    output = word(attributes.first("output.value"))
    calls = objects(decoded(output)) if output.startswith("[{") and '"function"' in output[:200] else []
    return (
        [{"role": "assistant", "tool_calls": [call for _, call in calls]}]
        if calls and "function" in calls[0][1]
        else []
    )


def _vercel_reply(attributes: Attributes) -> list[Json]:
    """Up to version 6, the Vercel AI SDK records a reply's text and its calls apart."""
    text, calls = attributes.first("ai.response.text"), attributes.first("ai.response.toolCalls")
    if text is None and calls is None:
        return []
    content = [{"type": "text", "text": text}] * bool(text)
    content += [call | {"type": "tool-call"} for _, call in objects(decoded(calls))]
    return [{"role": "assistant", "content": content}]


def _usage(attributes: Attributes) -> Json:
    # Some spans have two conventions' names for the same cached tokens.
    counted = max(token_sum(attributes.values, *each.cached_tokens) or 0 for each in (GEN_AI, OPENLLMETRY))
    # Conventions differ on whether the input includes the cached tokens. One that is below them evidently does not.
    if type(uncached := attributes.first(*ANY.input_tokens)) is int:
        counted = uncached if uncached >= counted else uncached + counted
    usage = {"input_tokens": counted, "output_tokens": attributes.first(*ANY.output_tokens)}
    if cost := attributes.first("gen_ai.usage.cost", "gen_ai.cost.total_cost", "llm.cost.total"):
        usage["cost"] = cost
    if written := attributes.first(*ANY.cache_writes):
        usage["cache_write_tokens"] = written
    return usage if (cached := attributes.first(*ANY.cache_reads)) is None else usage | {"cached_tokens": cached}


def output_tools(attributes: Attributes) -> tuple[str, ...]:
    """The tools through which Pydantic AI asks for structured output."""
    given = word(attributes.first("model_request_parameters"))
    listed = mapping(decoded(given)).get("output_tools") if _OUTPUT_TOOLS.search(given) else None
    return tuple(word(tool.get("name")) for _, tool in objects(listed))


def preamble_length(attributes: Attributes) -> int:
    found = (attributes.values.get(key) for key in ANY.preamble)
    return sum(len(each) for each in found if isinstance(each, str | list))


def credentials_in_prompt(attributes: Attributes) -> tuple[str, ...]:
    prompt = attributes.values.get("gen_ai.system_instructions")
    return tuple(credential_names(canonical(prompt))) if prompt else ()


def _failure(seen: Observation, error: str) -> Json:
    attributes = seen.attributes
    status = attributes.first("http.response.status_code", "http.status_code")
    if type(status) is not int or not 400 <= status < 600:
        said = _STATUS.search(error)
        kind = error.partition(":")[0].rpartition(".")[2]
        status = int(said[1] or said[2]) if said else _STATUS_OF_ERROR.get(kind)
    chunks = sum(name in _CHUNK_EVENTS for name, _ in seen.events)
    began = attributes.first("gen_ai.response.time_to_first_chunk") is not None
    return {"status": status, "error": error, "chunks": chunks or int(began) or None}
