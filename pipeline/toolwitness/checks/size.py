"""`size`: one cap holds for each result, and for a round's total."""

from heapq import nlargest
from typing import Any

from toolwitness.dialects.frameworks.markers import Marker
from toolwitness.dialects.shape import format_path
from toolwitness.findings.policy import Policy
from toolwitness.subjects.outcome import Outcome
from toolwitness.subjects.threads import RoundWeight, ToolInvocation, Weight
from toolwitness.subjects.weights import carries_whole, is_whole, weigh

_ROUND_IN_EVIDENCE = 12


def judge(invocation: ToolInvocation, policy: Policy) -> Outcome | None:
    round_ = weigh(invocation, policy)
    weight = round_.weights.get(invocation)
    if weight is None:
        return None
    cap = round_.cap if invocation in round_.over_cap else weight.cap
    evidence: dict[str, Any] = {"cap": cap, "counted_by": weight.counted_by}
    if weight.tokens is not None:
        evidence["tokens"] = weight.tokens
    if weight.size:
        evidence["bytes"] = weight.size.bytes

    if weight.marker:
        _note_cut(evidence, weight, weight.marker)
        message = (
            f"The result of {invocation.label} was cut for size by {weight.marker.producer}: “{weight.marker.text}”."
        )
        return _overflow("single_result_overflow", invocation, round_, evidence, message)
    at_least = "at least " * (weight.tokens is None)
    if at_least and (weight.overflows or invocation in round_.over_cap):
        counted_by = "words" if weight.counted_by == "bytes" else weight.counted_by
        evidence |= {"tokens_at_least": weight.least, "counted_by": counted_by}
    elif weight.counted_by == "provider":
        evidence["tokens_at_most"] = int(weight.ceiling)
    if weight.overflows:
        message = f"The result of {invocation.label} has {at_least}{weight.least:,} tokens, over the cap of {cap:,}."
        return _overflow("single_result_overflow", invocation, round_, evidence, message)
    if invocation in round_.over_cap:
        message = (
            f"The result of {invocation.label} fits alone with {at_least}{weight.least:,} tokens, but the "
            f"{len(round_.weights):,} results of its round have {at_least}{round_.total:,}, over the cap of {cap:,}."
        )
        return _overflow("round_total_overflow", invocation, round_, evidence, message)
    if invocation in round_.unproven:
        if error := invocation.results[0].count_error if invocation.results else None:
            evidence["count_error"] = error
        return Outcome(
            "token_count_unavailable", weight.origin, (), evidence, _why_unproven(invocation, weight, round_)
        )
    return Outcome("within_cap", weight.origin, (), evidence)


def _overflow(
    reason: str, invocation: ToolInvocation, round_: RoundWeight, evidence: dict[str, Any], message: str
) -> Outcome:
    weight = round_.weights[invocation]
    if round_.largest is None:
        round_.largest = [
            {"subject": member.label, "tool": member.tool, "tokens": each.tokens, "reduced": bool(each.reduction)}
            for member, each in nlargest(_ROUND_IN_EVIDENCE, round_.weights.items(), key=lambda item: item[1].ceiling)
        ]
    evidence |= {"round": round_.largest, "round_results": len(round_.weights), "round_tokens": round_.total}
    shown = invocation.shown
    if shown and shown.largest.origin is weight.origin:
        evidence["result_path"] = format_path(shown.largest.result.path)
    if weight.reduction or weight.marker or (shown and is_whole(weight, invocation.carried.refused_chars)):
        enforced: bool | None = True
    else:
        enforced = False if shown and is_whole(weight, invocation.carried.accepted_chars) else None
    marked = shown.marked.origin if shown and shown.marked else None
    others = (invocation.reductions[weight.reduction] if weight.reduction else marked,)
    still_shown = carries_whole(weight, invocation.result_in_latest_history)
    resolved = invocation.thread.histories > invocation.answer.history and not still_shown
    return Outcome(reason, weight.origin, others, evidence, message, enforced, resolved)


def _why_unproven(invocation: ToolInvocation, weight: Weight, round_: RoundWeight) -> str:
    if weight.tokens is not None:
        return f"The result of {invocation.label} was reduced, but the rest of its round has no token count."
    if weight.size is None:
        return f"The result of {invocation.label} has neither a token count nor recorded content."
    scope, cap = ("it fits", weight.cap) if weight.ceiling > weight.cap else ("its round fits", round_.cap)
    return (
        f"The result of {invocation.label} has no token count, and its {weight.size.bytes:,} bytes "
        f"cannot prove that {scope} the cap of {cap:,} tokens."
    )


def _note_cut(evidence: dict[str, Any], weight: Weight, marker: Marker) -> None:
    evidence |= {"marker": marker.text, "reducer": marker.producer, "generic": True}
    if marker.tokens is not None:
        evidence |= {"tokens": marker.tokens, "counted_by": "marker"}
    # If the recorded text was already cut, its token count says nothing about the original.
    already_cut = marker.tokens is None and weight.size and weight.size.marker
    counts = {"tokens_before": None if already_cut else evidence.get("tokens"), "tokens_after": weight.delivered}
    evidence |= {name: count for name, count in counts.items() if count}
