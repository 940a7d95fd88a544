"""Keeps both sides of what a thread passes on: what a model or a tool wrote, and what the next request held."""

from collections.abc import Sequence

from toolwitness.history.rules.summaries import PairSummary
from toolwitness.subjects.facts import ExchangeFact, Origin, ResultFact
from toolwitness.subjects.threads import FirstRequest, MatchedSegment, ToolInvocation, WrittenCall
from toolwitness.subjects.tracking import Table


class Deliveries:
    def __init__(self) -> None:
        self._returned = Table[int, ToolInvocation]()  # the latest call to return each content

    def note_reply(self, pairs: Sequence[PairSummary], invocations: tuple[ToolInvocation, ...], origin: Origin) -> None:
        for pair, invocation in zip(pairs, invocations, strict=True):
            if pair.call and not pair.result and not invocation.written:
                invocation.written = WrittenCall(origin, pair.call, pair.call_path, invocations)

    def note_result(self, invocation: ToolInvocation, fact: ResultFact) -> None:
        if fact.size:
            self._returned[fact.size.sketch.signature] = invocation

    def note_request(
        self, invocation: ToolInvocation, pair: PairSummary, request: ExchangeFact, *, is_latest: bool
    ) -> None:
        size = pair.result and pair.result.size
        source = self._returned.get(size.sketch.signature) if size else None
        invocation.delivery = FirstRequest(request, pair, is_latest, None if source is invocation else source)

    def note_omissions(self, latest: MatchedSegment, request: ExchangeFact) -> None:
        """Of the calls that belong to the round with which a whole request ends."""
        pairs = zip(latest.invocations, latest.segment.pairs, strict=True)
        kept = [each for each, pair in pairs if pair.call]
        written = next((each.written for each in kept if each.written), None)
        # As many calls under other ids have only been renamed.
        if written and len(kept) < len(written.siblings):
            signatures = {each.call.summary.signature for each in kept if each.call}
            for sibling in written.siblings:
                if sibling.written and not sibling.delivery and sibling.written.call.signature not in signatures:
                    sibling.delivery = FirstRequest(request, None, True)
