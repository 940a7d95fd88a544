"""`size`: one cap holds for each result, and for a round's total."""

from heapq import nlargest
from typing import Any

from toolwitness.checks.outcome import Outcome
from toolwitness.checks.subjects import Use
from toolwitness.checks.weighing import RoundWeight, Weight, carries_whole, is_whole, weigh
from toolwitness.dialects.shape import format_path
from toolwitness.findings.policy import Policy

_ROUND_IN_EVIDENCE = 12


def judge(use: Use, policy: Policy) -> Outcome | None:
    round_ = weigh(use, policy)
    weight = round_.weights.get(use)
    if weight is None:
        return None
    cap = round_.cap
    evidence: dict[str, Any] = {"cap": cap, "counted_by": weight.counted_by}
    if weight.tokens is not None:
        evidence["tokens"] = weight.tokens
    if weight.measure:
        evidence["bytes"] = weight.measure.bytes

    if weight.marker:
        evidence |= {"marker": weight.marker.text, "reducer": weight.marker.producer, "generic": True}
        if weight.marker.tokens is not None:
            evidence |= {"tokens": weight.marker.tokens, "counted_by": "marker"}
        # A count of text that was already cut is no count of the original.
        already_cut = weight.marker.tokens is None and weight.measure and weight.measure.marker
        counts = {"tokens_before": None if already_cut else evidence.get("tokens"), "tokens_after": weight.delivered}
        evidence |= {name: count for name, count in counts.items() if count}
        message = f"The result of {use.label} was cut for size by {weight.marker.producer}: “{weight.marker.text}”."
        return _overflow("single_result_overflow", use, round_, evidence, message)
    if weight.overflows(cap):
        message = f"The result of {use.label} has {weight.tokens:,} tokens, over the cap of {cap:,}."
        return _overflow("single_result_overflow", use, round_, evidence, message)
    if use in round_.gave:
        message = (
            f"The result of {use.label} fits alone with {weight.tokens:,} tokens, but the {len(round_.weights):,} "
            f"results of its round have {round_.total:,}, over the cap of {cap:,}."
        )
        return _overflow("round_total_overflow", use, round_, evidence, message)
    if use in round_.unproven:
        if error := use.results[0].count_error if use.results else None:
            evidence["count_error"] = error
        return Outcome("token_count_unavailable", weight.origin, (), evidence, _why_unproven(use, weight, cap))
    return Outcome("within_cap", weight.origin, (), evidence)


def is_blocked(use: Use, round_: RoundWeight) -> bool:
    weight = round_.weights.get(use)
    return weight is not None and (weight.overflows(round_.cap) or use in round_.gave)


def _overflow(reason: str, use: Use, round_: RoundWeight, evidence: dict[str, Any], message: str) -> Outcome:
    weight = round_.weights[use]
    if round_.largest is None:
        round_.largest = [
            {"subject": member.label, "tool": member.tool, "tokens": each.tokens, "reduced": bool(each.reduction)}
            for member, each in nlargest(_ROUND_IN_EVIDENCE, round_.weights.items(), key=lambda item: item[1].ceiling)
        ]
    evidence |= {"round": round_.largest, "round_results": len(round_.weights), "round_tokens": round_.total}
    if use.largest_shown and use.largest_shown.origin is weight.origin:
        evidence["result_path"] = format_path(use.largest_shown.result.path)
    if weight.reduction or weight.marker or is_whole(weight, use.refused_chars):
        enforced: bool | None = True
    else:
        enforced = False if is_whole(weight, use.accepted_chars) else None
    latest = use.thread.histories
    still_shown = use.shown_history == latest and carries_whole(weight, use.latest_shown)
    others = (use.reductions[weight.reduction] if weight.reduction else use.marked and use.marked.origin,)
    resolved = latest > use.result_history and not still_shown
    return Outcome(reason, weight.origin, others, evidence, message, enforced, resolved)


def _why_unproven(use: Use, weight: Weight, cap: int) -> str:
    if weight.tokens is not None:
        return f"The result of {use.label} was reduced, but the rest of its round has no token count."
    if weight.measure is None:
        return f"The result of {use.label} has neither a token count nor recorded content."
    scope = "it fits" if weight.ceiling > cap else "its round fits"
    return (
        f"The result of {use.label} has no token count, and its {weight.measure.bytes:,} bytes "
        f"cannot prove that {scope} the cap of {cap:,} tokens."
    )
