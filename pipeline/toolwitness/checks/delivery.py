"""`delivery`: the model gets what its tool returned."""

from toolwitness.dialects.shape import format_path
from toolwitness.findings.policy import Policy
from toolwitness.subjects.outcome import Outcome
from toolwitness.subjects.threads import ToolInvocation


def judge(invocation: ToolInvocation, policy: Policy) -> Outcome | None:
    if invocation.shown is None:
        return None
    origin, result = invocation.shown.largest
    if not result.mangled:
        return None
    message = f"The result of {invocation.label} is only {result.mangled}."
    enforced = False if invocation.carried.accepted_chars >= result.chars else None
    return Outcome("result_mangled", origin, (), {"result_path": format_path(result.path)}, message, enforced)
