"""`response`: what the provider made of a request."""

from collections.abc import Iterator
from typing import Any

from toolwitness.checks import size
from toolwitness.checks.outcome import Outcome
from toolwitness.checks.subjects import Attempt, Cause, Use
from toolwitness.checks.weighing import RoundWeight, Weight, carries_whole, weigh
from toolwitness.findings.policy import Policy

# Our tokenizer is not the provider's, and two can differ threefold on one text, so only a wider gap proves a loss.
_TOKENIZER_MARGIN = 5

_REFUSED_FOR = {
    "refused_pairing": "how its calls and results pair up",
    "refused_content": "its content",
    "context_overflow": "its length",
    "model_not_allowed": "a model that the key may not use",
    "refused_other": "another reason",
}


def judge(attempt: Attempt, policy: Policy) -> Outcome | None:
    fact, origin = attempt.fact, attempt.first
    if fact.outcome is None:
        return None
    figures = {"status": fact.status, "error": fact.error, "chunks": fact.chunks, "input_tokens": fact.input_tokens}
    evidence: dict[str, Any] = {name: value for name, value in figures.items() if value is not None}
    said = f": {fact.error}" if fact.error else "."
    status = f" with status {fact.status}" if fact.status else ""

    if fact.outcome in _REFUSED_FOR:
        cause = _earliest_overflow(attempt, policy) if fact.outcome == "context_overflow" else attempt.cause
        message = f"The request was refused{status} for {_REFUSED_FOR[fact.outcome]}{said}"
        return Outcome(fact.outcome, origin, (), evidence, message, enforced=True, cause=cause)
    if fact.outcome == "stream_interrupted":
        after = f"after {fact.chunks:,} chunks" if (fact.chunks or 0) > 1 else "after it had begun"
        return Outcome(fact.outcome, origin, (), evidence, f"The stream failed {after}{said}")
    if fact.input_tokens and (dropped := _dropped_input(attempt, fact.input_tokens, policy, evidence)):
        return dropped
    if fact.outcome == "provider_unavailable":
        return Outcome(fact.outcome, origin, (), evidence, f"The call failed{status or ' with no answer'}{said}")
    if fact.auto_truncation:
        message = f"The request set {fact.auto_truncation}, so the provider may have dropped input without a sign."
        return Outcome("auto_truncation", origin, (), evidence | {"setting": fact.auto_truncation}, message)
    return Outcome("completed", origin, (), evidence)


def _carried_whole(attempt: Attempt, policy: Policy) -> Iterator[tuple[Use, Weight, RoundWeight]]:
    for use, pair in zip(attempt.uses, attempt.fact.history or (), strict=True):
        round_ = weigh(use, policy)
        if (weight := round_.weights.get(use)) and carries_whole(weight, pair.result):
            yield use, weight, round_


def _earliest_overflow(attempt: Attempt, policy: Policy) -> Cause | None:
    carried = _carried_whole(attempt, policy)
    blocks = [(weight.origin.order, use) for use, weight, round_ in carried if size.is_blocked(use, round_)]
    return Cause("size", min(blocks, key=lambda block: block[0])[1].key) if blocks else None


def _dropped_input(attempt: Attempt, counted: int, policy: Policy, evidence: dict[str, Any]) -> Outcome | None:
    for use, weight, round_ in _carried_whole(attempt, policy):
        margin = _TOKENIZER_MARGIN if weight.counted_by == "tokenizer" else 1
        if weight.measure and not weight.marker and (weight.tokens or 0) > counted * margin:
            message = (
                f"The provider counted {counted:,} input tokens, but the result of {use.label} alone has "
                f"{weight.tokens:,}: the model did not read all of it."
            )
            evidence |= {"tokens": weight.tokens, "call": use.label}
            if attempt.fact.auto_truncation:
                evidence["also"] = ["auto_truncation"]
            cause = Cause("size", use.key) if size.is_blocked(use, round_) else None
            return Outcome("input_truncated", attempt.first, (weight.origin,), evidence, message, False, cause=cause)
    return None
