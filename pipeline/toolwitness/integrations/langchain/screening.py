"""Finding a reply's broken calls, which LangChain would complete and run, and marking them so that none is run."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage
from langchain_core.runnables.config import ensure_config, merge_configs, var_child_runnable_config

from toolwitness.dialects.formats.langchain import DIALECT
from toolwitness.dialects.shape import Call
from toolwitness.events.values import as_text
from toolwitness.history.reading.arguments import argument_fault
from toolwitness.integrations.langchain.generations import StreamedArguments
from toolwitness.integrations.langchain.handler import GUARDED
from toolwitness.repair.calls import WRAPPER_KEY


class Listener(BaseCallbackHandler):
    """Keeps the streamed arguments of the latest attempt. It does not make a model stream."""

    run_inline = True

    def __init__(self) -> None:
        self.arguments = StreamedArguments()

    def on_chat_model_start(self, *args: Any, **kwargs: Any) -> None:
        self.arguments = StreamedArguments()

    def on_llm_new_token(self, token: Any, *, chunk: Any = None, **kwargs: Any) -> None:
        self.arguments.add(getattr(chunk, "message", None))


@contextmanager
def listening() -> Iterator[Listener]:
    listener = Listener()
    config = merge_configs(ensure_config(), {"callbacks": [listener], "metadata": {GUARDED: True}})
    token = var_child_runnable_config.set(config)
    try:
        yield listener
    finally:
        var_child_runnable_config.reset(token)


def broken_arguments(reply: AIMessage, streamed: Mapping[str, str]) -> dict[str, Any]:
    """Return the arguments of the reply's broken calls as the model wrote them, by call id."""
    free_text = {call["id"] for call in reply.tool_calls if call["args"].keys() == {"__arg1"}}
    invalid = {call["id"] for call in reply.invalid_tool_calls}
    chunks = [{"id": call_id, "args": text} for call_id, text in streamed.items()]
    return {
        call.id: call.arguments
        for turn in DIALECT.read_reply({**dict(reply), "tool_call_chunks": chunks}).turns
        for call in turn.parts
        if isinstance(call, Call) and call.id
        if call.cut_off or call.id in invalid or (call.id not in free_text and argument_fault(call))
    }


def with_wrapped(reply: AIMessage, broken: Mapping[str, Any]) -> AIMessage:
    """Return the reply with its broken arguments wrapped.

    Invalid calls move to `tool_calls`, since a reply with no valid call would end the run.
    """
    wrappers: dict[Any, Any] = {call_id: {WRAPPER_KEY: written} for call_id, written in broken.items()}
    calls = [
        {"type": "tool_call", "id": c["id"], "name": c["name"] or "unknown", "args": wrappers.get(c["id"], c["args"])}
        for c in (*reply.tool_calls, *(call for call in reply.invalid_tool_calls if call["id"] in wrappers))
    ]
    invalid = [call for call in reply.invalid_tool_calls if call["id"] not in wrappers]
    content = reply.content if isinstance(reply.content, str) else [_block(each, wrappers) for each in reply.content]
    return reply.model_copy(update={"content": content, "tool_calls": calls, "invalid_tool_calls": invalid})


def _block(block: Any, wrappers: Mapping[Any, Any]) -> Any:
    """Wrap the arguments in a provider's content block too. It repeats the call, and some adapters send this copy."""
    if not isinstance(block, dict) or not (wrapper := wrappers.get(block.get("call_id") or block.get("id"))):
        return block
    if block.get("type") == "invalid_tool_call":
        return {"type": "tool_call", "id": block["id"], "name": block.get("name") or "unknown", "args": wrapper}
    spelled = {"arguments": as_text(wrapper), "partial_json": as_text(wrapper), "args": wrapper}
    if isinstance(block.get("input"), dict):
        spelled["input"] = wrapper
    return {key: spelled.get(key, value) for key, value in block.items()}
