"""Each convention's messages, in the `otel` dialect."""

from typing import Any

from toolwitness.dialects.fields import Json, decoded, identifier, mapping, objects, role_of, sequence, word
from toolwitness.dialects.results import is_placeholder
from toolwitness.readers.otlp.attributes import LENGTH_LIMIT, REDACTED, Attributes, in_order

HIDDEN = "The instrumentation hid this content. Unset the OPENINFERENCE_HIDE_* variables in the agent's environment."
COUNT_LIMIT = (
    "Attributes or events were dropped from the span. Raise OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT, "
    "OTEL_ATTRIBUTE_COUNT_LIMIT and OTEL_SPAN_EVENT_COUNT_LIMIT (128 by default) in the agent's environment."
)
_OMITTED = (
    "The instrumentation left calls, results or their ids out of the history. Upgrade it, or wrap "
    "the provider's SDK to record the request as it is sent."
)

# The older conventions have one event for each message.
EVENT_ROLES = {f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")}
CHOICE = "gen_ai.choice"


class Messages:
    """One list of messages, and whether any part of it is known to be missing."""

    def __init__(self, given: Any, attributes: Attributes, *, lossy: bool = False, whole_texts: bool = False) -> None:
        """`lossy`: fields may have been dropped. `whole_texts`: it came as JSON text that parsed, so none was cut."""
        self._attributes = attributes
        self._lossy = lossy
        self._whole_texts = whole_texts
        self.has_gaps = False
        self.list = [self._message(message) for message in self._ordered(given)]

    def look_for_omissions(self) -> None:
        """A history that shows results of a kind, or in a place, that only the instrumentation can have caused."""
        any_calls, previous = False, None
        for message in self.list:
            for part in message["parts"]:
                kind = part.get("type")
                any_calls = any_calls or kind == "tool_call"
                if kind == "tool_call_response" and not is_placeholder(word(part.get("response"))):
                    after_nothing = previous is not None and not previous["parts"] and role_of(previous) == "assistant"
                    if after_nothing or not (any_calls or part.get("id")):
                        self._hole(_OMITTED)
            previous = message

    def drop_item_ids(self, *, reply: bool) -> None:
        """OpenLLMetry gives a call of the Responses API its item's id, which no result has. They pair by position."""
        parts = [part for message in self.list for part in message["parts"]]
        calls = [part for part in parts if part.get("type") == "tool_call"]
        answered = [word(part.get("id")) for part in parts if part.get("type") == "tool_call_response"]
        misnamed = [call for call in calls if word(call.get("id")).startswith("fc_")]
        if not misnamed or any(each.startswith("fc_") for each in answered):
            return
        for call in misnamed:
            call["id"] = None
        turns: list[Json] = []
        for message in self.list:
            if turns and role_of(turns[-1]) == role_of(message) == "assistant":
                turns[-1]["parts"] += message["parts"]
            else:
                turns.append(message)
        self.list = turns
        if not reply and len(calls) != len(answered):
            self._hole(_OMITTED)  # there is no telling which one is unanswered

    def restore_invalid_calls(self, serialised: Any, *, reply: bool) -> None:
        """LangChain's instrumentations leave invalid calls out, but OpenInference keeps the raw messages too."""
        if not isinstance(serialised, str) or '"invalid_tool_call"' not in serialised:
            return
        calls = {identifier(call.get("id")): call for call in _invalid_calls(decoded(serialised))}
        asking = None
        for message in self.list:
            asking = message if reply or role_of(message) == "assistant" else asking
            answered = [part.get("id") for part in message["parts"] if part.get("type") == "tool_call_response"]
            for call_id in list(calls) if reply else map(identifier, answered):
                if asking and call_id in calls and all(part.get("id") != call_id for part in asking["parts"]):
                    call = calls.pop(call_id)
                    asking["parts"].append(_call_part(call_id, call.get("name"), call.get("args")))

    def _ordered(self, node: Any) -> list[Json]:
        found, gap = in_order(node)
        if gap:
            self._hole(COUNT_LIMIT)
        return found

    def _hole(self, remedy: str) -> None:
        self.has_gaps = True
        self._attributes.lacks(remedy)

    def _message(self, given: Json) -> Json:
        if "parts" in given:
            message, parts = given, [part for part in sequence(given["parts"]) if isinstance(part, dict)]
        else:
            given = given | mapping(given.get("message"))
            message = {key: given[key] for key in ("role", "finish_reason") if key in given}
            parts = self._parts(given)
        for part in parts:
            if (kind := part.get("type")) == "tool_call":
                self._check_arguments(part)
            elif kind == "tool_call_response":
                self._check_result(part)
        if message.get("role") == "tool" and all(part.get("type") == "text" for part in parts):
            parts = [{"type": "tool_call_response", "id": message.get("tool_call_id"), "response": parts or None}]
        message["parts"] = parts
        return message

    def _parts(self, message: Json) -> list[Json]:
        """From a message in the style of OpenAI's, as the indexed forms and the older events have it."""
        content, role = message.get("content"), role_of(message)
        contents = [mapping(each.get("message_content")) or each for each in in_order(message.get("contents"))[0]]
        if role == "tool" or message.get("tool_call_id"):
            if role != "tool":
                # Anthropic's results share one message, and each has overwritten the attributes of the one before.
                self._hole(_OMITTED)
            call_id = message.get("tool_call_id") or message.get("id")
            response = (contents or None) if content is None else content
            return [{"type": "tool_call_response", "id": call_id, "name": message.get("name"), "response": response}]
        blocks = decoded(content)
        if not (isinstance(blocks, list) and any(_is_tool_block(block) for _, block in objects(blocks))):
            blocks = content if isinstance(content, list) else [{"type": "text", "text": content}] if content else []
            if self._is_cut(content) and word(content).startswith("[{"):
                self._hole(LENGTH_LIMIT)  # it may have held calls or results
        parts = [_block_part(block) for _, block in objects([*blocks, *contents])]
        calls = [mapping(each.get("tool_call")) or each for each in self._ordered(decoded(message.get("tool_calls")))]
        if legacy := mapping(message.get("function_call")):
            calls.append(legacy)
        elif name := message.get("function_call_name"):
            calls.append({"name": name, "arguments": message.get("function_call_arguments_json")})
        functions = [call | mapping(call.get("function")) for call in calls]
        listed = [_call_part(call.get("id"), call.get("name"), call.get("arguments")) for call in functions]
        ids = [call["id"] for call in listed]
        return [part for part in parts if not (part.get("type") == "tool_call" and part.get("id") in ids)] + listed

    def _check_arguments(self, call: Json) -> None:
        arguments: Any = call.get("arguments")
        if arguments == REDACTED:
            self._attributes.lacks(HIDDEN)
        elif arguments is None and self._lossy:
            call["arguments"] = REDACTED
        elif not self._whole_texts and isinstance(decoded(arguments), str) and self._attributes.may_be_cut(arguments):
            call["arguments"] = REDACTED
            self._attributes.lacks(LENGTH_LIMIT)
        if self._is_cut(call.get("id")) and self._attributes.remedy == LENGTH_LIMIT:
            call["id"] = None  # what is left of two ids may be the same
            self._hole(LENGTH_LIMIT)

    def _check_result(self, result: Json) -> None:
        response = result.get("response")
        if response == REDACTED or self._is_cut(response):
            result["response"] = None
            self._attributes.lacks(HIDDEN if response == REDACTED else LENGTH_LIMIT)

    def _is_cut(self, value: Any) -> bool:
        return not self._whole_texts and isinstance(value, str) and len(value) == self._attributes.limit


def event_message(name: str, body: Any) -> Json:
    """The message in one of the older events."""
    fields = mapping(decoded(body)) or {"content": body}
    if name == CHOICE:
        message = decoded(fields.get("message"))
        fields = fields | {"message": message if isinstance(message, dict) else {"content": message}}
    return {"role": EVENT_ROLES.get(name, "assistant")} | fields


def _call_part(call_id: Any, name: Any, arguments: Any) -> Json:
    return {"type": "tool_call", "id": call_id, "name": name, "arguments": arguments}


def _is_tool_block(block: Json) -> bool:
    return (
        "tool_use_id" in block
        or (block.get("type") == "tool_use" and "id" in block)
        or not {"toolUse", "toolResult"}.isdisjoint(block)
    )


def _block_part(block: Json) -> Json:
    """Anthropic's and Bedrock's blocks, which some instrumentations write into `content` as JSON."""
    if call := mapping(block.get("toolUse")) or (block.get("type") == "tool_use" and "id" in block and block):
        return _call_part(call.get("id") or call.get("toolUseId"), call.get("name"), call.get("input"))
    if result := mapping(block.get("toolResult")) or (block.get("type") == "tool_result" and block):
        call_id = result.get("tool_use_id") or result.get("toolUseId")
        return {"type": "tool_call_response", "id": call_id, "response": result.get("content", "")}
    return {"type": "text", "content": block["text"]} if "text" in block else block


def _invalid_calls(value: Any) -> list[Json]:
    if isinstance(value, dict) and value.get("type") == "invalid_tool_call":
        return [value]
    children = value.values() if isinstance(value, dict) else sequence(value)
    return [call for child in children for call in _invalid_calls(child)]
