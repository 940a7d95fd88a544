"""Scenarios that happen once in the week: tools that are badly defined, and replies and results that say nothing."""

from collections.abc import Callable
from typing import Any

from toolwitness.demo.agents import ANALYST, SUPPORT
from toolwitness.demo.chat import Chat, Scenario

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
]
