"""The fields of a `tool.call` and its `tool.result`, from the span of a tool's run."""

from contextlib import suppress
from typing import Any

from toolwitness.dialects.fields import Json, decoded, identifier, mapping, objects, sequence, word
from toolwitness.dialects.frameworks.interruptions import awaits_approval, is_cancellation, is_denial, is_pause
from toolwitness.dialects.frameworks.markers import find_marker
from toolwitness.events.values import loads
from toolwitness.history.rules.summaries import count_words
from toolwitness.readers.otlp.attributes import LENGTH_LIMIT, REDACTED, Attributes, is_cut_json
from toolwitness.readers.otlp.conventions import ANY, GEN_AI
from toolwitness.readers.otlp.messages import CHOICE, COUNT_LIMIT, HIDDEN, unquoted
from toolwitness.readers.otlp.observations import Observation

_TEXT_BLOCKS = ('[{"type":"text"', '[{"type": "text"')
_EXPORTERS_MARKS = ("…[truncated]", "...[truncated]")
_NO_ID = "<not specified>"  # Google's ADK, when the tool did not return


def tool_call(seen: Observation, span: str) -> list[Json]:
    """A run whose call id is nowhere to be found goes by the name of its span."""
    attributes = seen.attributes
    if seen.dropped:
        attributes.lacks(COUNT_LIMIT)
    is_truncated = seen.is_truncated
    given = _given_result(seen)
    content, message = _unwrapped(given)
    arguments, wrapper = _arguments(seen)
    call_id = _call_id(attributes, message, wrapper) or span
    call = {"type": "tool.call", "call_id": call_id, "tool": _tool(seen), "arguments": arguments}
    result = {"type": "tool.result", "call_id": call_id}

    error, convention = seen.error, seen.convention
    is_silent = content is None and error is None
    asked = convention.pauses_without_result and is_silent and arguments != REDACTED and not seen.dropped
    if asked or is_pause(seen.exception) or awaits_approval(word(content)):
        return [call, result | {"approval": "pending"}]
    if is_cancellation(error or "") or (is_silent and convention.finished not in ("", *attributes.values)):
        return [call]
    if is_silent and arguments == REDACTED:  # with arguments, content is being recorded already
        attributes.lacks(seen.capture_remedy)
    content = error if content is None else _unless_damaged(content, given, seen, is_truncated=is_truncated)
    if is_denial(word(content)):
        return [call, result | {"content": content, "is_error": True, "approval": "denied"}]
    failed = error is not None or "error" in (message.get("status"), attributes.first(convention.finished))
    return [call, result | {"content": content, "is_error": failed}]


def _result_in_messages(seen: Observation) -> Any:
    """Strands writes a tool's result as it would a model's reply."""
    for _, message in objects(decoded(seen.attributes.first(*GEN_AI.reply))):
        for _, part in objects(message.get("parts")):
            return part.get("response")
    return decoded(_in_event(seen, CHOICE, "message"))


def _in_event(seen: Observation, name: str, key: str) -> Any:
    return next((mapping(content).get(key) for each, content in seen.events if each == name), None)


def _arguments(seen: Observation) -> tuple[Any, Json]:
    """And OpenLLMetry's wrapper around them. They are what the tool got, so a fault in them is not the model's."""
    given = seen.attributes.first(*ANY.arguments)
    given = _in_event(seen, "gen_ai.tool.message", "content") if given is None else given
    arguments, wrapper = decoded(given), {}
    if isinstance(arguments, dict) and "input_str" in arguments:
        wrapper, arguments = arguments, arguments.get("inputs") or decoded(arguments["input_str"])
    elif isinstance(named := mapping(arguments).get("kwargs"), dict):  # as a Python function was called
        positional = sequence(arguments.get("args"))
        arguments = (positional[0] if len(positional) == 1 and not named else None) if positional else named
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
    """The content, and the fields of the framework's message that it was in."""
    if isinstance(result, str) and result.startswith(_TEXT_BLOCKS) and isinstance(blocks := decoded(result), list):
        return blocks, {}
    if word(result).startswith('{"blocks":') and "raw_output" in (output := mapping(decoded(result))):
        # LlamaIndex's ToolOutput holds the result twice.
        return output["blocks"], {"status": "error"} if output.get("is_error") is True else {}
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


def _given_result(seen: Observation) -> Any:
    given = seen.attributes.first(*ANY.result)
    given = _result_in_messages(seen) if given is None else given
    if seen.convention.quotes_results and word(given).startswith('"'):
        with suppress(ValueError):  # as when it was cut
            return loads(given)
    return given


def _call_id(attributes: Attributes, message: Json, wrapper: Json) -> str | None:
    if (named := attributes.name(*ANY.call_id)) and named != _NO_ID:
        return named
    return identifier(message.get("tool_call_id")) or identifier(mapping(wrapper.get("kwargs")).get("tool_call_id"))


def _unless_damaged(content: Any, given: Any, seen: Observation, *, is_truncated: bool) -> Any:
    attributes, text = seen.attributes, word(content)
    if limit := _exporters_limit(text):
        attributes.lacks(f"The exporter cut this result at {limit:,} characters. Raise its limit.")
    elif is_truncated or content == REDACTED or (content is given and _is_cut(given, attributes)):
        attributes.lacks(HIDDEN if content == REDACTED else LENGTH_LIMIT)
    else:
        return content
    seen.result_words = max(count_words(text) - 1, 0)
    return None


def _exporters_limit(text: str) -> int | None:
    """Exporters mark a cut at a power of two. A mark anywhere else may be the tool's own."""
    kept = next((len(text) - len(mark) for mark in _EXPORTERS_MARKS if text.endswith(mark)), 0)
    return kept if kept >= 1024 and kept.bit_count() == 1 else None


def _tool(seen: Observation) -> str:
    return unquoted(seen.attributes.name(*ANY.tool)) or seen.name.removeprefix("execute_tool ") or "unknown"
