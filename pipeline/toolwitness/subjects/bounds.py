"""What a provider's count of a request proves about the results with which that request ends."""

from toolwitness.dialects.shape import Block
from toolwitness.subjects.differences import signatures
from toolwitness.subjects.facts import ExchangeFact
from toolwitness.subjects.threads import CountedRequest, ModelAttempt, ToolInvocation, Weight

_FRAMING = 200  # tokens that a provider may add around each call and its result
_SAME_COUNT = 0.9  # a router's hosts count one request a little differently


def most_tokens(counted: CountedRequest, weights: dict[ToolInvocation, Weight]) -> int | None:
    """The most tokens that the round's results can have together, if the request held each of them whole."""
    fact, shown = counted.fact, _shown_chars(counted)
    for invocation, weight in weights.items():
        if weight.size is None or weight.reduction or weight.marker or shown.get(invocation, -1) < weight.size.chars:
            return None
    growth = _growth(counted)
    most = fact.input_tokens if growth is None else growth
    # A count below the words of the results shows that the provider did not read them all, or does not count.
    if not most or fact.auto_truncation or fact.clears_input or most < sum(each.least for each in weights.values()):
        return None
    return most


def least_tokens(counted: CountedRequest, invocation: ToolInvocation) -> int:
    """How much of the request's growth nothing but this result can account for."""
    growth, previous = _growth(counted), counted.previous
    if growth is None or previous is None or previous.usage.output is None or counted.fact.used_server_tools:
        return 0
    rest, own = previous.usage.output, 0
    for each, pair in zip(counted.matched.invocations, counted.matched.segment.pairs, strict=True):
        if pair.result is None or pair.result.size is None:
            return 0
        own += pair.result.size.bytes * (each is invocation)
        rest += _FRAMING + pair.result.size.bytes * (each is not invocation)
    # More tokens than bytes are not those of its text.
    return growth - rest if 0 < growth - rest <= own else 0


def unexplained_growth(previous: ModelAttempt, attempt: ModelAttempt) -> int:
    """The fewest tokens that came into a run between two model calls, apart from the first one's reply."""
    (before, _, reply, *_), now = previous.usage, attempt.usage.input
    traces = {each.first.node and each.first.node.trace for each in (previous, attempt)}
    if before and now and reply and len(traces) == 1 and _is_alike(previous.fact, attempt.fact):
        return max(now - before - reply - _FRAMING, 0)
    return 0


def has_fallen(previous: ExchangeFact, fact: ExchangeFact) -> bool:
    """Whether the provider counted clearly fewer tokens, though the history only grew."""
    # A gateway may leave the cached tokens out of its count.
    most = (fact.input_tokens or 0) + (fact.usage.cached or 0) + (fact.usage.written or 0)
    if most + _FRAMING > _SAME_COUNT * (previous.input_tokens or 0) or fact.has_gaps or not _is_alike(previous, fact):
        return False
    old, messages = signatures(previous), fact.messages
    if not old or len(messages) <= len(old) or signatures(fact)[: len(old)] != old:
        return False
    # Once the user speaks again, providers drop the model's earlier reasoning. A span may not show that it had any.
    turns = [each.turn for each in messages[len(old) :] if each.turn]
    spoke = any(turn.role == "user" and any(isinstance(part, Block) for part in turn.parts) for turn in turns)
    return not (spoke and (fact.origin.node or any(each.has_reasoning for each in messages)))


def _is_alike(previous: ExchangeFact, fact: ExchangeFact) -> bool:
    """Whether only their histories can make their counts differ."""
    is_same = (fact.origin.model, fact.preamble) == (previous.origin.model, previous.preamble)
    return is_same and fact.served_by == previous.served_by and not previous.used_server_tools


def _growth(counted: CountedRequest) -> int | None:
    """By how many tokens the request exceeds the one before it, if it only adds this round to that one."""
    fact, previous, segment = counted.fact, counted.previous, counted.matched.segment
    if previous is None or segment.has_user_content or fact.has_gaps or previous.has_gaps:
        return None
    if not _is_alike(previous, fact):
        return None
    if signatures(fact) != signatures(previous) + [message.signature for message in segment.messages]:
        return None
    return (fact.input_tokens or 0) - (previous.input_tokens or 0)


def _shown_chars(counted: CountedRequest) -> dict[ToolInvocation, int]:
    pairs = zip(counted.matched.invocations, counted.matched.segment.pairs, strict=True)
    return {invocation: pair.result.chars for invocation, pair in pairs if pair.result}
