"""Reading a conversation's histories at a cost that follows what is new in each.

An agent sends its whole history with every request. Here a message is read once and then known by its digest, and a
segment of known messages is paired once. Neither depends on its position, so both survive a moving cache marker, a
sliding window and a compaction.
"""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from operator import attrgetter
from typing import Any, NamedTuple, TypeAlias, TypeVar

from msgspec.structs import replace

from toolwitness.dialects import Dialect
from toolwitness.dialects.shape import Flaw, Turn
from toolwitness.events.models import HistorySnapshot, ModelCall
from toolwitness.history.incremental.segments import (
    KnownMessage,
    Segment,
    SegmentSummary,
    moved_path,
    stretches_to_merge,
)
from toolwitness.history.incremental.shared_lists import ListPool, SharedList
from toolwitness.history.reading.exchange import (
    Exchange,
    ExchangeReader,
    History,
    has_unknown_tool,
    read_flaws,
    read_turn,
)
from toolwitness.history.reading.raw_messages import MessageList
from toolwitness.history.reading.recent import shared_start
from toolwitness.history.rules.matching import starts_round
from toolwitness.history.rules.pairing import PairingTerms, Sequel, pair_reply, pair_turns, terms_for
from toolwitness.history.rules.replies import misfits
from toolwitness.history.rules.summaries import (
    PairSummary,
    Sizes,
    stripped,
    summarise_pair,
    unmarked_json,
    values_bytes,
)
from toolwitness.history.rules.violations import Violation, find_violations

T = TypeVar("T", PairSummary, Violation)
_Summaries: TypeAlias = dict[Segment | tuple[Segment, int, Sequel], SegmentSummary]  # with the place, if that matters

_HAS_BLOCK = attrgetter("has_block")
_REASONING = (b'"reasoning', b'thinking"', b'"thought', b"<think>")

# Roughly the bytes that each thing takes, as tests/audit/test_memory.py checks.
_DIGEST_BYTES = 100
_MESSAGE_BYTES = 250
_PART_BYTES = 300
_SEGMENT_BYTES = 400
_SUMMARY_BYTES = 250
_PAIR_BYTES = 1200  # with what the ledger makes of it
_POINTER_BYTES = 8


class SegmentedHistory(History):
    """A history whose turns are stripped of their payloads, and are put together only if something asks for them."""

    known_flaws: dict[bytes, tuple[Flaw, ...]]  # by digest; read only when a provider's rules ask for them
    segments: list[Segment]
    starts: list[int]  # the index of each segment's first message
    new_turns: dict[int, Turn]  # the messages that were read for this history, with their payloads, by index
    suspects: list[Turn]  # those of the segments that hold a block which may break a rule

    def turn(self, index: int) -> Turn | None:
        return self.new_turns.get(index) or super().turn(index)

    @cached_property
    def turns(self) -> Sequence[Turn]:
        return [turn for each, start in zip(self.segments, self.starts, strict=False) for turn in each.turns_at(start)]

    def flaws(self) -> list[Flaw]:
        found: list[Flaw] = []
        for n, digest in enumerate(self.messages.digests):
            if (flaws := self.known_flaws.get(digest)) is None:
                flaws = self.known_flaws[digest] = read_flaws(self.messages[n], (self.key, n), self.dialect)
            if flaws:
                found += (
                    flaws if flaws[0].path[1] == n else (each._replace(path=moved_path(each.path, n)) for each in flaws)
                )
        return found


class HistorySummary(NamedTuple):
    """What is kept of one history. Nearly all of it is shared with the conversation's other histories."""

    segments: SharedList[SegmentSummary]
    violations: tuple[Violation, ...]
    has_block: bool

    def blocks(self) -> set[tuple[str, str]]:
        """The check and the reason of each."""
        pairs = [pair for segment in self.segments if segment.has_block for pair in segment.pairs]
        return (
            {("pairing", fault.reason) for pair in pairs for fault in pair.faults}
            | {("arguments", "invalid_arguments") for pair in pairs if pair.call and pair.call.argument_fault}
            | {(each.check, reason) for each in self.violations if each.is_block for reason in each.reasons}
        )


class _Style(NamedTuple):
    """What decides how a message is read, apart from the message itself."""

    dialect: Dialect
    key: str
    sent: bool


@dataclass
class _SegmentIndex:
    """The segments seen so far in histories of one style, with or without gaps."""

    style: _Style
    has_gaps: bool
    messages: dict[bytes, KnownMessage]
    by_messages: dict[tuple[int, ...], Segment] = field(default_factory=dict)  # by their identities
    by_first: dict[bytes, Segment] = field(default_factory=dict)  # the latest one that began with each message
    flaws: dict[bytes, tuple[Flaw, ...]] = field(default_factory=dict)
    # The latest history, before any of its segments were merged.
    digests: list[bytes] = field(default_factory=list)
    segments: list[Segment] = field(default_factory=list)
    starts: list[int] = field(default_factory=lambda: [0])
    notable: list[int] = field(default_factory=list)  # the indexes of the segments that `is_notable`


