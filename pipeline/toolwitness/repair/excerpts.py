"""Repairs only the segments of a long history that have a fault, and reuses the result while they are unchanged."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from toolwitness.dialects.providers.pointers import pointers_in
from toolwitness.events.models import HistorySnapshot, ModelCall
from toolwitness.events.values import canonical
from toolwitness.history.incremental.segments import Segment
from toolwitness.history.incremental.summariser import HistorySummary, SegmentedHistory, last_with_user_content
from toolwitness.history.reading.exchange import Exchange
from toolwitness.history.reading.raw_messages import MessageList
from toolwitness.history.rules.blame import is_explained, may_point
from toolwitness.history.rules.flaws import refused_flaws
from toolwitness.history.rules.violations import TEMPLATE, Violation, suspects_in, turn_rules
from toolwitness.repair.edits import RepairResult, UnboundThinking
from toolwitness.repair.mending import mend


class ExcerptMender:
    """Returns the same edits and patch as `mend`, but no repaired copy. Use one instance for each conversation."""

    def __init__(self) -> None:
        self._latest: dict[str | None, tuple[object, RepairResult, int]] = {}  # by thread: the key, repair and size

    @property
    def memory(self) -> int:
        return sum(size for _, _, size in self._latest.values())

    def mend(self, event: ModelCall | HistorySnapshot, exchange: Exchange, summary: HistorySummary) -> RepairResult:
        history = exchange.history
        assert isinstance(history, SegmentedHistory)
        body = exchange.body
        given = body.get(history.key) if isinstance(body, dict) else body
        kept = _segments_needed(exchange, history, summary)
        if kept is None or not isinstance(given, list | MessageList):  # a patch to JSON text replaces all of it
            return mend(event)
        places = [place for n in sorted(kept) for place in range(history.starts[n], history.starts[n + 1])]
        answer = exchange.answer and (exchange.answer.accepted, exchange.answer.outcome, exchange.answer.error)
        terms = exchange.sent, exchange.provider, exchange.model, answer, type(body) is dict
        digests = [history.messages.digests[place] for place in places]
        key = terms, history.dialect, history.key, history.partial, history.has_gaps, places, digests
        thread = event.thread or event.agent
        latest_key, repair, _ = self._latest.get(thread, (None, None, 0))
        if repair is None or key != latest_key:
            # The messages that are left out become nulls, which keeps the positions of the others.
            messages: list[Any] = [None] * (places[-1] + 1)
            for place in places:
                messages[place] = history.messages[place]
            request = body | {history.key: messages} if isinstance(body, dict) else messages
            changes = {"request": request} if isinstance(event, ModelCall) else {"messages": messages}
            repair = mend(event.model_copy(update=changes | {"dialect": history.dialect.name}))
            edits = tuple(edit._replace(before=None, after=None) for edit in repair.edits)
            repair = replace(repair, mended=None, edits=edits)
            self._latest[thread] = key, repair, 2 * len(canonical(repair.patch)) + 100 * len(places) + 500 * len(edits)
        return replace(repair, unbound_thinking=_with_skipped_segments(repair.unbound_thinking, history, kept))


def _segments_needed(exchange: Exchange, history: SegmentedHistory, summary: HistorySummary) -> set[int] | None:
    """The indexes of the segments that bear on the repair. None if any of them may."""
    segments = history.segments
    needed = {n for n, segment in enumerate(summary.segments) if not segment.is_sound}
    # A refusal's pointers and the rules about flaws reach across the whole request.
    is_unexplained = may_point(exchange) and not is_explained(exchange, summary.blocks())
    if is_unexplained or history.has_unknown_tools or any(refused_flaws(exchange)):
        return None
    if any(each.check == "tools" or each.type == TEMPLATE for each in summary.violations):
        return None
    if pointers_in(exchange.refusal_text("refused_pairing") or "").reason == "duplicate_call_id":
        return None
    if summary.violations:
        suspects = {n for n, segment in enumerate(segments) if segment.has_suspects}
        if _reach_across(summary.violations, [segments[n] for n in suspects]):
            return None
        needed |= suspects
        needed |= {bisect_right(history.starts, int(each.path[1])) - 1 for each in summary.violations}
    # Some rules depend on how the history opens, where the user last spoke, or whether part of it is on the server.
    if any(turn_rules(exchange)) or any(segments[n].has_server_calls for n in needed):
        needed |= {0, max(last_with_user_content(segments), 0), len(segments) - 1}
    needed.add(next((n for n, segment in enumerate(segments) if segment.refers_to_server), min(needed)))
    return _with_neighbours(needed, segments)


def _with_neighbours(needed: set[int], segments: list[Segment]) -> set[int]:
    kept = set(needed)
    for n in needed:
        # Keep the neighbouring segments too, and further ones for as long as a segment ends with a model's message.
        before, after = n - 1, n + 1
        while before > 0 and before not in kept and _ends_with_model(segments[before]):
            kept.add(before)
            before -= 1
        while after + 1 < len(segments) and after not in kept and _ends_with_model(segments[after]):
            kept.add(after)
            after += 1
        kept |= {max(before, 0), min(after, len(segments) - 1)}
    return kept


def _ends_with_model(segment: Segment) -> bool:
    return next((each.turn.role == "assistant" for each in reversed(segment.messages) if each.turn), True)


def _with_skipped_segments(
    unbound: UnboundThinking | None, history: SegmentedHistory, kept: set[int]
) -> UnboundThinking | None:
    """Add the signed thinking blocks of the segments that were left out."""
    if unbound is None:
        return None
    placed = enumerate(zip(history.segments, history.starts, strict=False))
    rest = [
        (segment, start)
        for n, (segment, start) in placed
        if segment.signed_thinking and start >= unbound.after and n not in kept
    ]
    if not rest:
        return unbound
    first = rest[0][0].first_signed_thinking(rest[0][1])
    if unbound.first and int(unbound.first[1]) < int(first[1]):
        first = unbound.first
    return UnboundThinking(unbound.after, first, unbound.blocks + sum(segment.signed_thinking for segment, _ in rest))


def _reach_across(violations: Sequence[Violation], suspects: list[Segment]) -> bool:
    """A foreign call is compared with every other call, and of several equal turns only the first is reported."""
    blocks = (
        block for segment in suspects for each in segment.messages if each.turn for block in suspects_in(each.turn)
    )
    return any(block.kind == "foreign_tool" for block in blocks) or any(
        "refused_part" in each.reasons or (len(each.path) == 2 and each.type == "assistant") for each in violations
    )
