"""Scenarios with broken calls, and with each adapter's way of repairing them."""

from functools import partial
from typing import Any

from toolwitness.demo.agents import ANALYST, CODER, GPT_CHAT, SUPPORT, ToolStep
from toolwitness.demo.chat import Chat, Scenario
from toolwitness.demo.wire import DemoCall, DemoResult, Json, as_text
from toolwitness.dialects.results import ADDED_PREFIX


def stream_piece(call: DemoCall) -> Json:
    return {"type": "input_json_delta", "index": 1, "partial_json": as_text(call.arguments)}


def _broken_call(chat: Chat) -> tuple[ToolStep, DemoCall]:
    """The task's second call, whose arguments end too early."""
    first, step, *_ = chat.task.steps
    chat.use(first)
    call = DemoCall(chat.new_call(step).id, step.tool, as_text(step.arguments)[: -chat.random.randint(3, 9)])
    chat.reply(call)
    chat.report("tool.call", call_id=call.id, tool=call.tool, arguments=call.arguments)
    return step, call


def _rewrite(chat: Chat, call: DemoCall, after: Json, adapter: str, **fields: Any) -> None:
    change = {"before": call.arguments, "after": after} | fields
    chat.report("history.repair", action="rewrite_arguments", call_id=call.id, adapter=adapter, **change)
    call.arguments = after


def _add_result(chat: Chat, call: DemoCall, text: str, adapter: str, *, is_error: bool = True) -> None:
    after = {"content": text, "is_error": is_error}
    chat.report("history.repair", action="add_result", call_id=call.id, after=after, adapter=adapter)
    chat.add_user_parts(DemoResult(call, text, is_error))


def _marked(chat: Chat, adapter: str, preserves: float, **fields: Any) -> None:
    """The call is answered with an error, and the model tries again."""
    step, call = _broken_call(chat)
    _rewrite(chat, call, {"invalid_arguments": call.arguments} if chat.chance(preserves) else {}, adapter, **fields)
    _add_result(chat, call, f"{ADDED_PREFIX} The arguments were not valid JSON, so the tool was not run.", adapter)
    if chat.chance(0.15):
        (again,) = chat.ask_for(step)
        chat.answer(again, f"{step.tool} failed: the service did not answer.", is_error=True)
    chat.finish(1)


def _guessed(chat: Chat) -> None:
    step, call = _broken_call(chat)
    *_, (name, value) = step.arguments.items()
    _rewrite(chat, call, step.arguments | {name: as_text(value)[:-3]}, "lenient-parser")
    failed = chat.chance(0.45)
    chat.answer(call, f"{step.tool} failed: '{name}' is not valid." if failed else step.result, is_error=failed)
    chat.finish(1 if failed else 2)


def _cut_by_the_output_limit(chat: Chat) -> None:
    first, step, *_ = chat.task.steps
    chat.use(first)
    (call,) = chat.ask_for(step, stop="length")
    chat.answer(call, "Not run: the reply hit its length limit.", is_error=True)
    chat.finish(1)


def _success_made_up(chat: Chat) -> None:
    chat.use(chat.task.steps[0])
    (call,) = chat.ask_for(chat.task.steps[1])
    _add_result(chat, call, "OK", "session-resumer", is_error=False)
    chat.finish(2)


def _placeholder_over_a_result(chat: Chat) -> None:
    step = chat.task.steps[0]
    (call,) = chat.ask_for(step)
    chat.returned(call, step.result)
    _add_result(chat, call, "The session was interrupted; no result was recorded.", "session-resumer")
    chat.finish()


def _stream_piece_stripped(chat: Chat, adapter: str, also_text: bool) -> None:
    call = chat.use(chat.task.steps[0])
    parts = chat.history[1].parts
    parts[:] = ["Let me look that order up.", call, stream_piece(call)]
    chat.progress()
    before = chat.stored()[1]
    parts[:] = parts[1:2] if also_text else parts[:2]
    chat.report("history.repair", action="strip_blocks", before=before, after=chat.stored()[1], adapter=adapter)
    chat.finish(1)


SCENARIOS = [
    Scenario(24, ANALYST, partial(_marked, adapter="history-guard", preserves=1)),
    Scenario(16, CODER, partial(_marked, adapter="responses-adapter", preserves=0.6)),
    Scenario(12, SUPPORT.on(GPT_CHAT), partial(_marked, adapter="chat-adapter", preserves=0)),
    Scenario(3, CODER, partial(_marked, adapter="session-resumer", preserves=1, before=None)),
    Scenario(14, ANALYST, _guessed),
    Scenario(4, CODER.on(GPT_CHAT), _cut_by_the_output_limit),
    Scenario(2, SUPPORT, _success_made_up),
    Scenario(2, CODER, _placeholder_over_a_result),
    Scenario(5, SUPPORT, partial(_stream_piece_stripped, adapter="history-guard", also_text=False)),
    Scenario(1, SUPPORT, partial(_stream_piece_stripped, adapter="block-filter", also_text=True)),
]
