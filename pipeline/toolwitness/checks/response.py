"""`response`: whether the provider accepted the request, read all of it, and answered in full."""

from collections.abc import Iterator
from typing import Any

from toolwitness.dialects.providers.pointers import tool_named_in
from toolwitness.dialects.providers.refusals import wording_of
from toolwitness.dialects.shape import format_path
from toolwitness.findings.policy import Policy
from toolwitness.subjects.base import Cause
from toolwitness.subjects.bounds import has_fallen
from toolwitness.subjects.costs import spent_on
from toolwitness.subjects.differences import changes_since_accepted, in_words
from toolwitness.subjects.facts import ExchangeFact, Origin
from toolwitness.subjects.outcome import Outcome
from toolwitness.subjects.threads import ModelAttempt, RoundWeight, ToolInvocation, Weight
from toolwitness.subjects.weights import carries_whole, is_over_cap, weigh

# Our tokenizer is not the provider's, and two can differ threefold on one text, so only a wider gap proves a loss.
_TOKENIZER_MARGIN = 5

_WORDED = ("refused_content", "refused_tools", "refused_other")  # so wide that only their words tell two faults apart
_REFUSED_FOR = {
    "refused_pairing": "how its calls and results pair up",
    "refused_content": "its content",
    "refused_tools": "its tools",
    "context_overflow": "its length",
    "model_not_allowed": "a model that the key may not use",
    "refused_other": "another reason",
}


def judge(attempt: ModelAttempt, policy: Policy) -> Outcome | None:
    if outcome := _outcome(attempt, policy):
        outcome.spent_on = spent_on(attempt, outcome.reason, policy)
    return outcome


def _outcome(attempt: ModelAttempt, policy: Policy) -> Outcome | None:
    fact, origin, usage = attempt.fact, attempt.first, attempt.usage
    if fact.outcome is None:
        return None
    figures = {"status": fact.status, "error": fact.error, "chunks": fact.chunks}
    figures |= {"input_tokens": usage.input, "cached_tokens": usage.cached, "output_tokens": usage.output}
    if usage.written:
        figures["written_for_an_hour_tokens" if usage.is_kept_long else "written_tokens"] = usage.written
    evidence: dict[str, Any] = {name: value for name, value in figures.items() if value is not None}
    if usage.cost is not None:
        evidence["stated_cost"] = usage.cost
    said = f": {fact.error}" if fact.error else "."
    status = f" with status {fact.status}" if fact.status else ""

    if fact.outcome in _REFUSED_FOR:
        return _refusal(attempt, fact.outcome, policy, evidence, f"{status} for {_REFUSED_FOR[fact.outcome]}{said}")
    if fact.outcome == "stream_interrupted":
        after = f"after {fact.chunks:,} chunks" if (fact.chunks or 0) > 1 else "after it had begun"
        return Outcome(fact.outcome, origin, (), evidence, f"The stream failed {after}{said}")
    if fact.input_tokens and not fact.clears_input:
        dropped = _dropped_input(attempt, fact.input_tokens, policy, evidence) or _fallen_count(attempt, evidence)
        if dropped:
            return dropped
    if fact.outcome == "unknown_error":
        return Outcome(fact.outcome, origin, (), evidence, f"The call failed, and no status says why{said}")
    if fact.outcome == "provider_unavailable":
        return Outcome(fact.outcome, origin, (), evidence, f"The call failed{status or ' with no answer'}{said}")
    return _reply(fact, origin, evidence)


def _reply(fact: ExchangeFact, origin: Origin, evidence: dict[str, Any]) -> Outcome:
    if fact.call_as_text:
        message = "The reply writes a tool call as text and makes no real one, so no tool ran."
        return Outcome("call_as_text", origin, (), evidence | {"markup": fact.call_as_text}, message, enforced=False)
    if fault := fact.reply_fault:
        message = f"The reply ends with {fault.stop!r}, {fault.detail}."
        return Outcome(fault.reason, origin, (), evidence | {"stop": fault.stop}, message)
    if fact.auto_truncation:
        message = f"The request set {fact.auto_truncation}, so the provider may have dropped input without a sign."
        return Outcome("auto_truncation", origin, (), evidence | {"setting": fact.auto_truncation}, message)
    return Outcome("completed", origin, (), evidence)


def _carried_whole(attempt: ModelAttempt, policy: Policy) -> Iterator[tuple[ToolInvocation, Weight, RoundWeight]]:
    for invocation, result in attempt.carried():
        round_ = weigh(invocation, policy)
        if (weight := round_.weights.get(invocation)) and carries_whole(weight, result):
            yield invocation, weight, round_


def _earliest_overflow(attempt: ModelAttempt, policy: Policy) -> Cause | None:
    carried = _carried_whole(attempt, policy)
    blocks = [
        (weight.origin.order, invocation) for invocation, weight, round_ in carried if is_over_cap(invocation, round_)
    ]
    return Cause("size", min(blocks, key=lambda block: block[0])[1].key) if blocks else None


def _dropped_input(attempt: ModelAttempt, counted: int, policy: Policy, evidence: dict[str, Any]) -> Outcome | None:
    if attempt.thread.most_tokens <= counted:
        return None  # no result is larger than the count, so most requests skip the pass over the history
    for invocation, weight, round_ in _carried_whole(attempt, policy):
        margin = _TOKENIZER_MARGIN if weight.counted_by == "tokenizer" else 1
        if weight.size and not weight.marker and (weight.tokens or 0) > counted * margin:
            message = (
                f"The provider counted {counted:,} input tokens, but the result of {invocation.label} alone has "
                f"{weight.tokens:,}: the model did not read all of it."
            )
            evidence |= {"tokens": weight.tokens, "call": invocation.label}
            if attempt.fact.auto_truncation:
                evidence["also"] = ["auto_truncation"]
            cause = Cause("size", invocation.key) if is_over_cap(invocation, round_) else None
            return Outcome("input_truncated", attempt.first, (weight.origin,), evidence, message, False, cause=cause)
    return None


def _fallen_count(attempt: ModelAttempt, evidence: dict[str, Any]) -> Outcome | None:
    fact, before = attempt.fact, attempt.last_accepted
    if not (before and has_fallen(before.fact, fact)):
        return None
    message = (
        f"The history only grew since {before.label}, but the provider's count fell from {before.fact.input_tokens:,} "
        f"to {fact.input_tokens:,} tokens: the model did not read all of it."
    )
    evidence |= {"tokens_before": before.fact.input_tokens} | (
        {"also": ["auto_truncation"]} if fact.auto_truncation else {}
    )
    return Outcome("input_truncated", attempt.first, (before.first,), evidence, message, False)


def _refusal(attempt: ModelAttempt, reason: str, policy: Policy, evidence: dict[str, Any], how: str) -> Outcome:
    cause = _earliest_overflow(attempt, policy) if reason == "context_overflow" else attempt.cause
    message = f"The request was refused{how}"
    others: tuple[Origin, ...] = ()
    if reason == "refused_tools" and (path := tool_named_in(attempt.fact.error or "")):
        evidence["path"] = format_path(path)
    if cause is None and reason in _WORDED and attempt.fact.error:
        evidence["cause"] = wording_of(attempt.fact.error)
    if attempt.last_accepted and (changes := changes_since_accepted(attempt)):
        evidence["changes"], others = changes, (attempt.last_accepted.first,)
        message += f"{'' if message.endswith('.') else '.'} {in_words(changes)}"
    return Outcome(reason, attempt.first, others, evidence, message, enforced=True, cause=cause)
