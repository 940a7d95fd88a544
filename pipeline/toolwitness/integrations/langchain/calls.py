"""Tool calls and their answers, each recorded once however often LangChain shows it."""

from collections import OrderedDict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

from toolwitness.dialects.fields import decoded
from toolwitness.dialects.frameworks.interruptions import is_denial
from toolwitness.dialects.results import make_result
from toolwitness.integrations.langchain.places import RunLocation
from toolwitness.recorder import Recorder
from toolwitness.recorder.reporter import new_id

# Calls outlast their run, since a later one may resume, repair or repeat them. No content is kept.
REMEMBERED_CALLS = 10_000
# A placeholder result is a sentence or two. Longer results are skipped, to avoid reading them again at every step.
_LONGEST_PLACEHOLDER = 1000


@dataclass(slots=True)
class _OpenCall:
    round: str | None
    answered: bool = False


class Calls:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._known: OrderedDict[tuple[object, str], _OpenCall] = OrderedDict()

    def asked(
        self, place: RunLocation, reply: AIMessage, streamed: Mapping[str, str], round_: str, *, guarded: bool
    ) -> None:
        """Record the calls of a reply.

        `streamed` has their arguments as the model wrote them, before LangChain's parsing.
        """
        where = place.envelope
        where["round"] = round_
        for call in (*reply.tool_calls, *reply.invalid_tool_calls):
            if not (call_id := call.get("id")):
                continue  # a call without an id is judged from the recorded reply
            parsed, written = call.get("args"), streamed.get(call_id, "")
            self._remember(place, call_id, _OpenCall(round_))
            # A custom tool takes free text, which LangChain files under this name.
            if isinstance(parsed, dict) and parsed.keys() == {"__arg1"}:
                self._recorder.tool_call(call_id, call["name"] or "unknown", parsed["__arg1"], free_text=True, **where)
                continue
            self._recorder.tool_call(call_id, call.get("name") or "unknown", written or parsed, **where)
            if guarded:
                continue  # what LangChain made of broken arguments is neither run nor stored
            if isinstance(parsed, dict) and written.strip() not in ("", "null") and decoded(written) != parsed:
                self._recorder.history_repair(
                    "rewrite_arguments", call_id=call_id, before=written, after=parsed, adapter="langchain", **where
                )

    def started(self, place: RunLocation, call_id: str, tool: str, arguments: Any, *, by_model: bool) -> None:
        """Record a tool's start as a call, unless the model's reply has already reported it.

        Running an answered call again counts as a new use of its id, since only one result will be in the history.
        """
        known = self._known.get((place.thread_key, call_id))
        if not by_model or (known and known.answered):
            where = place.envelope
            where["round"] = round_ = new_id() if by_model else None
            self._remember(place, call_id, _OpenCall(round_))
            self._recorder.tool_call(call_id, tool, arguments, **where)

    def answered(self, place: RunLocation, call_id: str, content: Any, *, is_error: bool) -> None:
        self._recorder.tool_result(call_id, content, is_error=is_error, **self._close(place, call_id))

    def waiting(self, place: RunLocation, call_id: str) -> None:
        """Record that a call waits for a person, unless it has been answered."""
        known = self._known.get((place.thread_key, call_id))
        if not (known and known.answered):
            where = place.envelope
            where["round"] = known.round if known else None
            self._recorder.tool_result(call_id, approval="pending", **where)

    def stored(self, place: RunLocation, state: Any) -> None:
        """Mark the placeholders and rejections in a node's input as known. Another process may have added them."""
        for message in tool_messages(state):
            if (place.thread_key, message.tool_call_id) in self._known:
                continue
            if _is_placeholder(message) or _is_rejection(message):
                self._close(place, message.tool_call_id)

    def sent(self, place: RunLocation, messages: list[BaseMessage]) -> None:
        """Record as repairs the placeholder results that were added on the way to the model."""
        for message in messages:
            if isinstance(message, ToolMessage) and _is_placeholder(message):
                known = self._known.get((place.thread_key, message.tool_call_id))
                if not (known and known.answered):
                    self._repaired(place, message)

    def written(self, place: RunLocation, update: Any) -> None:
        """Record results that no tool gave: for an unknown tool, a rejected call or structured output."""
        for message in tool_messages(update):
            known = self._known.get((place.thread_key, message.tool_call_id))
            if known and known.answered:
                continue
            if _is_rejection(message):  # the call may have been made, and paused, in another process
                where = self._close(place, message.tool_call_id)
                self._recorder.tool_result(message.tool_call_id, message.content, approval="denied", **where)
            elif known is None:
                continue
            elif _is_placeholder(message):
                self._repaired(place, message)
            else:
                self.answered(place, message.tool_call_id, message.content, is_error=message.status == "error")

    def settled(self, place: RunLocation, call_id: str) -> str | None:
        """Notes that the call's answer needs no more reporting, and gives its round."""
        round_: str | None = self._close(place, call_id)["round"]
        return round_

    def _repaired(self, place: RunLocation, message: ToolMessage) -> None:
        after, call_id = {"content": message.content, "is_error": message.status == "error"}, message.tool_call_id
        where = self._close(place, call_id)
        self._recorder.history_repair("add_result", call_id=call_id, after=after, adapter="langchain", **where)

    def _close(self, place: RunLocation, call_id: str) -> dict[str, Any]:
        known = self._known.get((place.thread_key, call_id))
        round_ = known.round if known else None
        self._remember(place, call_id, _OpenCall(round_, answered=True))
        return {**place.envelope, "round": round_}

    def _remember(self, place: RunLocation, call_id: str, call: _OpenCall) -> None:
        self._known[place.thread_key, call_id] = call
        self._known.move_to_end((place.thread_key, call_id))
        if len(self._known) > REMEMBERED_CALLS:
            self._known.popitem(last=False)


def tool_messages(output: Any) -> Iterator[ToolMessage]:
    """Yield the tool messages in a tool's or a node's input or output: a message, a state, a `Command`, or a list."""
    if isinstance(output, ToolMessage):
        yield output
    elif isinstance(output, list | tuple):
        for each in output:
            yield from tool_messages(each)
    elif isinstance(output, Mapping):
        yield from tool_messages(output.get("messages"))
    elif hasattr(output, "goto"):
        yield from tool_messages(output.update)
    elif isinstance(messages := getattr(output, "messages", None), list):
        yield from tool_messages(messages)


def _is_rejection(message: ToolMessage) -> bool:
    return message.status == "error" and isinstance(message.content, str) and is_denial(message.content)


def _is_placeholder(message: ToolMessage) -> bool:
    if not isinstance(message.content, str) or len(message.content) > _LONGEST_PLACEHOLDER:
        return False
    return make_result((), message.tool_call_id, message.name, message.content, message.status == "error").added
