"""`reduction`: a result was reduced for a true reason, soundly, and the model was told."""

import re
from collections.abc import Iterator
from typing import Any

from toolwitness.events.bounds import too_many_parts_in
from toolwitness.events.models import Notice, ToolReduction
from toolwitness.events.values import excerpt, loads
from toolwitness.findings.policy import Policy
from toolwitness.history.rules.summaries import TextSize
from toolwitness.subjects.facts import Reduction
from toolwitness.subjects.outcome import Outcome, ranked
from toolwitness.subjects.threads import RoundWeight, ToolInvocation
from toolwitness.subjects.weights import is_whole, weigh

_STARTS_AS_JSON = re.compile(r'\s*(\{\s*("|\}|$)|\[\s*([\[\]{"\d-]|(true|false|null)\b|$))')
_FOR_THE_ROUND = "round_total_overflow"


def is_json(text: str | None) -> bool | None:
    """Whether the text is valid JSON.

    None if it does not start as an object or array, or has too many parts to parse.
    """
    if text is None or not _STARTS_AS_JSON.match(text) or too_many_parts_in(text):
        return None
    try:
        loads(text)
    except ValueError:
        return False
    return True


def take(event: ToolReduction, text: str | None, size: TextSize | None) -> Reduction:
    notice = event.notice if isinstance(event.notice, Notice) else Notice()
    return Reduction(
        excerpt(event.reducer),
        event.generic,
        excerpt(event.level),
        event.reason,
        event.cap,
        event.tokens_before,
        event.tokens_after,
        size,
        broken_json=is_json(text) is False,
        notice_lacks=tuple(name for name, value in notice if value is None or value == ""),
        next_action=notice.next_action and excerpt(notice.next_action),
        source_truncated=event.source_truncated,
        spilled=event.spill is not None,
        can_read_files=event.can_read_files,
        before_send=event.stage == "before_send",
    )


def judge(invocation: ToolInvocation, policy: Policy) -> Outcome | None:
    if not invocation.reductions:
        return None
    round_ = weigh(invocation, policy)
    weight, (first, origin) = round_.weights[invocation], next(iter(invocation.reductions.items()))
    latest = weight.reduction or first
    faults = dict(_faults_in_justification(invocation, first, round_))
    for reduction in invocation.reductions:
        faults = dict(_faults_in_output(invocation, reduction)) | faults
    if weight.delivered > weight.cap:
        faults["still_over_cap"] = f"still has {weight.delivered:,} tokens, over the cap of {weight.cap:,}"
    if (resent := invocation.carried.resent) and is_whole(weight, resent.result.chars):
        faults.setdefault("reduced_after_store", f"was sent whole again in {resent.origin.id}")

    figures = {"cap": weight.cap, "tokens_before": weight.tokens, "tokens_after": latest.tokens_after}
    evidence: dict[str, Any] = {"reducer": latest.reducer, "generic": latest.generic, "level": latest.level}
    evidence |= {"stated_reason": first.reason} | {name: value for name, value in figures.items() if value is not None}
    others = (invocation.reductions[latest], invocation.results[0].origin if invocation.results else None)
    if reasons := ranked("reduction", faults):
        evidence |= {"also": reasons[1:]} if reasons[1:] else {}
        message = f"The reduced result of {invocation.label} {faults[reasons[0]]}."
        # The rest of its round, or another result's reduction, may yet arrive.
        waits = first.reason == _FOR_THE_ROUND and reasons[0] in ("needless_reduction", "smaller_reduced_first")
        return Outcome(reasons[0], origin, others, evidence, message, waits=waits)
    if weight.size is None:
        message = f"The result of {invocation.label} was reduced, but its original was not recorded."
        return Outcome("original_not_seen", origin, others, evidence, message, waits=not invocation.results)
    return Outcome("reduced", origin, others, evidence)


def _faults_in_justification(
    invocation: ToolInvocation, reduction: Reduction, round_: RoundWeight
) -> Iterator[tuple[str, str]]:
    """Yield a fault if the token counts show that the reduction was not needed, or not for the stated reason."""
    weight, for_round = round_.weights[invocation], reduction.reason == _FOR_THE_ROUND
    cap = weight.cap
    if weight.overflows:
        if for_round:
            yield "wrong_reason", f"is said to be for its round, but alone it had {weight.tokens:,} tokens of {cap:,}"
        return
    if weight.ceiling > cap:
        return
    # A round that is not known in full may have been over the cap.
    round_known = invocation.round is not None and len(round_.weights) == len(invocation.round.members)
    if round_.ceiling <= round_.cap and (round_known or not for_round):
        yield "needless_reduction", f"needed no reducing: it and its round were within the cap of {cap:,}"
    elif not for_round:
        yield "wrong_reason", f"is said to be too large alone, but it was within the cap of {cap:,}"
    elif (whole := round_.largest_whole) and (tokens := round_.weights[whole].tokens or 0) > weight.ceiling:
        yield "smaller_reduced_first", f"gave way for its round, while {whole.label} kept all its {tokens:,} tokens"


def _faults_in_output(invocation: ToolInvocation, reduction: Reduction) -> Iterator[tuple[str, str]]:
    result = invocation.results[0] if invocation.results else None
    if result and result.size and reduction.size:
        if (after := reduction.size.chars) >= (before := result.size.chars):
            yield "not_smaller", f"has {after:,} characters, and the original had {before:,}"
        if result.is_json and reduction.broken_json:
            yield "broken_json", "starts as JSON but does not parse, though the original did"
    if result and result.count_error and result.tokens is None:
        yield "reduced_without_count", f"was cut although counting had failed: {result.count_error.rstrip('.')}"
    if len(reduction.notice_lacks) == len(Notice.model_fields):
        yield "silent_reduction", "came with no notice"
    elif reduction.notice_lacks:
        yield "silent_reduction", f"came with a notice that lacks {', '.join(reduction.notice_lacks)}"
    if result and {result.source_truncated, reduction.source_truncated} == {True, False}:
        said = "truncated" if reduction.source_truncated else "complete"
        yield "source_flag_changed", f"says that the source's answer was {said}, and the result says otherwise"
    yield from _faults_in_advice(reduction)
    if reduction.before_send:
        yield "reduced_after_store", "is only the copy that was sent; the stored history still holds the original"


def _faults_in_advice(reduction: Reduction) -> Iterator[tuple[str, str]]:
    if reduction.next_action == "read_file" and (not reduction.spilled or reduction.can_read_files is False):
        lack = "it has no tool for that" if reduction.spilled else "none was written"
        yield "impossible_next_action", f"tells the model to read a file, but {lack}"
    elif reduction.next_action == "narrow_query" and reduction.spilled and reduction.can_read_files:
        yield "impossible_next_action", "tells the model to query again, although it can read the whole from a file"
