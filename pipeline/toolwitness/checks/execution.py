"""`execution`: what the tools and the run did."""

from toolwitness.events.values import excerpt
from toolwitness.findings.policy import Policy
from toolwitness.subjects.outcome import Outcome
from toolwitness.subjects.threads import Loop


def judge_loop(loop: Loop, policy: Policy) -> Outcome | None:
    if all(tool in policy.polling_tools for tool in loop.tools):
        return None
    message = (
        f"{loop.rounds:,} rounds in a row, from call {loop.label} on, called {excerpt(', '.join(loop.tools))} with the "
        "same arguments and got the same result."
    )
    return Outcome("repeated_call", loop.first, (loop.latest,), {"rounds": loop.rounds}, message, enforced=False)
