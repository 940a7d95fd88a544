"""Each convention's messages, in the `otel` dialect."""

import re
from typing import Any

from toolwitness.dialects.fields import Json, decoded, mapping, objects, role_of, word
from toolwitness.dialects.formats.vercel_ai import output_of
from toolwitness.dialects.results import result_text
from toolwitness.readers.otlp.attributes import LENGTH_LIMIT, REDACTED, Attributes, in_order

HIDDEN = "The instrumentation hid this content. Unset the OPENINFERENCE_HIDE_* variables in the agent's environment."
COUNT_LIMIT = (
    "Attributes or events were dropped from the span. Raise OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT, "
    "OTEL_ATTRIBUTE_COUNT_LIMIT and OTEL_SPAN_EVENT_COUNT_LIMIT (128 by default) in the agent's environment."
)
OMITTED = (
    "The instrumentation left calls, results or their ids out of the history. Upgrade it, or wrap "
    "the provider's SDK to record the request as it is sent."
)

# The older conventions have one event for each message.
EVENT_ROLES = {f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")}
CHOICE = "gen_ai.choice"
_BESIDE_PARTS = ("tool_calls", "function_call")
_OWN_ROLE = re.compile(r"(?i)(?:tool|function)[_-]?(?:(?P<call>call|use)|response|result|output)s?")
_PLACEHOLDERS = re.compile(r"(?:\[tool[ _-]result(?:: [\w.-]{1,128})?\]\s*)+")
_APPROVALS = ("tool_approval_request", "tool_approval_response")  # between the framework and a person


class MessageConverter:
    """Converts one message, and notes any sign that a part of it is missing."""

    def __init__(self, attributes: Attributes, *, lossy: bool, whole_texts: bool) -> None:
        """`lossy`: fields may have been dropped. `whole_texts`: it came as JSON text that parsed, so none was cut."""
        self._attributes = attributes
        self._lossy = lossy
        self._whole_texts = whole_texts
        self.has_gaps = False
        self.remedy: str | None = None  # the setting that would bring back the first thing missing
        self.used_other_attributes = False  # so the same message may read differently in another span

    def convert(self, given: Json) -> Json:
        given = given if "parts" in given else given | mapping(given.get("message"))
        if role := _usual_role(given):
            given = given | {"role": role}
        if "parts" in given:
            message = {key: value for key, value in given.items() if key not in _BESIDE_PARTS}
            parts = [part for _, part in objects(given["parts"]) if part.get("type") not in _APPROVALS]
            if all(part.get("type") != "tool_call" for part in parts):
                parts += self._listed_calls(given, [])
        else:
            message = {key: given[key] for key in ("role", "finish_reason") if key in given}
            parts = self._parts(given)
        for part in parts:
            if (kind := part.get("type")) == "tool_call":
                self._check_arguments(part)
            elif kind == "tool_call_response":
                self._check_result(part)
        only_approvals = not parts and bool(given.get("parts"))
        if message.get("role") == "tool" and not only_approvals and all(part.get("type") == "text" for part in parts):
            parts = [{"type": "tool_call_response", "id": given.get("tool_call_id"), "response": parts or None}]
        if any(map(_is_placeholder, parts)):
            self._gap(OMITTED)
            parts = [part for part in parts if not _is_placeholder(part)]
        message["parts"] = parts
        return message

    def _lacks(self, remedy: str) -> None:
        self.remedy = self.remedy or remedy

    def _gap(self, remedy: str) -> None:
        self.has_gaps = True
        self._lacks(remedy)

    def _listed_calls(self, message: Json, items: list[Json]) -> list[Json]:
        entries, gap = in_order(decoded(message.get("tool_calls")))
        entries = entries or [each for each in items if "tool_call" in each]
        if gap and self._lossy:  # OpenInference numbers the calls of OpenAI's agents across the whole history
            self._gap(COUNT_LIMIT)
        calls = [mapping(each.get("tool_call")) or each for each in entries]
        if legacy := mapping(message.get("function_call")):
            calls.append(legacy)
        elif name := message.get("function_call_name"):
            calls.append({"name": name, "arguments": message.get("function_call_arguments_json")})
        functions = [call | mapping(call.get("function")) for call in calls]
        return [call_part(call.get("id"), call.get("name"), call.get("arguments")) for call in functions]

    def _blocks(self, content: Any) -> list[Any]:
        blocks = decoded(content)
        if not _has_tool_blocks(blocks):
            blocks = content if isinstance(content, list) else [{"type": "text", "text": content}] if content else []
            if self._is_cut(content) and word(content).startswith("[{"):
                self._gap(LENGTH_LIMIT)  # it may have held calls or results
        return list(blocks)

    def _parts(self, message: Json) -> list[Json]:
        """From a message in the style of OpenAI's, as the indexed forms and the older events have it."""
        content, role = message.get("content"), role_of(message)
        items = in_order(message.get("contents"))[0]
        # OpenInference repeats each of the message's `tool_calls` among its contents.
        contents = [mapping(each.get("message_content")) or each for each in items if "tool_call" not in each]
        # Strands and the Vercel AI SDK put all of a round's results in one message, each block with its own id.
        has_blocks = role == "tool" and not message.get("tool_call_id") and _has_tool_blocks(decoded(content))
        if (role == "tool" and not has_blocks) or message.get("tool_call_id"):
            if role != "tool":
                # Anthropic's results share one message, and each has overwritten the attributes of the one before.
                self._gap(OMITTED)
            call_id = message.get("tool_call_id") or message.get("id")
            response = (contents or None) if content is None else content
            return [{"type": "tool_call_response", "id": call_id, "name": message.get("name"), "response": response}]
        blocks = self._blocks(content)
        parts = [_block_part(block) for _, block in objects([*blocks, *contents])]
        listed = self._listed_calls(message, items)
        ids = [call["id"] for call in listed]
        return [part for part in parts if not (part.get("type") == "tool_call" and part.get("id") in ids)] + listed

    def _check_arguments(self, call: Json) -> None:
        arguments: Any = call.get("arguments")
        if arguments == REDACTED:
            self._lacks(HIDDEN)
        elif arguments is None and self._lossy:
            call["arguments"] = REDACTED
        elif (
            not self._whole_texts and isinstance(decoded(arguments), str) and arguments.lstrip().startswith(("{", "["))
        ):
            self.used_other_attributes = True
            if self._attributes.may_be_cut(arguments):
                call["arguments"] = REDACTED
                self._lacks(LENGTH_LIMIT)
        if self._is_cut(call.get("id")):
            self.used_other_attributes = True
            if (self._attributes.remedy or self.remedy) == LENGTH_LIMIT:
                call["id"] = None  # what is left of two ids may be the same
                self._gap(LENGTH_LIMIT)

    def _check_result(self, result: Json) -> None:
        response = result.get("response")
        if response == REDACTED or self._is_cut(response):
            result["response"] = None
            self._lacks(HIDDEN if response == REDACTED else LENGTH_LIMIT)

    def _is_cut(self, value: Any) -> bool:
        return not self._whole_texts and isinstance(value, str) and len(value) == self._attributes.limit


def _usual_role(message: Json) -> str | None:
    """For a framework's own role for calls or results. One with no id is sent to the provider as plain text."""
    if not (found := _OWN_ROLE.fullmatch(word(message.get("role")))):
        return None
    return "assistant" if found["call"] else "tool" if message.get("tool_call_id") else "user"


def _is_placeholder(part: Json) -> bool:
    """Whether an exporter wrote only that a result stood here."""
    text = result_text(part.get("response")) if part.get("type") == "tool_call_response" else None
    return text is not None and _PLACEHOLDERS.fullmatch(text) is not None


def event_message(name: str, body: Any) -> Json:
    """The message in one of the older events."""
    fields = mapping(decoded(body)) or {"content": body}
    if name == CHOICE:
        message = decoded(fields.get("message"))
        fields = fields | {"message": message if isinstance(message, dict) else {"content": message}}
    return {"role": EVENT_ROLES.get(name, "assistant")} | fields


def call_part(call_id: Any, name: Any, arguments: Any) -> Json:
    return {"type": "tool_call", "id": call_id, "name": unquoted(name), "arguments": arguments}


def unquoted(name: Any) -> Any:
    """Some instrumentations write a tool's name as Python's repr or as JSON."""
    return name.strip("'\"") if isinstance(name, str) else name


def _has_tool_blocks(content: Any) -> bool:
    return isinstance(content, list) and any(_is_tool_block(block) for _, block in objects(content))


def _is_tool_block(block: Json) -> bool:
    return (
        "tool_use_id" in block
        or "toolCallId" in block
        or (block.get("type") == "tool_use" and "id" in block)
        or not {"toolUse", "toolResult"}.isdisjoint(block)
    )


def _block_part(block: Json) -> Json:
    """Anthropic's, Bedrock's and the Vercel AI SDK's blocks, which some instrumentations write into `content`."""
    if block.get("type") == "tool-call":
        return call_part(block.get("toolCallId"), block.get("toolName"), block.get("input", block.get("args")))
    if block.get("type") == "tool-result":
        return {"type": "tool_call_response", "id": block.get("toolCallId"), "response": output_of(block)[0]}
    if call := mapping(block.get("toolUse")) or (block.get("type") == "tool_use" and "id" in block and block):
        return call_part(call.get("id") or call.get("toolUseId"), call.get("name"), call.get("input"))
    if result := mapping(block.get("toolResult")) or (block.get("type") == "tool_result" and block):
        call_id = result.get("tool_use_id") or result.get("toolUseId")
        return {"type": "tool_call_response", "id": call_id, "response": result.get("content", "")}
    return {"type": "text", "content": block["text"]} if "text" in block else block
