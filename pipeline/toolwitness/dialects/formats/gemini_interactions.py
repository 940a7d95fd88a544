"""Gemini's Interactions API. Its history is a flat list of steps or, in its first version, of turns."""

from collections.abc import Sequence
from itertools import islice
from typing import Any

from toolwitness.dialects.base import Dialect, Match
from toolwitness.dialects.blocks import read_block, read_content
from toolwitness.dialects.fields import Json, identifier, mapping, objects, role_of, token_sum, without_nulls, word
from toolwitness.dialects.results import make_result, server_result
from toolwitness.dialects.shape import Block, Call, Path, Reply, Result, Role, Turn
from toolwitness.dialects.streams import OpenBlock, Stream

_SPEAKERS: dict[str, Role] = {"user_input": "user", "model_output": "assistant", "system_input": "system"}
_OWN_STEPS = frozenset({*_SPEAKERS, "thought", "function_result"})
_STEP_FIELDS = ("content", "call_id", "signature", "summary")
_CONTENT = ("text", "image", "audio", "video", "document")  # which may stand in place of a user's step
_OPENING_ITEMS = 4


class GeminiInteractions(Dialect):
    name = "gemini-interactions"
    endpoint = r"/interactions$"
    history_key = "input"
    takes_bare_message = True
    server_state_keys = ("previous_interaction_id",)
    block_types = frozenset({"image", "document"})
    results_belong = "among the results right after {} and the other calls of its round"
    is_flat = True

    def match_message(self, message: Json) -> Match:
        blocks = [message, *(block for _, block in objects(message.get("content")))]
        return Match.WRAPS if any(map(self.is_message, blocks)) else Match.NO

    def is_message(self, item: Json) -> bool:
        kind = word(item.get("type"))
        is_call = kind == "function_call" and "call_id" not in item and isinstance(item.get("arguments"), dict)
        return (is_call and "id" in item) or (kind in _OWN_STEPS and not item.keys().isdisjoint(_STEP_FIELDS))

    def match_request(self, request: Json) -> Match:
        own = request.keys() & {"previous_interaction_id", "generation_config", "system_instruction", "agent_config"}
        return Match.YES if "input" in request and (own or _opens_as_interaction(request)) else Match.NO

    def match_reply(self, body: Json) -> Match:
        is_chunk = word(body.get("event_type")).startswith(("interaction.", "step.", "content."))
        return Match.YES if is_chunk or ("status" in body and body.keys() & {"steps", "outputs"}) else Match.NO

    def read_message(self, message: Any, path: Path) -> Turn | None:
        return _turn(message, path) if isinstance(message, dict) else None

    def read_reply(self, body: Json) -> Reply:
        key = "steps" if "steps" in body else "outputs"
        turns = [_turn(step, ("response", key, n), bare="assistant") for n, step in objects(body.get(key))]
        # An interaction that is fetched later begins with its input.
        start = max((n + 1 for n, turn in enumerate(turns) if turn.role != "assistant"), default=0)
        return Reply(turns[start:], token_sum(body.get("usage"), "total_input_tokens"))

    def read_stream(self, stream: Stream, *, failed: bool) -> Reply | None:
        steps: dict[str | None, OpenBlock] = {}
        final: Json | None = None
        for chunk in stream.chunks:
            kind, index = word(chunk.get("event_type")), identifier(chunk.get("index"))
            if kind.endswith(".start") and index is not None:
                steps[index] = OpenBlock(dict(mapping(chunk.get("step") or chunk.get("content"))))
            elif kind.endswith(".delta") and index in steps:
                delta = mapping(chunk.get("delta"))
                if delta.get("type") == steps[index].start.get("type") != "text":
                    steps[index].start |= delta
                else:
                    steps[index].pieces.append(word(delta.get("arguments")) or word(delta.get("text")))
            elif kind.endswith(".stop") and index in steps:
                steps[index].closed = True
            elif kind.startswith("interaction.complete"):
                final = mapping(chunk.get("interaction"))
        if not steps and final is None:
            return None
        whole = [_whole(step) for step in steps.values() if step.closed or final is not None]
        reply = self.read_reply({"steps": mapping(final).get("steps") or whole, "usage": mapping(final).get("usage")})
        reply.ended = final is not None
        return reply

    def continues(self, previous: Turn, turn: Turn) -> bool:
        return not any(isinstance(part, Block) and part.kind == "text" for part in turn.parts)

    def write_result(self, call: Call, text: str, *, is_error: bool, item: Json, message: Json) -> Json | None:
        fields = without_nulls(call_id=call.id, name=call.tool, result=text, is_error=is_error or None)
        result = {"type": "function_result", **fields}
        return {"role": "user", "content": [result]} if "role" in message else result

    def write_item(self, block: Json, role: str) -> Json:
        return {"type": "model_output" if role == "assistant" else "user_input", "content": [block]}

    def write_user_message(self, text: str, media: list[Json], *, neighbour: Json) -> Json:
        speaker = {"role": "user"} if "role" in neighbour else {"type": "user_input"}
        return speaker | {"content": [self.write_text(text), *media]}

    def id_field(self, part: Call | Result) -> str:
        return "id" if isinstance(part, Call) else "call_id"

    def holds_parsed_arguments(self, path: Path, current: Any) -> bool:
        return True


DIALECT = GeminiInteractions()


def _opens_as_interaction(request: Json) -> bool:
    """Plain turns look like those of OpenAI Responses, which has neither the role `model` nor bare content."""
    given = request["input"]
    if "gemini" not in word(request.get("model")) or isinstance(given, str) or not isinstance(given, Sequence):
        return False
    opening = map(mapping, islice(given, _OPENING_ITEMS))
    return any(item.get("role") == "model" or item.get("type") in _CONTENT for item in opening)


def _turn(step: Json, path: Path, bare: Role = "user") -> Turn:
    kind = word(step.get("type"))
    if part := _read_tool(step, path):
        return Turn(path, "tool" if isinstance(part, Result) and not part.server else "assistant", [part])
    if kind in _SPEAKERS or "role" in step:
        parts = read_content(step.get("content"), (*path, "content"), DIALECT, _read_tool)
        return Turn(path, _SPEAKERS.get(kind) or role_of(step), parts)
    return Turn(path, bare if kind in _CONTENT else "assistant", [read_block(step, path, DIALECT)])


def _read_tool(step: Json, path: Path) -> Call | Result | None:
    kind, name, failed = word(step.get("type")), identifier(step.get("name")), step.get("is_error") is True
    if kind.endswith("_call") and (kind == "function_call" or "id" in step):
        tool = name or kind.removesuffix("_call")
        return Call(path, identifier(step.get("id")), tool, step.get("arguments"), server=kind != "function_call")
    if kind == "function_result":
        return make_result(path, identifier(step.get("call_id")), name, step.get("result"), failed)
    if kind.endswith("_result") and "call_id" in step:
        return server_result(path, identifier(step["call_id"]), name, step.get("result", ""), failed)
    return None


def _whole(step: OpenBlock) -> Json:
    if not step.text:
        return step.start
    field = {"function_call": "arguments", "text": "text"}.get(word(step.start.get("type")), "content")
    return step.start | {field: step.text}
