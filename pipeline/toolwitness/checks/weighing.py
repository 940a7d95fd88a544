"""How many tokens a result and its round have, as far as that is known, and which results had to give."""

from dataclasses import dataclass, field
from math import inf
from typing import Any

from toolwitness.checks.facts import Measure, Origin, Reduction, ShownResult
from toolwitness.checks.subjects import Use
from toolwitness.dialects.markers import Marker
from toolwitness.findings.policy import Policy


@dataclass(slots=True)
class Weight:
    """One result. A token is at least a byte, so bytes are a ceiling where there is no count."""

    origin: Origin
    measure: Measure | None  # of the original
    tokens: int | None
    counted_by: str | None
    ceiling: float
    reduction: Reduction | None = None  # the latest
    marker: Marker | None = None
    delivered: int = 0  # tokens known to be left after the reduction or cut
    delivered_ceiling: int = 0

    def overflows(self, cap: int) -> bool:
        return self.marker is not None or (self.tokens or 0) > cap


@dataclass(slots=True)
class RoundWeight:
    cap: int
    weights: dict[Use, Weight]
    total: int = 0  # known tokens before any reduction for the round's sake
    ceiling: float = 0
    gave: set[Use] = field(default_factory=set)
    unproven: set[Use] = field(default_factory=set)
    largest_whole: Use | None = None  # of the counted results that were not reduced
    largest: list[dict[str, Any]] | None = None  # as evidence, shared by the round's blocks


def weigh(use: Use, policy: Policy) -> RoundWeight:
    """The round of a call; a call with no round stands alone."""
    if use.round is None:
        return _weigh_round([use], policy)
    if use.round.weight is None:
        use.round.weight = _weigh_round(use.round.members, policy)
    return use.round.weight


def is_whole(weight: Weight, chars: int) -> bool:
    """Whether a text of this length in a history is the original. Wrapping and spacing only ever lengthen it."""
    if weight.measure is None:
        return weight.reduction is None and chars >= 0
    reduced = weight.reduction.measure if weight.reduction else None
    return chars >= weight.measure.chars and (reduced is None or reduced.chars < weight.measure.chars)


def carries_whole(weight: Weight, shown: ShownResult | None) -> bool:
    return shown is not None and shown.measure is not None and is_whole(weight, shown.measure.chars)


def _weigh_round(members: list[Use], policy: Policy) -> RoundWeight:
    weights = {use: weight for use in members if (weight := _weigh_result(use))}
    cap = policy.cap_for(members[0].first.agent)
    for weight in weights.values():
        if weight.reduction and weight.reduction.cap is not None:
            cap = weight.reduction.cap
    round_ = RoundWeight(cap, weights)
    for weight in weights.values():
        oversize = weight.overflows(cap)
        round_.total += weight.delivered if oversize else weight.tokens or 0
        round_.ceiling += weight.delivered_ceiling if oversize else weight.ceiling
    if round_.ceiling > cap:
        whole = [use for use, weight in weights.items() if not (weight.reduction or weight.marker)]
        round_.largest_whole = max(whole, key=lambda use: weights[use].tokens or 0, default=None)
        _share_out(round_)
    return round_


def _share_out(round_: RoundWeight) -> None:
    cap, weights = round_.cap, round_.weights
    left, cut = [], []
    for use, weight in weights.items():
        if weight.overflows(cap):
            cut.append(weight)
        elif weight.tokens is None and weight.ceiling > cap:
            round_.unproven.add(use)
            cut.append(weight)
        elif weight.reduction:
            (round_.gave if round_.total > cap and weight.tokens is not None else round_.unproven).add(use)
            cut.append(weight)
        else:
            left.append(use)
    left.sort(key=lambda use: (-weights[use].ceiling, use.key))
    # Counts alone can prove a block. Then ceilings must prove that the uncounted results fit beside the rest.
    known = sum(weight.delivered for weight in cut) + sum(weights[use].tokens or 0 for use in left)
    possible = sum(weight.delivered_ceiling for weight in cut) + sum(weights[use].ceiling for use in left)
    for use in left:
        if known > cap and (tokens := weights[use].tokens):
            round_.gave.add(use)
            known -= tokens
            possible -= tokens
    for use in left:
        if possible > cap and weights[use].tokens is None:
            round_.unproven.add(use)
            possible -= weights[use].ceiling


def _weigh_result(use: Use) -> Weight | None:
    result = use.results[0] if use.results else None
    reduction = next(reversed(use.reductions)) if use.reductions else None
    origin, measure, tokens = (result.origin, result.measure, result.tokens) if result else (None, None, None)
    if reduction:
        origin = origin or use.reductions[reduction]
        if tokens is None:
            tokens = next(iter(use.reductions)).tokens_before
    elif measure is None and use.largest_shown:  # after a reduction, a history no longer shows the original
        origin, measure = origin or use.largest_shown.origin, use.largest_shown.result.measure
    if origin is None:
        return None

    if tokens is not None:
        weight = Weight(origin, measure, tokens, "producer", tokens)
    elif measure is None:
        weight = Weight(origin, None, None, None, inf)
    elif measure.tokens is not None:
        weight = Weight(origin, measure, measure.tokens, "tokenizer", measure.tokens)
    else:
        weight = Weight(origin, measure, None, "bytes", measure.bytes)

    if reduction:
        weight.reduction = reduction
        _deliver(weight, reduction.tokens_after, reduction.measure)
    elif measure and measure.marker:
        weight.marker = measure.marker
        _deliver(weight, weight.tokens, measure)
    elif use.marked and (cut := use.marked.result.measure):
        weight.marker = cut.marker
        _deliver(weight, None, cut)
    return weight


def _deliver(weight: Weight, tokens: int | None, measure: Measure | None) -> None:
    if tokens is None and measure:
        tokens = measure.tokens
    weight.delivered = tokens or 0
    weight.delivered_ceiling = measure.bytes if tokens is None and measure else weight.delivered
