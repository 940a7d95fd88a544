"""Folds the histories of a thread. Beyond one quick pass, each costs no more than what it adds to the earlier ones."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import islice
from operator import attrgetter
from typing import NamedTuple

from msgspec.structs import force_setattr, replace

from toolwitness.dialects.shape import format_path
from toolwitness.history.incremental.segments import SegmentSummary, moved_path
from toolwitness.history.incremental.shared_lists import ListPool
from toolwitness.history.incremental.summariser import HistorySummary
from toolwitness.history.reading.recent import shared_start
from toolwitness.history.rules.summaries import PairSummary
from toolwitness.history.rules.violations import Violation
from toolwitness.ledger.blocks import HeldBlock
from toolwitness.ledger.calls import CallLedger, path_evidence
from toolwitness.ledger.invocations import CallsById
from toolwitness.ledger.loops import LONGEST_CYCLE
from toolwitness.subjects.base import Cause, Occurrence
from toolwitness.subjects.facts import ExchangeFact, Origin
from toolwitness.subjects.threads import (
    CarriedRecord,
    HistoryViolation,
    MatchedSegment,
    Round,
    ShownRecord,
    ShownResult,
    Thread,
    ToolInvocation,
)
from toolwitness.subjects.tracking import AppendOnly, Table, recheck

_PAIRS, _SEGMENT = attrgetter("pairs"), attrgetter("segment")
_together = cache(frozenset[str].union)  # so that all segments share a few sets


class Namespace(NamedTuple):
    """What the threads with one `id_name` share, so that they never make the same id."""

    calls: AppendOnly[CallsById]
    violations: Table[str, None]  # their digests


class _HistoryPosition(NamedTuple):
    """Where some pairs stand in a history."""

    request: ExchangeFact
    matched: MatchedSegment
    start: int  # the index of the segment's first message
    is_last: bool


class HistoryLedger:
    def __init__(self, thread: Thread, calls: CallLedger, namespace: Namespace) -> None:
        self.pool = ListPool[MatchedSegment](Table())
        self._thread = thread
        self._calls = calls
        self._namespace = namespace
        self._matches = Table[tuple[SegmentSummary, tuple[ToolInvocation, ...]], MatchedSegment]()
        self._violations = Table[str, HistoryViolation]()
        # The start of the latest history, as far as nothing that happens later can match it to other invocations.
        self._settled: list[MatchedSegment] = []
        self._settled_ids: Counter[str] = Counter()  # how often each call id stands in it

    def fold(self, fact: ExchangeFact, history: HistorySummary) -> list[HeldBlock]:
        thread, previous = self._thread, self._thread.latest_history
        self.note_new_history()
        held = [(violation, self._violation(violation, fact.origin)) for violation in history.violations]
        blocks = [block for violation, block in held if violation.is_block]
        matches, effects = self._match_segments(history.segments, fact.origin), _effects_of(fact)
        start, count, last = 0, 0, next(reversed(history.segments), None)
        in_a_row = 0  # rounds up to here with nothing of the user's between them
        for segment in history.segments:
            if segment.pairs:
                matched, count, in_a_row = matches[count], count + 1, in_a_row + 1
                if not (effects <= (applied := matched.applied) and segment.is_sound):
                    place = _HistoryPosition(fact, matched, start, segment is last and count == len(matches))
                    blocks += self.take_pairs(segment.pairs, matched.invocations, fact.origin, place)
                    matched.applied = _together(applied, effects)
                    self._calls.loops.note_shown(matches[count - min(in_a_row, LONGEST_CYCLE + 1) : count], fact.origin)
                elif matched.history is not previous:  # it is back after an absence
                    recheck(each for each in matched.invocations if each in thread.resolved_blocks)
            if segment.has_user_content or not segment.pairs:
                in_a_row = 0
            start += segment.length
        if fact.sent and last and last.pairs and not fact.has_gaps:
            self._calls.deliveries.note_omissions(matches[-1], fact)
        thread.latest_history = self.pool.share(matches)
        self._mark_latest_history()
        return blocks

    def note_new_history(self) -> None:
        self._thread.histories += 1
        self._thread.has_named_fault = False
        recheck(self._thread.open_blocks)

    def take_pairs(
        self,
        pairs: Sequence[PairSummary],
        invocations: Sequence[ToolInvocation],
        origin: Origin,
        place: _HistoryPosition | None = None,
    ) -> list[HeldBlock]:
        """Those of a history's segment or, with no `place`, of a reply."""
        blocks, both = [], list(zip(pairs, invocations, strict=True))
        rounds = {pair.round: invocation.round for pair, invocation in both if invocation.round and pair.call}
        for pair, invocation in both:
            invocation.matched = place.matched if place else invocation.matched
            if pair.gap == "hidden":
                invocation.hidden = True
            if pair.tool and not invocation.tool:
                invocation.tool = pair.tool
            if invocation.round is None:
                self._calls.rounds.join(invocation, rounds.setdefault(pair.round, Round(self._thread, None)))
            blocks += self._take_halves(pair, invocation, origin, place)
        return blocks

    def note_undoing(self) -> None:
        """Called after facts have been undone, so that an earlier history may be the latest again."""
        self._settled, self._settled_ids = [], Counter()
        self._mark_latest_history()

    def clear(self) -> None:
        for matched in self._matches.values():
            force_setattr(matched, "history", None)

    def _mark_latest_history(self) -> None:
        """The marks follow from the thread's latest history, so they are made again and not undone."""
        latest = self._thread.latest_history
        for matched in latest:
            force_setattr(matched, "history", latest)

    def _match_segments(self, segments: Iterable[SegmentSummary], origin: Origin) -> list[MatchedSegment]:
        """One for each segment that has pairs. Matching resumes where the history still equals the latest one."""
        with_pairs, settled, invocations = list(filter(_PAIRS, segments)), self._settled, self._calls.invocations
        kept = shared_start(with_pairs, list(map(_SEGMENT, settled)))
        while len(settled) > kept:
            self._settled_ids.subtract(pair.call_id for pair in settled.pop().segment.pairs)
        for segment in with_pairs[kept:]:
            if (known := invocations.known_exactly(segment.pairs, self._settled_ids)) is None:
                break
            settled.append(self._matched(segment, known))
        rest = with_pairs[len(settled) :]
        found = iter(invocations.for_history([pair for each in rest for pair in each.pairs], origin, self._settled_ids))
        return settled + [self._matched(each, tuple(islice(found, len(each.pairs)))) for each in rest]

    def _matched(self, segment: SegmentSummary, invocations: tuple[ToolInvocation, ...]) -> MatchedSegment:
        key = segment, invocations
        return self._matches.get(key) or self._matches.setdefault(key, MatchedSegment(len(self._matches), *key))

    def _take_halves(
        self, pair: PairSummary, invocation: ToolInvocation, origin: Origin, place: _HistoryPosition | None
    ) -> list[HeldBlock]:
        calls, blocks = self._calls, []
        if pair.call:
            calls.see_call(invocation, pair.call_id, pair.call, origin, "history" if place else "reply")
            if calls.check_arguments(invocation, pair.call, pair.call_path, origin):
                blocks.append(HeldBlock(invocation, "arguments", "invalid_arguments"))
        placed = _as_placed(pair, place) if place else pair
        if result := placed.result:
            if place:
                calls.rounds.note_carrier(invocation)
            if self._see_result(invocation, seen := ShownResult(origin, result)) and place:
                invocation.carried = _carried(invocation, seen, place.request)
        if place and place.request.sent and not invocation.delivery:
            calls.deliveries.note_request(invocation, placed, place.request, is_latest=place.is_last)
        for fault in pair.faults:
            evidence = path_evidence(call_path=fault.call_path, result_path=fault.result_path)
            evidence |= {"cause": "id_mismatch"} if fault.id_mismatch else {}
            calls.note_fault(invocation, fault.reason, origin, fault.detail, evidence)
            blocks.append(HeldBlock(invocation, "pairing", fault.reason))
        return blocks

    def _see_result(self, invocation: ToolInvocation, seen: ShownResult) -> bool:
        """Returns whether it is the tool's own, and no placeholder."""
        result, answer, shown = seen.result, invocation.answer, invocation.shown
        if result.added:
            if not answer.placeholder:
                invocation.answer = replace(answer, placeholder=seen.origin)
            return False
        if shown is None:
            if answer.repaired and not answer.results:
                return False  # the result that a reported repair added, replayed
            if not answer.results:
                invocation.answer = replace(answer, history=self._thread.histories)
            shown = ShownRecord(first=seen.origin, largest=seen)
            self._calls.loops.note_answer(invocation, result.size, is_error=result.is_error)
        elif result.chars > shown.largest.result.chars:
            shown = replace(shown, largest=seen)
        if shown.largest is seen:
            self._calls.note_tokens(result.size)
        if result.size and result.size.marker and shown.marked is None:
            shown = replace(shown, marked=seen)
        invocation.shown = shown
        return True

    def _violation(self, violation: Violation, origin: Origin) -> HeldBlock:
        thread = self._thread
        if subject := self._violations.get(violation.digest):
            subject.reasons |= frozenset(violation.reasons)
            subject.occurrence = replace(subject.occurrence, latest=origin, history=thread.histories)
        else:
            last = thread.attempts[-1] if thread.attempts else None
            retried = last and last.fact.route and last.fact.route.retry_of is not None
            evidence = {"path": format_path(violation.path), "type": violation.type}
            is_taken = violation.digest in self._namespace.violations
            self._namespace.violations[violation.digest] = None
            subject = self._violations[violation.digest] = HistoryViolation(
                key=("block", thread.id_name, violation.digest, *((thread.name,) if is_taken else ())),
                label=violation.type,
                first=origin,
                tool=violation.tool,
                thread=thread,
                check=violation.check,
                reasons=frozenset(violation.reasons),
                occurrence=Occurrence(origin, origin, thread.histories, violation.detail, evidence),
                recovery=Cause("recovery", last.key) if last and retried else None,
            )
        return HeldBlock(subject, violation.check, is_blamed="refused_part" in violation.reasons)


