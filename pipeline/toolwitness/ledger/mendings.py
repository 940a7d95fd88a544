"""Which blocks our gateway has mended, or would have with `--mend`."""

from toolwitness.ledger.blocks import HeldBlock
from toolwitness.subjects.base import Subject
from toolwitness.subjects.outcome import Outcome
from toolwitness.subjects.threads import ModelAttempt, Thread

_MENDED_CHECKS = ("pairing", "arguments", "history", "tools", "size", "response")
_MENDED = "The gateway mended this, and the provider took the request. The agent's own history still has the fault."
_MENDABLE = "Until then, the gateway's --mend would repair such a request, so that the conversation goes on."


def mark_mending(thread: Thread, attempt: ModelAttempt, before: tuple[HeldBlock, ...]) -> None:
    """For a model call whose history has just been folded. `before` are the blocks of the history before that."""
    fact, subjects = attempt.fact, list[Subject]()
    if fact.mending == "possible":
        subjects = [attempt, *(block.subject for block in thread.latest_blocks)]
    elif fact.accepted:  # the gateway records the agent's own request first, and at the same time
        subjects = [each for each in thread.attempts[-1:] if each.first.time == attempt.first.time]
        subjects += [*(block.subject for block in before), *(each for each, _ in attempt.carried() if each.reductions)]
    for subject in subjects:
        if subject.mending not in (fact.mending, "applied"):
            subject.mending = fact.mending


def note_mending(outcome: Outcome, check: str, mending: str, action: str) -> None:
    if check not in _MENDED_CHECKS:
        return
    outcome.evidence["mending"] = mending
    if mending == "applied":
        outcome.message = f"{outcome.message.rstrip('.')}. {_MENDED}" if outcome.message else _MENDED
    else:
        outcome.action = f"{outcome.action or action} {_MENDABLE}"
