"""The fields of a `tool.call` and its `tool.result`, from the span of a tool's run."""

from typing import Any

from toolwitness.dialects.fields import Json, decoded, identifier, mapping
from toolwitness.dialects.markers import find_marker
from toolwitness.readers.otlp.attributes import LENGTH_LIMIT, REDACTED, Attributes, is_cut_json
from toolwitness.readers.otlp.messages import COUNT_LIMIT, HIDDEN
from toolwitness.readers.otlp.observations import Observation

_ARGUMENTS = ("gen_ai.tool.call.arguments", "input.value", "traceloop.entity.input", "gcp.vertex.agent.tool_call_args")
_RESULTS = ("gen_ai.tool.call.result", "output.value", "traceloop.entity.output", "gcp.vertex.agent.tool_response")
_MERGED = "(merged"  # Google's ADK sums up a round's tool spans in one more


def is_tool_call(attributes: Attributes) -> bool:
    kind = attributes.name("openinference.span.kind", "gen_ai.operation.name", "traceloop.span.kind") or ""
    return kind.lower() in ("tool", "execute_tool") and not (attributes.name("gen_ai.tool.name") or "").startswith(
        _MERGED
    )


def tool_call(seen: Observation, span: str) -> list[Json]:
    """A run whose call id is nowhere to be found goes by the name of its span."""
    attributes = seen.attributes
    if seen.dropped:
        attributes.lacks(COUNT_LIMIT)
    given = attributes.first(*_RESULTS)
    content, message = _unwrapped(given)
    arguments, wrapper = _arguments(seen)
    error = seen.error
    if content is None:
        content = error
        if error is None:
            attributes.lacks(seen.capture_remedy)
    elif content == REDACTED or (content is given and _is_cut(given, attributes)):
        attributes.lacks(HIDDEN if content == REDACTED else LENGTH_LIMIT)
        content = None
    call_id = (
        attributes.name("gen_ai.tool.call.id", "tool.id", "tool_call.id")
        or identifier(message.get("tool_call_id"))
        or identifier(mapping(wrapper.get("kwargs")).get("tool_call_id"))
        or span
    )
    tool = attributes.name("gen_ai.tool.name", "tool.name", "traceloop.entity.name")
    tool = tool or seen.name.removeprefix("execute_tool ") or "unknown"
    failed = error is not None or message.get("status") == "error"
    return [
        {"type": "tool.call", "call_id": call_id, "tool": tool, "arguments": arguments},
        {"type": "tool.result", "call_id": call_id, "content": content, "is_error": failed},
    ]


def _arguments(seen: Observation) -> tuple[Any, Json]:
    """And OpenLLMetry's wrapper around them. They are what the tool got, so a fault in them is not the model's."""
    given = seen.attributes.first(*_ARGUMENTS)
    arguments, wrapper = decoded(given), {}
    if isinstance(arguments, dict) and "input_str" in arguments:
        wrapper, arguments = arguments, arguments.get("inputs") or decoded(arguments["input_str"])
    if isinstance(arguments, dict):
        return arguments, wrapper
    if given == REDACTED:
        seen.attributes.lacks(HIDDEN)
    elif isinstance(given, str) and is_cut_json(given):
        seen.attributes.lacks(LENGTH_LIMIT)
    elif given is None:
        seen.attributes.lacks(seen.capture_remedy)
    return REDACTED, wrapper


def _unwrapped(result: Any) -> tuple[Any, Json]:
    """The content, and the LangChain ToolMessage that it was in."""
    if isinstance(result, str) and '"tool_call_id"' not in result and '"kwargs"' not in result:
        return result, {}
    value = decoded(result)
    if isinstance(value, dict) and value.keys() == {"output", "kwargs"}:  # OpenLLMetry's wrapper
        result = value = value["output"]
    fields = mapping(value)
    message = mapping(fields.get("kwargs") or fields.get("data")) or fields
    return (message["content"], message) if message.keys() >= {"tool_call_id", "content"} else (result, {})


def _is_cut(result: Any, attributes: Attributes) -> bool:
    if not isinstance(result, str):
        return False
    # JSON that is whole ends in a bracket, which spares nearly every result a parse.
    broken = not result.endswith(("}", "]")) and is_cut_json(result) and attributes.may_be_cut(result)
    return (broken or len(result) == attributes.limit) and find_marker(result) is None