class Summariser:
    """One conversation's. It keeps no payloads."""

    def __init__(self, sizes: Sizes | None = None) -> None:
        self._sizes = sizes or Sizes(None)
        self._reader = ExchangeReader()
        self._known: dict[_Style, dict[bytes, KnownMessage]] = {}
        self._by_signature: dict[int, KnownMessage] = {}
        self._indexes: dict[tuple[_Style, bool], _SegmentIndex] = {}
        self._summaries: dict[PairingTerms, _Summaries] = {}
        self._shared: dict[Any, Any] = {}
        self._pool = ListPool[SegmentSummary]()
        self._latest_pairing: tuple[_Summaries, list[Segment], list[SegmentSummary], list[int]] = {}, [], [], []
        self._summaries_made = 0
        self._bytes = 0

    @property
    def memory(self) -> int:
        """An estimate in bytes, which includes its sizes and the summaries that it has handed out."""
        return self._bytes + self._sizes.memory + self._reader.memory + self._pool.pointers * _POINTER_BYTES

    def read(self, event: ModelCall | HistorySnapshot) -> Exchange:
        """Only the messages that are new to it are read."""
        exchange = self._reader.read(event)
        if exchange.history and exchange.history.has_list:
            exchange.history = self._segmented(exchange.history)
        return exchange

    def summarise(self, exchange: Exchange) -> HistorySummary | None:
        """For an exchange from `read`. None if its messages were not recorded."""
        history = exchange.history
        if not isinstance(history, SegmentedHistory):  # see `has_list`
            return HistorySummary(SharedList(), (), False) if history else None
        for terms in terms_for(exchange, history):
            summaries = self._pair(history, terms)
            blocked = list(filter(_HAS_BLOCK, summaries))
            if any(pair.faults for summary in blocked for pair in summary.pairs):
                break
        violations = self._share(find_violations(exchange, history.suspects))
        has_block = bool(blocked) or any(each.is_block for each in violations)
        return HistorySummary(self._pool.share(summaries), violations, has_block)

    def summarise_reply(self, exchange: Exchange) -> tuple[PairSummary, ...]:
        if exchange.answer is None or not exchange.answer.turns:
            return ()
        pairs = pair_reply([stripped(turn, self._sizes) for turn in exchange.answer.turns])
        self._bytes += len(pairs) * _SUMMARY_BYTES
        summaries, unfit = map(summarise_pair, pairs), misfits(exchange)
        return tuple(
            replace(each, call=replace(each.call, misfit=unfit[each.call_path]))
            if each.call and each.call_path in unfit
            else each
            for each in summaries
        )

    def _segmented(self, history: History) -> SegmentedHistory:
        messages, has_gaps, style = (
            history.messages,
            history.has_gaps,
            _Style(history.dialect, history.key, history.sent),
        )
        if (index := self._indexes.get((style, has_gaps))) is None:
            index = self._indexes[style, has_gaps] = _SegmentIndex(style, has_gaps, self._known.setdefault(style, {}))
        # Resume where the latest history still matches. A segment's end also depends on the message that follows it.
        digests = messages.digests
        kept = max(bisect_left(index.starts, shared_start(digests, index.digests)) - 1, 0)
        segments, starts, start = index.segments[:kept], index.starts[:kept], index.starts[kept]
        notable = index.notable[: bisect_left(index.notable, kept)]
        new_turns: dict[int, Turn] = {}
        while start < len(digests):
            segment = index.by_first.get(digests[start])
            if segment is None or digests[start : start + len(segment.messages) + 1] != segment.probe:
                segment = self._cut(index, messages, start, new_turns)
            if segment.is_notable:
                notable.append(len(segments))
            segments.append(segment)
            starts.append(start)
            start += len(segment.messages)
        starts.append(start)
        index.digests, index.segments, index.starts, index.notable = digests, segments[:], starts[:], notable
        read = SegmentedHistory(history.dialect, history.key, messages, sent=history.sent, has_gaps=has_gaps)
        read.suspects = [turn for n in notable if segments[n].has_suspects for turn in segments[n].turns_at(starts[n])]
        read.has_unknown_tools = any(map(has_unknown_tool, read.suspects))
        read.partial = has_gaps or history.continues or any(segments[n].refers_to_server for n in notable)
        if any(segments[n].missed_ids or segments[n].missed_by_name for n in notable):
            for stretch in reversed(stretches_to_merge(segments)):
                merged = self._segment(index, digests, starts[stretch.start], starts[stretch.stop])
                segments[stretch.start : stretch.stop] = [merged]
                del starts[stretch.start + 1 : stretch.stop]
        read.segments, read.starts, read.new_turns, read.known_flaws = segments, starts, new_turns, index.flaws
        return read

    def _cut(self, index: _SegmentIndex, messages: MessageList, start: int, new: dict[int, Turn]) -> Segment:
        """The segment that begins at `start`, reading whichever of its messages are new."""
        dialect, digests, previous, end = index.style.dialect, messages.digests, None, start
        while end < len(digests):
            turn = (index.messages.get(digests[end]) or self._read_message(index, messages, end, new)).turn
            if turn and not dialect.is_ignored(turn):
                if previous and starts_round(dialect, previous, turn, has_gaps=index.has_gaps):
                    break
                previous = turn
            end += 1
        segment = index.by_first[digests[start]] = self._segment(index, digests, start, end)
        segment.probe = digests[start : end + 1]
        return segment

    def _read_message(
        self, index: _SegmentIndex, messages: MessageList, place: int, new: dict[int, Turn]
    ) -> KnownMessage:
        (dialect, key, sent), message = index.style, messages[place]
        if turn := read_turn(message, (key, place), dialect, sent=sent):
            new[place] = turn
        on_server = isinstance(message, dict) and dialect.refers_to_server(message)
        text = unmarked_json(message)
        reasons = bool(turn and turn.role == "assistant" and any(mark in text for mark in _REASONING))
        known = KnownMessage(turn and stripped(turn, self._sizes), on_server, hash(text), reasons)
        self._bytes += _DIGEST_BYTES
        # A message whose cache marker has moved on reads as before, so its round need not be paired again.
        if (same := self._by_signature.get(known.signature)) and same == known:
            known = same
        else:
            self._by_signature[known.signature] = known
            self._bytes += _MESSAGE_BYTES + _PART_BYTES * len(turn.parts if turn else ()) + values_bytes(known.turn)
        index.messages[messages.digests[place]] = known
        return known

    def _segment(self, index: _SegmentIndex, digests: list[bytes], start: int, end: int) -> Segment:
        messages = tuple(map(index.messages.__getitem__, digests[start:end]))
        if (segment := index.by_messages.get(key := tuple(map(id, messages)))) is None:
            segment = index.by_messages[key] = Segment(messages, start, index.style.dialect, has_gaps=index.has_gaps)
            self._bytes += _SEGMENT_BYTES + 8 * _POINTER_BYTES * len(messages)
        return segment

    def _pair(self, history: SegmentedHistory, terms: PairingTerms) -> list[SegmentSummary]:
        known, segments, last_said = self._summaries.setdefault(terms, {}), history.segments, None
        # Each summary is what the latest history had, or the sound one for these terms, or has to be made.
        known_before, before, summaries, unsound = self._latest_pairing
        kept = shared_start(segments, before) if known_before is known else 0
        again = [n for n in unsound if n < kept]
        summaries, unsound = summaries[:kept], []
        for n in (*again, *range(kept, len(segments))):
            segment = segments[n]
            summary = known.get(segment)
            if summary is None:
                if last_said is None:
                    last_said = last_with_user_content(segments)
                # The wording of a fault names positions, and whether a call is overdue depends on what follows.
                start, sequel = history.starts[n], Sequel(n + 1 < len(segments), n < last_said)
                summary = known.get((segment, start, sequel))
                if summary is None:
                    summary = self._pair_segment(segment, start, terms, sequel)
                    known[segment if summary.is_sound else (segment, start, sequel)] = summary
            summaries[n : n + 1] = [summary]
            if not summary.is_sound:
                unsound.append(n)
        self._latest_pairing = known, segments, summaries, unsound
        return summaries

    def _pair_segment(self, segment: Segment, start: int, terms: PairingTerms, sequel: Sequel) -> SegmentSummary:
        pairs = self._share([summarise_pair(pair) for pair in pair_turns(segment.turns_at(start), terms, sequel)])
        self._summaries_made += 1
        self._bytes += _SUMMARY_BYTES
        return SegmentSummary(
            number=self._summaries_made,
            start=start,
            length=len(segment.messages),
            pairs=pairs,
            is_sound=all(pair.is_sound for pair in pairs),
            has_block=any(pair.has_block for pair in pairs),
            messages=segment.messages,
            has_user_content=segment.has_user_content,
            pattern=_pattern(pairs),
        )

    def _share(self, values: list[T]) -> tuple[T, ...]:
        """The same values, each replaced by an equal one that is kept already, if there is one."""
        before = len(self._shared)
        shared = tuple(self._shared.setdefault(value, value) for value in values)
        self._bytes += (len(self._shared) - before) * _PAIR_BYTES + len(shared) * _POINTER_BYTES
        return shared


def _pattern(pairs: Sequence[PairSummary]) -> int | None:
    known = [
        (pair.call.signature, pair.result.size.signature)
        for pair in pairs
        if pair.call and not pair.call.damaged and pair.result and pair.result.size
    ]
    return hash(tuple(sorted(known))) if known and len(known) == len(pairs) else None


def last_with_user_content(segments: Sequence[Segment]) -> int:
    """The index of the last segment in which the user says something, or -1."""
    return next((n for n in reversed(range(len(segments))) if segments[n].has_user_content), -1)
