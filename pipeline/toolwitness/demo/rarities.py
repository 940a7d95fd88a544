"""Scenarios that happen once in the week, such as tools that are badly defined and results that never arrive."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from toolwitness.demo.agents import ANALYST, SUPPORT, ToolStep
from toolwitness.demo.chat import Chat, Scenario
from toolwitness.demo.wire import DemoResult, DemoTurn, write_reply

_LOOK_UP = {"name": "get_order", "input_schema": {"type": "object"}}
_EITHER_KEY = {"type": "object", "anyOf": [{"required": ["order"]}, {"required": ["email"]}]}
_TABLES = [{"type": "function", "function": {"name": f"read_table_{number}"}} for number in range(130)]


def _refused(error: str, **settings: Any) -> Callable[[Chat], object]:
    return lambda chat: chat.refused(error, settings=settings)


def _schema_elsewhere(chat: Chat) -> None:
    step = chat.task.steps[0]
    tool = {"name": step.tool, "parameters": {"$ref": "urn:example:schemas:query"}}
    chat.use(step, settings={"tools": [{"type": "function", "function": tool}]})
    chat.finish(1)


def _rows_not_serialised(chat: Chat) -> None:
    (call,) = chat.ask_for(chat.task.steps[0])
    chat.answer(call, "[object Object],[object Object]")
    chat.finish(1)


def _result_cut(chat: Chat) -> None:
    (call,) = chat.ask_for(chat.task.steps[0])
    chat.returned(call, rows := "\n".join(f"customer {number}: {number * 35 % 900} units sold" for number in range(90)))
    chat.add_user_parts(DemoResult(call, rows[:1000]))
    chat.finish(1)


def _second_call_lost(chat: Chat) -> None:
    step = chat.task.steps[0]
    kept, lost = chat.new_call(step), chat.new_call(ToolStep("list_tables", {}, None))
    chat.reply(kept, lost)
    chat.history[-1].parts.remove(lost)
    chat.answer(kept, step.result)
    chat.finish(1)


def _arguments_overwritten(chat: Chat) -> None:
    call = chat.use(chat.task.steps[0])
    chat.history[-2].parts[0] = replace(call, arguments=dict.fromkeys(chat.task.steps[0].arguments, "[consumed]"))
    chat.finish(1)


def _clock_in_the_prompt(chat: Chat) -> None:
    usage = {"input_tokens": 40, "cache_creation_input_tokens": 2100, "cache_read_input_tokens": 0}
    for minute, question in enumerate(("Is it on its way?", "And when will it come?", "Thank you.")):
        prompt = {"type": "text", "text": f"It is 09:0{minute}. Help the shop's customers."}
        turn = DemoTurn("assistant", ["Let me see."])
        response = write_reply(chat.route.dialect, turn, 0, None) | {"usage": usage}
        chat.send({"system": [prompt | {"cache_control": {"type": "ephemeral"}}]}, status=200, response=response)
        chat.history += turn, DemoTurn("user", [question])


SCENARIOS = [
    Scenario(1, ANALYST, _schema_elsewhere),
    Scenario(1, ANALYST, _rows_not_serialised),
    Scenario(1, ANALYST, lambda chat: chat.reply(" ")),
    Scenario(1, ANALYST, lambda chat: chat.reply("Let me query that.", stop="tool_calls")),
    Scenario(1, ANALYST, lambda chat: chat.reply("The totals by month are", stop="abort")),
    Scenario(1, ANALYST, _refused("Invalid 'tools': array too long.", tools=_TABLES)),
    Scenario(1, SUPPORT, _refused("tools: Tool names must be unique.", tools=[_LOOK_UP, _LOOK_UP])),
    Scenario(1, SUPPORT, _refused("tools.0.name: does not match the pattern", tools=[_LOOK_UP | {"name": "shop.get"}])),
    Scenario(
        1, SUPPORT, _refused("tools.0.input_schema: no anyOf here", tools=[_LOOK_UP | {"input_schema": _EITHER_KEY}])
    ),
    Scenario(
        1,
        SUPPORT,
        _refused(
            "Thinking may not be enabled when tool_choice forces tool use.",
            tools=[_LOOK_UP],
            tool_choice={"type": "any"},
            thinking={"type": "enabled", "budget_tokens": 2000},
        ),
    ),
    Scenario(1, ANALYST, _second_call_lost),
    Scenario(1, ANALYST, _result_cut),
    Scenario(1, ANALYST, _arguments_overwritten),
    Scenario(1, SUPPORT, _clock_in_the_prompt),
    Scenario(1, ANALYST, lambda chat: chat.send(error="ChatClientException")),
    Scenario(1, ANALYST, lambda chat: chat.report_span("invoke_agent", {"gen_ai.operation.name": "invoke_agent"})),
]
