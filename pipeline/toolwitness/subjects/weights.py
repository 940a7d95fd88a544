"""How many tokens a result and its round have, as far as that is known, and which results are over the cap."""

from collections.abc import Collection
from math import inf

from toolwitness.findings.policy import Policy
from toolwitness.history.rules.summaries import ResultSummary, TextSize
from toolwitness.subjects.bounds import least_tokens, most_tokens
from toolwitness.subjects.threads import CountedRequest, RoundWeight, ToolInvocation, Weight


def weigh(invocation: ToolInvocation, policy: Policy) -> RoundWeight:
    """The round of a call; a call with no round stands alone."""
    if (round_ := invocation.round) is None:
        return _weigh_round([invocation], None, policy)
    weight = round_.weight or _weigh_round(round_.members, round_.counted_in, policy)
    # It takes a sixth of a step's memory, so it is kept only where it will be asked for again.
    if len(round_.members) > 1 or invocation in invocation.thread.oversize:
        round_.weight = weight
    return weight


def is_over_cap(invocation: ToolInvocation, round_: RoundWeight) -> bool:
    weight = round_.weights.get(invocation)
    return weight is not None and (weight.overflows or invocation in round_.over_cap)


def is_whole(weight: Weight, chars: int) -> bool:
    """Whether a text of this length in a history is the original. Wrapping and spacing only ever lengthen it."""
    if weight.size is None:
        return weight.reduction is None and chars >= 0
    reduced = weight.reduction.size if weight.reduction else None
    return chars >= weight.size.chars and (reduced is None or reduced.chars < weight.size.chars)


def carries_whole(weight: Weight, shown: ResultSummary | None) -> bool:
    return shown is not None and shown.size is not None and is_whole(weight, shown.size.chars)


def _weigh_round(members: list[ToolInvocation], counted: CountedRequest | None, policy: Policy) -> RoundWeight:
    weights = {invocation: weight for invocation in members if (weight := _weigh_result(invocation))}
    lowest, highest = _give_caps(weights, policy.cap_for(members[0].first.agent), policy)
    _allow_for_masking(weights.values(), highest)
    round_ = RoundWeight(highest, weights)
    needs_counts = counted and sum(each.ceiling for each in weights.values()) > lowest
    most = _apply_counts(round_, counted) if counted and needs_counts else inf
    for weight in weights.values():
        oversize = weight.overflows
        round_.total += weight.delivered if oversize else weight.least
        round_.ceiling += weight.delivered_ceiling if oversize else weight.ceiling
    if min(most, round_.ceiling) > highest:
        whole = [invocation for invocation, weight in weights.items() if not (weight.reduction or weight.marker)]
        round_.largest_whole = max(whole, key=lambda invocation: weights[invocation].least, default=None)
        _share_out(round_)
    elif lowest < highest:  # the round fits, but a result with no count may be over its own cap
        round_.unproven.update(each for each, one in weights.items() if one.ceiling > one.cap and not one.overflows)
    return round_


def _give_caps(weights: dict[ToolInvocation, Weight], cap: int, policy: Policy) -> tuple[int, int]:
    """Returns the lowest and the highest. `cap` is the agent's."""
    for weight in weights.values():
        if weight.reduction and weight.reduction.cap is not None:
            cap = weight.reduction.cap
    lowest = highest = cap
    for invocation, weight in weights.items():
        is_stated = weight.reduction and weight.reduction.cap is not None
        weight.cap = cap if is_stated else policy.tool_caps.get(invocation.tool or "", cap)
    if policy.tool_caps and (caps := [weight.cap for weight in weights.values()]):
        lowest, highest = min(caps), max(caps)
    return lowest, highest


def _allow_for_masking(weights: Collection[Weight], cap: int) -> None:
    """A tokenizer never saw the masked values. Where they could decide the matter, its count is only a floor."""
    unseen = {each: each.size.masked_bytes for each in weights if each.size and each.counted_by == "tokenizer"}
    if not any(unseen.values()):
        return
    total = sum(each.least for each in weights)
    decides_round = total <= cap < total + sum(unseen.values())
    for weight, size in unseen.items():
        if size and (decides_round or weight.least <= weight.cap < weight.least + size):
            weight.floor, weight.tokens, weight.ceiling = weight.least, None, weight.least + size


