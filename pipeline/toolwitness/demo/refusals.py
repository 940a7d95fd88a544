"""Scenarios in which a provider refuses something other than a pair, and in which the model misuses its tools."""

import base64
import struct
from collections.abc import Callable
from dataclasses import replace

from toolwitness.demo.agents import ANALYST, CODER, GPT_CHAT, NOVA, SUPPORT, Agent
from toolwitness.demo.chat import Chat, Scenario
from toolwitness.demo.wire import Json, write_request

_DEEPSEEK = GPT_CHAT._replace(provider="deepseek", model="deepseek-v4-pro")
_WIDE_GIF = base64.b64encode(b"GIF89a" + struct.pack("<HH", 9000, 600) + bytes(30)).decode()  # only its header
_SQL_TOOLS = [
    {"type": "function", "function": {"name": name, "parameters": {"type": "object", "required": [argument]}}}
    for name, argument in (("describe_table", "table"), ("run_sql", "sql"))
]


def _refused_for(damage: Callable[[Json], object], error: str) -> Callable[[Chat], None]:
    """One sound round, and then a request that `damage` has changed."""

    def play(chat: Chat) -> None:
        chat.use(chat.task.steps[0])
        request = write_request(chat.route, chat.history)
        damage(request)
        chat.refused(error, request=request)

    return play


def _first_block(block: Json, message: int = 1) -> Callable[[Json], None]:
    return lambda request: request["messages"][message]["content"].insert(0, block)


def _cache_marks_pile_up(request: Json) -> None:
    marked = {"type": "text", "text": "Be brief.", "cache_control": {"type": "ephemeral"}}
    request["system"] = [marked, marked]
    for message in request["messages"]:
        message["content"][-1]["cache_control"] = {"type": "ephemeral"}


def _dotted_name(request: Json) -> None:
    request["toolConfig"] = {"tools": [{"toolSpec": {"name": "get_order"}}]}
    request["messages"][1]["content"][0]["toolUse"]["name"] = "orders.get"


def _emoji_cut(chat: Chat) -> None:
    chat.use(chat.task.steps[0])
    chat.add_user_parts("Thanks \ud83d")
    chat.refused("The request body is not valid JSON: no low surrogate in string")


def _own_spelling_of_a_call(chat: Chat) -> None:
    asked = {"type": "toolRequest", "requestId": "r1", "toolName": chat.task.steps[0].tool}
    messages = [{"role": "user", "content": chat.task.question}, {"role": "assistant", "content": [asked]}]
    chat.report("history.snapshot", messages=messages)


def _call_that_does_not_fit(tool: str, error: str) -> Callable[[Chat], None]:
    def play(chat: Chat) -> None:
        call = replace(chat.new_call(chat.task.steps[0]), tool=tool, arguments={"name": "orders"})
        chat.reply(call, settings={"tools": _SQL_TOOLS})
        chat.answer(call, error, is_error=True)
        chat.finish()

    return play


def _call_written_as_text(chat: Chat) -> None:
    markup = '<tool_call>{"name": "describe_table", "arguments": {"table": "orders"}}</tool_call>'
    chat.reply(f"Let me look at the table.\n{markup}", settings={"tools": _SQL_TOOLS})


def _same_file_again_and_again(chat: Chat) -> None:
    for _ in range(6):
        chat.use(chat.task.steps[0])
    chat.finish(1)


_IMAGE = {"type": "image", "source": {"type": "base64", "media_type": "image/gif", "data": _WIDE_GIF}}
_THINKING = {"type": "thinking", "thinking": "The order comes first."}
_REFUSALS: list[tuple[int, Agent, Callable[[Json], object], str]] = [
    (3, SUPPORT, _first_block({"type": "text", "text": ""}), "messages: text content blocks must be non-empty"),
    (
        1,
        SUPPORT,
        _first_block(_IMAGE, 0),
        "messages.0.content.0: image dimensions exceed max allowed size: 8000 pixels",
    ),
    (
        2,
        SUPPORT,
        _first_block(_THINKING | {"signature": "c2ln"}),
        "messages.1.content.0: `thinking` blocks cannot be modified",
    ),
    (2, SUPPORT, _cache_marks_pile_up, "A maximum of 4 blocks with cache_control may be provided. Found 5."),
    (2, SUPPORT.on(NOVA), lambda request: None, "The toolConfig field must be defined when using toolUse blocks."),
    (1, SUPPORT.on(NOVA), _dotted_name, "Value at 'messages.2.member.toolUse.name' failed to satisfy constraint"),
    (2, ANALYST.on(_DEEPSEEK), lambda request: None, "The reasoning_content in the thinking mode must be passed back."),
    (
        1,
        ANALYST,
        lambda request: request["messages"][-1].update(content={"rows": []}),
        "Invalid type for 'messages[2].content': expected a string, but got an object instead.",
    ),
    (
        2,
        CODER,
        lambda request: request["input"].insert(1, {"type": "reasoning", "id": "rs_5c1e07", "summary": []}),
        "Item 'rs_5c1e07' of type 'reasoning' was provided without its required following item.",
    ),
]
SCENARIOS = [
    *(Scenario(times, agent, _refused_for(damage, error)) for times, agent, damage, error in _REFUSALS),
    Scenario(1, SUPPORT, _emoji_cut),
    Scenario(2, SUPPORT, _own_spelling_of_a_call),
    Scenario(3, ANALYST, _call_that_does_not_fit("list_tables", "There is no such tool.")),
    Scenario(5, ANALYST, _call_that_does_not_fit("describe_table", "The argument table is required.")),
    Scenario(3, ANALYST, _call_written_as_text),
    Scenario(3, CODER, _same_file_again_and_again),
]
