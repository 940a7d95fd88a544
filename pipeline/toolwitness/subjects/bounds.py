"""What a provider's count of a request proves about the results with which that request ends."""

from toolwitness.subjects.facts import ExchangeFact
from toolwitness.subjects.threads import CountedRequest, ToolInvocation, Weight

_FRAMING = 200  # tokens that a provider may add around each call and its result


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


def _growth(counted: CountedRequest) -> int | None:
    """By how many tokens the request exceeds the one before it, if it only adds this round to that one."""
    fact, previous, segment = counted.fact, counted.previous, counted.matched.segment
    if previous is None or segment.has_user_content or fact.has_gaps or previous.has_gaps:
        return None
    if (fact.origin.model, fact.preamble) != (previous.origin.model, previous.preamble) or previous.used_server_tools:
        return None
    if _signatures(fact) != _signatures(previous) + [message.signature for message in segment.messages]:
        return None
    return (fact.input_tokens or 0) - (previous.input_tokens or 0)


def _signatures(fact: ExchangeFact) -> list[int]:
    segments = fact.history.segments if fact.history else ()
    return [message.signature for segment in segments for message in segment.messages]


def _shown_chars(counted: CountedRequest) -> dict[ToolInvocation, int]:
    pairs = zip(counted.matched.invocations, counted.matched.segment.pairs, strict=True)
    return {invocation: pair.result.chars for invocation, pair in pairs if pair.result}
