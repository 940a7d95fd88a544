"""The week's two releases, and the faults that come and go with them."""

from toolwitness.demo.agents import ANALYST, CODER, SUPPORT, ToolStep
from toolwitness.demo.chat import Chat, Scenario
from toolwitness.demo.wire import DemoCall, as_text
from toolwitness.events.times import HOUR, Micros

EARLIER, LATER = "2.3.0", "2.4.0"
# Before the end of the week:
FIXED_AGO: Micros = 96 * HOUR
DEPLOYED_AGO: Micros = 48 * HOUR

REGRESSED_TOOL, FIXED_TOOL, NEW_TOOL = "get_invoice", "export_csv", "apply_patch"


def _invoice_dropped(chat: Chat) -> None:
    """The tool returns a file, which the agent leaves out of the history."""
    look_up = chat.task.steps[0]
    chat.use(look_up)
    (call,) = chat.ask_for(ToolStep(REGRESSED_TOOL, look_up.arguments, None))
    chat.returned(call, {"file": "invoice.pdf", "pages": 1})
    chat.add_user_parts("Are you still there?")
    chat.refused(f"messages.3: tool_use ids were found without tool_result blocks immediately after: {call.id}")


def _cut_short(chat: Chat, step: ToolStep) -> None:
    chat.use(chat.task.steps[0])
    call = DemoCall(chat.new_call(step).id, step.tool, as_text(step.arguments)[:-4])
    chat.reply(call)
    chat.answer(call, "Not run: the arguments were not valid JSON.", is_error=True)
    chat.finish(1)


_EXPORT = ToolStep(FIXED_TOOL, {"table": "orders", "file": "orders.csv"}, None)
_PATCH = ToolStep(NEW_TOOL, {"patch": "--- a/shop/tax.py\n+++ b/shop/tax.py"}, None)

UNTIL_FIXED = [
    Scenario(12, SUPPORT, _invoice_dropped),
    Scenario(26, ANALYST, lambda chat: _cut_short(chat, _EXPORT)),
]
SINCE_DEPLOY = [
    Scenario(44, SUPPORT, _invoice_dropped),
    Scenario(14, CODER, lambda chat: _cut_short(chat, _PATCH)),
]
