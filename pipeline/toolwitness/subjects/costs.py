"""Which blocks a model call's tokens were spent on. Each token goes to one block at most."""

from collections.abc import Iterator

from toolwitness.findings.policy import Policy
from toolwitness.subjects.base import Cause
from toolwitness.subjects.threads import ModelAttempt
from toolwitness.subjects.weights import carries_whole, is_over_cap, weigh

_WASTED = ("stream_interrupted", "call_as_text", "failed_reply")  # the reasons for which a reply is of no use
_MOST_RESULTS = 32  # named by one call, so that its evidence stays small


def spent_on(attempt: ModelAttempt, reason: str, policy: Policy) -> list[tuple[Cause, int]]:
    """`reason` is that of the call's own `response` finding."""
    usage = attempt.usage
    if (tokens := (usage.input or 0) + (usage.output or 0)) and (cause := _made_needless_by(attempt, reason, policy)):
        return [(cause, tokens)]
    if attempt.broken_cache and usage.written:
        return [(Cause("execution", attempt.broken_cache.key), usage.written)]
    if not (attempt.thread.oversize and attempt.fact.accepted):
        return []
    spent, left = [], usage.input
    for cause, tokens in sorted(_oversize_results(attempt, policy), key=lambda each: -each[1])[:_MOST_RESULTS]:
        if left is not None:  # our count may be above the provider's
            tokens = min(tokens, left)
            left -= tokens
        if tokens:
            spent.append((cause, tokens))
    return spent


def _made_needless_by(attempt: ModelAttempt, reason: str, policy: Policy) -> Cause | None:
    if reason in _WASTED:
        return Cause("response", attempt.key)
    if attempt.loop and not policy.allows_polling(attempt.loop.tools):
        return Cause("execution", attempt.loop.key)
    return attempt.redoes


def _oversize_results(attempt: ModelAttempt, policy: Policy) -> Iterator[tuple[Cause, int]]:
    suspects = attempt.thread.oversize
    for matched in attempt.history:
        if suspects.isdisjoint(matched.invocations):
            continue
        for invocation, pair in zip(matched.invocations, matched.segment.pairs, strict=True):
            round_ = weigh(invocation, policy)
            if is_over_cap(invocation, round_) and carries_whole(weight := round_.weights[invocation], pair.result):
                is_cut = pair.result and pair.result.size and pair.result.size.marker
                yield Cause("size", invocation.key), 0 if is_cut else weight.least