def _as_placed(pair: PairSummary, place: _HistoryPosition) -> PairSummary:
    """With the paths that it has in this history. A sound segment is summarised once, wherever it moves to."""
    if not (moved := place.start - place.matched.segment.start):
        return pair
    call, result = pair.call_path, pair.result
    return replace(
        pair,
        call_path=call and moved_path(call, int(call[1]) + moved),
        result=result and replace(result, path=moved_path(result.path, int(result.path[1]) + moved)),
    )


def _effects_of(request: ExchangeFact) -> frozenset[str]:
    """What a history does to the invocations that it holds."""
    overflowed = request.outcome == "context_overflow"
    effects = {"seen": True, "sent": request.sent, "accepted": request.accepted, "overflowed": overflowed}
    return frozenset(name for name, applies in effects.items() if applies)


def _carried(invocation: ToolInvocation, seen: ShownResult, request: ExchangeFact) -> CarriedRecord:
    before, chars = invocation.carried, seen.result.chars
    is_resent = invocation.reductions and request.sent and chars > (before.resent.result.chars if before.resent else -1)
    overflowed = not request.accepted and request.outcome == "context_overflow"
    return CarriedRecord(
        latest=seen.result,
        latest_in=invocation.matched,
        accepted_chars=max(before.accepted_chars, chars if request.accepted else -1),
        refused_chars=max(before.refused_chars, chars if overflowed else -1),
        resent=seen if is_resent else before.resent,
    )
