"""The calls of a thread that no tool has run: they wait for a person, were denied, or were meant for the framework."""

from toolwitness.events.record import SpanRole
from toolwitness.ledger.invocations import Invocations
from toolwitness.subjects.facts import Origin
from toolwitness.subjects.threads import Thread, ToolInvocation


class Approvals:
    def __init__(self, thread: Thread, invocations: Invocations) -> None:
        self._thread = thread
        self._invocations = invocations

    def note_reply(self, invocations: list[ToolInvocation], origin: Origin) -> None:
        self._thread.latest_reply = tuple(invocations)
        output_tools = origin.node.role.output_tools if origin.node else ()
        for invocation in invocations:
            if invocation.tool in output_tools:
                invocation.taken_by_framework = origin

    def note_end(self, role: SpanRole, origin: Origin) -> None:
        """Take in what a span says of the calls that were open when it ended."""
        asked = self._thread.latest_reply
        open_ = [each for each in asked if not each.answered] if role.pauses or role.answers_calls else []
        for invocation in [*self._named(role.pending), *(open_ if role.pauses else ())]:
            invocation.awaiting = invocation.awaiting or origin
        for invocation in self._named(role.denied):
            invocation.denied = invocation.denied or origin
        for invocation in open_ if role.answers_calls else ():
            if not (invocation.call and invocation.call.reported):
                invocation.taken_by_framework = invocation.taken_by_framework or origin

    def _named(self, call_ids: tuple[str, ...]) -> list[ToolInvocation]:
        return [invocation for call_id in call_ids if (invocation := self._invocations.latest(call_id))]
