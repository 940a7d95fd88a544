"""The Vercel AI SDK's model messages, and its UI messages, in which one part holds a call and its result."""

from typing import Any

from toolwitness.dialects.base import Dialect, Match
from toolwitness.dialects.blocks import read_block, read_content
from toolwitness.dialects.fields import Json, identifier, mapping, objects, role_of, sequence, word
from toolwitness.dialects.results import make_result
from toolwitness.dialects.shape import Call, Part, Path, Reply, Result, Turn

_MODEL_PARTS = ("tool-call", "tool-result", "tool-approval-request", "tool-approval-response")
_ANSWERED = ("output-available", "output-error", "output-denied", "result")
_DENIED = "Tool execution denied."


class VercelAI(Dialect):
    name = "vercel-ai"
    is_framework = True
    tool_block_types = frozenset(_MODEL_PARTS)
    results_belong = "in a tool message right after {}"
    result_blocks_key = "content"
    id_keys = ("toolCallId",)

    def match_message(self, message: Json) -> Match:
        has_tools = any(word(part.get("type")) in _MODEL_PARTS for _, part in objects(message.get("content")))
        return Match.WRAPS if has_tools or _is_ui_message(message) else Match.NO

    def is_envelope(self, message: Json) -> bool:
        return _is_ui_message(message)

    def match_reply(self, body: Json) -> Match:
        return Match.YES if self.match_message(body) else Match.NO

    def read_message(self, message: Any, path: Path) -> Turn | None:
        if not isinstance(message, dict):
            return None
        if "parts" in message or message.get("toolInvocations"):
            return Turn(path, role_of(message), _ui_parts(message, path))
        content = message.get("content")
        parts = read_content(content, (*path, "content"), self, read_tool)
        awaited = [
            each.get("toolCallId") for _, each in objects(content) if each.get("type") == "tool-approval-request"
        ]
        for part in parts:
            if isinstance(part, Call):
                part.asynchronous = part.id in awaited  # the SDK answers it once a person has decided
            elif isinstance(part, Result):
                part.server = role_of(message) == "assistant"
        return Turn(path, role_of(message), parts)

    def read_reply(self, body: Json) -> Reply:
        turn = self.read_message(body | {"role": "assistant"}, ("response",))
        return Reply([turn] if turn else [], stop=identifier(body.get("finishReason")))

    def write_result(self, call: Call, text: str, *, is_error: bool, item: Json, message: Json) -> Json | None:
        result = {"type": "tool-result", "toolCallId": call.id, "toolName": call.tool}
        if "args" in item:  # version 4
            return result | {"result": text, "isError": is_error}
        return result | {"output": {"type": "error-text" if is_error else "text", "value": text}}

    def answer_in_place(self, item: Json, text: str, *, is_error: bool) -> Json | None:
        if invocation := mapping(item.get("toolInvocation")):
            return {"toolInvocation": invocation | {"state": "result", "result": text}}
        if "state" not in item:
            return None
        if "args" in item:
            return {"state": "result", "result": text}
        return (
            {"state": "output-error", "errorText": text} if is_error else {"state": "output-available", "output": text}
        )

    def write_results_message(self, results: list[Any]) -> Json:
        return {"role": "tool", "content": results}

    def id_field(self, part: Call | Result) -> str:
        return "toolCallId"

    def holds_parsed_arguments(self, path: Path, current: Any) -> bool:
        return True


DIALECT = VercelAI()


def read_tool(part: Json, path: Path) -> Call | Result | None:
    """A part of a model message."""
    kind, call_id, tool = part.get("type"), identifier(part.get("toolCallId")), identifier(part.get("toolName"))
    if kind == "tool-call" and call_id:
        arguments = part.get("input", part.get("args"))
        call = Call(path, call_id, tool, arguments, server=bool(part.get("providerExecuted")))
        # A custom tool takes plain text. Arguments that the SDK failed to parse are text too, but begin as JSON.
        call.free_text = isinstance(arguments, str) and not arguments.lstrip().startswith(("{", "["))
        return call
    if kind == "tool-result" and call_id:
        return make_result(path, call_id, tool, *output_of(part))
    return None


def output_of(result: Json) -> tuple[Any, bool]:
    """A result's content, and whether it is an error."""
    output: Any = result.get("output", result.get("result"))
    kind = word(mapping(output).get("type"))
    if kind == "execution-denied":
        return output.get("reason") or _DENIED, True
    if kind in ("text", "json", "error-text", "error-json", "content") and "value" in output:
        return output["value"], kind.startswith("error")
    return output, result.get("isError") is True


def _is_ui_message(message: Json) -> bool:
    parts = (part for _, part in objects(message.get("parts")))
    own = any("toolCallId" in part or part.get("type") in ("step-start", "tool-invocation") for part in parts)
    first = mapping(next(iter(sequence(message.get("parts"))), None))
    is_text = first.get("type") == "text" and "text" in first and "id" in message
    return own or is_text or bool(objects(message.get("toolInvocations")))


def _ui_parts(message: Json, path: Path) -> list[Part]:
    key = "parts" if "parts" in message else "toolInvocations"
    parts = [] if key == "parts" else read_content(message.get("content"), (*path, "content"), DIALECT)
    step, steps_by_id = 0, dict[str, list[int]]()
    for n, part in objects(message[key]):
        at, fields = (*path, key, n), mapping(part.get("toolInvocation")) or part
        step += part.get("type") == "step-start"
        if not ((call_id := identifier(fields.get("toolCallId"))) and "state" in fields):
            parts.append(read_block(part, at, DIALECT))
            continue
        # One message spans several of the model's steps, and a later step may use an id again.
        steps = steps_by_id.setdefault(call_id, [])
        steps += [step] * (step not in steps[-1:])
        parts += _ui_tool(fields, at, call_id if len(steps) == 1 else f"{call_id}#{len(steps)}")
    return parts


def _ui_tool(fields: Json, path: Path, call_id: str) -> list[Part]:
    state, server = word(fields["state"]), fields.get("providerExecuted") is True
    tool = identifier(fields.get("toolName")) or identifier(word(fields.get("type")).removeprefix("tool-"))
    arguments = fields.get("input", fields.get("args"))
    call = Call(path, call_id, tool, arguments, server=server, asynchronous=state.startswith("approval"))
    call.free_text = isinstance(arguments, str) and state == "output-available"  # the tool's schema took it
    if state not in _ANSWERED:
        return [call]
    failed = state in ("output-error", "output-denied")
    content = fields.get("errorText") or _DENIED if failed else fields.get("output", fields.get("result"))
    result = make_result(path, call_id, tool, content, failed)
    result.server = server
    return [call, result]
