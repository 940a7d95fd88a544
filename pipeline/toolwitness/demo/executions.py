"""Scenarios in which a tool fails, a run dies, a tool leaks a key, or a person has to approve a call."""

from string import ascii_letters, digits

from toolwitness.demo.agents import ANALYST, CODER, SUPPORT, ToolStep
from toolwitness.demo.chat import Chat, Scenario
from toolwitness.demo.wire import DemoCall, DemoResult


def _tool_fails_once(chat: Chat) -> None:
    (call,) = chat.ask_for(chat.task.steps[0])
    chat.answer(call, "TimeoutError: no answer within 30 s", is_error=True)
    chat.finish()


def _tool_ends_the_run(chat: Chat) -> None:
    (call,) = chat.ask_for(chat.task.steps[0])
    error = "ConnectionError: the warehouse closed the connection"
    chat.returned(call, error, is_error=True)
    chat.report("run.failure", error=error, call_id=call.id)


def _agent_crashes(chat: Chat) -> None:
    chat.use(chat.task.steps[0])
    chat.report("run.failure", error="OSError: no space left for the checkpoint")


def _tool_leaks_a_key(chat: Chat) -> None:
    key = "ghp_" + "".join(chat.random.choices(ascii_letters + digits, k=36))  # made up, and masked like a real one
    chat.use(ToolStep("read_file", {"path": ".env"}, f"# Synthetic\nLOG_LEVEL=info\nGITHUB_TOKEN={key}\n"))
    chat.finish()


def _asks_for_approval(chat: Chat) -> DemoCall:
    look_up = chat.task.steps[0]
    chat.use(look_up)
    (call,) = chat.ask_for(ToolStep("issue_voucher", {**look_up.arguments, "amount": 50}, None))
    chat.report("tool.result", call_id=call.id, approval="pending")
    return call


def _approval_denied(chat: Chat) -> None:
    call, told = _asks_for_approval(chat), "A supervisor declined the voucher."
    chat.returned(call, told, approval="denied")
    chat.add_user_parts(DemoResult(call, told))
    chat.finish(1)


def _structured_output(chat: Chat) -> None:
    """The answer comes as a call that no tool runs. Only a framework's span shows that."""
    call = {"type": "tool_call", "id": "call_1", "name": "final_result", "arguments": {"answer": chat.task.answer}}
    question = {"role": "user", "parts": [{"type": "text", "content": chat.task.question}]}
    chat.report_span(
        f"chat {chat.route.model}",
        {
            "gen_ai.operation.name": "chat",
            "gen_ai.provider.name": chat.route.provider,
            "gen_ai.request.model": chat.route.model,
            "gen_ai.input.messages": [question],
            "gen_ai.output.messages": [{"role": "assistant", "parts": [call], "finish_reason": "tool_call"}],
            "model_request_parameters": {"output_tools": [{"name": "final_result"}]},
        },
    )


SCENARIOS = [
    Scenario(18, ANALYST, _tool_fails_once),
    Scenario(4, ANALYST, _tool_ends_the_run),
    Scenario(1, CODER, _agent_crashes),
    Scenario(2, CODER, _tool_leaks_a_key),
    Scenario(3, SUPPORT, _asks_for_approval),
    Scenario(5, SUPPORT, _approval_denied),
    Scenario(2, ANALYST, _structured_output),
]
