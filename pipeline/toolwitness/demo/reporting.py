"""Scenarios with agents' own checks, and with records that cannot be judged."""

from functools import partial

from toolwitness.demo.agents import ANALYST, CODER, SUPPORT
from toolwitness.demo.chat import Chat, Scenario


def _own_check(chat: Chat, verdict: str, reason: str, detail: str | None = None) -> None:
    chat.finish()
    chat.report("check.result", name="figures_in_rows", subject="answer", verdict=verdict, reason=reason, detail=detail)


def _messages_not_logged(chat: Chat) -> None:
    chat.reply("Could you tell me a little more?", request=None)


def _arguments_redacted(chat: Chat) -> None:
    step = chat.task.steps[0]
    call = chat.new_call(step)
    chat.report("tool.call", call_id=call.id, tool=call.tool, arguments="redacted-by-litellm")
    chat.returned(call, step.result)


def _call_id_forgotten(chat: Chat) -> None:
    chat.finish()
    chat.report("tool.result", content="Formatted 1 file.")


def _feedback(chat: Chat) -> None:
    chat.finish()
    chat.report("user.feedback", rating="helpful")


def _counter_restarted(chat: Chat) -> None:
    chat.finish()
    for subject in ("answer", "chart"):
        chat.report(
            "check.result", id="check-1", name="figures_in_rows", subject=subject, verdict="passed", reason="ok"
        )


SCENARIOS = [
    Scenario(60, ANALYST, partial(_own_check, verdict="passed", reason="ok")),
    Scenario(
        4,
        ANALYST,
        partial(_own_check, verdict="blocked", reason="figure_not_in_rows", detail="The total is in no row."),
    ),
    Scenario(
        2, ANALYST, partial(_own_check, verdict="unobservable", reason="rows_expired", detail="The cache was empty.")
    ),
    Scenario(6, SUPPORT, _messages_not_logged),
    Scenario(4, SUPPORT, _arguments_redacted),
    Scenario(2, CODER, _call_id_forgotten),
    Scenario(3, SUPPORT, _feedback),
    Scenario(1, ANALYST, _counter_restarted),
]
