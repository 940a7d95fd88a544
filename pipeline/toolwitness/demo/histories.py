"""Scenarios in which a history goes wrong."""

from dataclasses import replace

from toolwitness.demo.agents import ANALYST, CLAUDE, CODER, LEGAL, SUPPORT
from toolwitness.demo.chat import Chat, Scenario
from toolwitness.demo.wire import DemoCall, DemoResult, DemoTurn, as_text


def _unanswered(chat: Chat, call: DemoCall) -> None:
    chat.refused(f"messages.1: tool_use ids were found without tool_result blocks immediately after: {call.id}")


def _error_left_out(chat: Chat) -> None:
    first, second = chat.ask_for(*chat.task.steps)
    chat.answer(first, chat.task.steps[0].result)
    chat.returned(second, "The order service timed out.", is_error=True)
    _unanswered(chat, second)
    if chat.chance(0.7):
        chat.add_user_parts(DemoResult(second, "The order service timed out.", is_error=True))
        chat.finish(1)


def _result_stored_twice(chat: Chat) -> None:
    step = chat.task.steps[0]
    call = chat.use(step)
    chat.add_user_parts(DemoResult(call, as_text(step.result)))
    chat.refused(f"messages.2: each tool_use must have a single result. Found multiple tool_result blocks: {call.id}")


def _one_id_for_two_calls(chat: Chat) -> None:
    calls = [replace(chat.new_call(step), id="call_0") for step in chat.task.steps]
    chat.reply(*calls)
    chat.add_user_parts(
        *(DemoResult(call, as_text(step.result)) for call, step in zip(calls, chat.task.steps, strict=True))
    )
    chat.refused("Duplicate value for 'tool_call_id' of 'call_0', in messages[2] and messages[3].")


def _trimmed_between_call_and_result(chat: Chat) -> None:
    call, before = chat.use(chat.task.steps[0]), chat.stored()
    del chat.history[1]
    chat.report("history.repair", action="drop_messages", before=before, after=chat.stored(), adapter="window-trimmer")
    chat.refused(f"No tool call found for function call output with call_id {call.id}.")


def _user_cuts_in(chat: Chat) -> None:
    step = chat.task.steps[0]
    (call,) = chat.ask_for(step)
    chat.history += [DemoTurn("user", ["Leave out test accounts, please."]), DemoTurn("user", [])]
    chat.answer(call, step.result)
    chat.refused(f"An assistant message with 'tool_calls' must be followed by tool messages. Unanswered: {call.id}")


def _reminder_before_result(chat: Chat) -> None:
    call = chat.use(chat.task.steps[0])
    chat.history[-1].parts.insert(0, "Reminder: answer in the customer's language.")
    _unanswered(chat, call)


def _id_of_another_provider(chat: Chat) -> None:
    step = chat.task.steps[0]
    call = replace(chat.new_call(step), id=f"functions.{step.tool}:0")
    chat.history += [DemoTurn("assistant", [call]), DemoTurn("user", [DemoResult(call, as_text(step.result))])]
    chat.refused("messages.1.content.0.tool_use.id: String should match pattern '^[a-zA-Z0-9_-]+$'")


def _reasoning_of_another_provider(chat: Chat) -> None:
    chat.use(chat.task.steps[0])
    chat.history[1].parts.insert(0, {"type": "reasoning", "summary": [{"text": "Read the file first."}]})
    chat.route = CLAUDE
    chat.refused("messages.1.content.0: Input tag 'reasoning' does not match any of the expected tags: 'text', 'image'")


def _question_trimmed_away(chat: Chat) -> None:
    chat.use(chat.task.steps[0])
    del chat.history[0]
    chat.refused("Please ensure that function call turn comes immediately after a user turn or a function response.")


def _signature_lost(chat: Chat) -> None:
    chat.use(chat.task.steps[0]).signed = False
    chat.refused("Function call is missing a thought_signature in functionCall parts.")


def _stopped_while_testing(chat: Chat) -> None:
    *edits, tests = chat.task.steps
    for step in edits:
        chat.use(step)
    chat.ask_for(tests)


def _call_not_reported(chat: Chat) -> None:
    step = chat.task.steps[0]
    chat.returned(chat.new_call(step), step.result)


def _continued_on_the_server(chat: Chat) -> None:
    step = chat.task.steps[0]
    chat.history = [DemoTurn("user", [DemoResult(chat.new_call(step), as_text(step.result))])]
    chat.reply("I found the line. Shall I change it?", settings={"previous_response_id": "resp_5c1e07"})


SCENARIOS = [
    Scenario(22, SUPPORT, _error_left_out),
    Scenario(3, SUPPORT, _result_stored_twice),
    Scenario(2, ANALYST, _one_id_for_two_calls),
    Scenario(6, CODER, _trimmed_between_call_and_result),
    Scenario(4, ANALYST, _user_cuts_in),
    Scenario(2, SUPPORT, _reminder_before_result),
    Scenario(1, SUPPORT, _id_of_another_provider),
    Scenario(2, CODER, _reasoning_of_another_provider),
    Scenario(1, LEGAL, _question_trimmed_away),
    Scenario(3, LEGAL, _signature_lost),
    Scenario(14, CODER, _stopped_while_testing),
    Scenario(3, ANALYST, _call_not_reported),
    Scenario(6, CODER, _continued_on_the_server),
]