def _apply_counts(round_: RoundWeight, counted: CountedRequest) -> float:
    """Narrow the bounds of the results that have no count of their own. Returns a bound on their total."""
    uncounted = {each: weight for each, weight in round_.weights.items() if weight.tokens is None}
    if not uncounted or len(uncounted) < len(round_.weights):
        return inf
    most = most_tokens(counted, uncounted) or inf
    for invocation, weight in uncounted.items():
        if weight.ceiling > weight.cap and (least := least_tokens(counted, invocation)) > max(weight.floor, weight.cap):
            weight.floor, weight.counted_by = least, "provider"
        elif most <= weight.cap:
            weight.ceiling, weight.counted_by = min(most, weight.ceiling), "provider"
    return most


def _share_out(round_: RoundWeight) -> None:
    """Decide which results of a round that may exceed the cap are over it, and which cannot be told. Largest first."""
    cap, weights = round_.cap, round_.weights
    left, cut = [], []
    for invocation, weight in weights.items():
        if weight.overflows:
            cut.append(weight)
        elif weight.tokens is None and weight.ceiling > weight.cap:
            round_.unproven.add(invocation)
            cut.append(weight)
        elif weight.reduction:
            (round_.over_cap if round_.total > cap and weight.tokens is not None else round_.unproven).add(invocation)
            cut.append(weight)
        else:
            left.append(invocation)
    left.sort(key=lambda invocation: (-weights[invocation].ceiling, invocation.key))
    # Counts alone can prove a block. Then ceilings must prove that the uncounted results fit beside the rest.
    known = sum(weight.delivered for weight in cut) + sum(weights[invocation].least for invocation in left)
    possible = sum(weight.delivered_ceiling for weight in cut) + sum(weights[invocation].ceiling for invocation in left)
    for invocation in left:
        if known > cap and (tokens := weights[invocation].least):
            round_.over_cap.add(invocation)
            known -= tokens
            possible -= weights[invocation].ceiling
    for invocation in left:
        if possible > cap and weights[invocation].tokens is None and invocation not in round_.over_cap:
            round_.unproven.add(invocation)
            possible -= weights[invocation].ceiling


def _weigh_result(invocation: ToolInvocation) -> Weight | None:
    results, shown = invocation.answer.results, invocation.shown
    result = results[0] if results else None
    reduction = next(reversed(invocation.reductions)) if invocation.reductions else None
    origin, size, tokens = (result.origin, result.size, result.tokens) if result else (None, None, None)
    if reduction:
        origin = origin or invocation.reductions[reduction]
        if tokens is None:
            tokens = next(iter(invocation.reductions)).tokens_before
    elif size is None and shown:  # after a reduction, a history no longer shows the original
        origin, size = origin or shown.largest.origin, shown.largest.result.size
    if origin is None:
        return None

    if tokens is not None:
        weight = Weight(origin, size, tokens, "producer", tokens)
    elif size is None:
        words = origin.node.role.result_words if origin.node else 0
        least, counted_by = max((words, "bytes"), (invocation.least_tokens, "provider"))
        weight = Weight(origin, None, None, counted_by if least else None, inf, floor=least)
    elif size.tokens is not None:
        weight = Weight(origin, size, size.tokens, "tokenizer", size.tokens)
    else:
        weight = Weight(origin, size, None, "bytes", size.bytes, floor=size.words)

    if reduction:
        weight.reduction = reduction
        _deliver(weight, reduction.tokens_after, reduction.size)
    elif size and size.marker:
        weight.marker = size.marker
        _deliver(weight, weight.tokens, size)
    elif shown and shown.marked and (cut := shown.marked.result.size):
        weight.marker = cut.marker
        _deliver(weight, None, cut)
    return weight


def _deliver(weight: Weight, tokens: int | None, size: TextSize | None) -> None:
    if tokens is None and size:
        tokens = size.tokens
    weight.delivered = tokens or 0
    weight.delivered_ceiling = size.bytes if tokens is None and size else weight.delivered
