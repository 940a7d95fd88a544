"""One conversation's distinct events, and the findings that follow from them."""

from bisect import bisect_left
from collections.abc import Iterator
from operator import attrgetter
from typing import NamedTuple

from toolwitness.events.order import Order
from toolwitness.events.record import Record
from toolwitness.events.times import Micros
from toolwitness.findings.finding import Finding
from toolwitness.findings.policy import Policy
from toolwitness.history.rules.summaries import CountTokens
from toolwitness.ledger.extraction import Extractor, OnExchange, node_of, origin_of, outline_fact, unjudged_fact
from toolwitness.ledger.grouping import ProblemIndex
from toolwitness.ledger.ledger import Ledger, failure
from toolwitness.ledger.spans import SpanTree
from toolwitness.subjects.facts import Fact, Origin, UnjudgedFact

WEIGHT_BYTES = 2048  # the memory that one unit of weight stands for, which is about that of one event
_BASE_WEIGHT = 5  # of a conversation's own ledger and tables
_LEAST_UNDO_DEPTH = 64
_FACTS_PER_STEP = 16
_ORDER = attrgetter("origin.order")


class _Value(NamedTuple):
    """One of the originals that have an id. There is nearly always only one."""

    digest: bytes
    fingerprint: int
    facts: list[Fact]


class Conversation:
    """Keeps each event's facts, and folds them into a ledger in the order of events, however they arrive."""

    def __init__(self, name: str, policy: Policy, count_tokens: CountTokens | None) -> None:
        self.name = name
        self.policy = policy
        self.events = 0  # distinct originals
        self.weight = 1  # its memory when it was last judged
        self._extractor = Extractor(count_tokens)
        self._values: dict[str | bytes, list[_Value]] = {}  # by id; unreadable input by digest
        self._ledger = Ledger(name, policy)
        self._problems: ProblemIndex  # begun with the first judging
        self._folded: list[Fact] = []
        self._unfolded: list[Fact] = []
        self._contested: dict[str | bytes, None] = {}  # the ids that have got another value since the last judging
        self._spans: SpanTree | None = None
        self._misplaced: list[Order] = []  # from each of these on, folded facts lacked a span that has come since
        self._undo_depth = 0
        self._afresh = True  # the ledger has not been judged since it was begun

    @property
    def deadline(self) -> Micros | None:
        since = self._ledger.waiting_since
        return None if since is None else since + self.policy.wait

    def add(self, record: Record, on_exchange: OnExchange | None = None) -> bool:
        """Take in a record, and tell whether it is new. It is not, if it was taken in with its credentials in clear."""
        if record.error and record.clear_digest in self._values:
            return False
        key = record.digest if record.error else record.id
        values = self._values.setdefault(key, [])
        if values and any(value.digest in (record.digest, record.clear_digest) for value in values):
            return False
        facts = self._extract(record, on_exchange)
        if values:
            self._contested[key] = None
        else:
            self._unfolded += facts
        if record.form == "span" and all(record.digest < value.digest for value in values):
            self._add_span(facts[0].origin if facts else None, is_rival=bool(values))
        values.append(_Value(record.digest, record.fingerprint, facts))
        self.events += 1
        return True

    def judge(self, settled_until: Micros) -> tuple[bool, Iterator[tuple[str, Finding | None]]]:
        """Whether all was judged afresh, so that any finding not named is gone; and the findings, as the ledger's."""
        for _ in self.fold():
            pass
        afresh, self._afresh = self._afresh, False
        if afresh:
            self._problems = ProblemIndex()
        return afresh, self._problems.assign(self._ledger.judge(settled_until))

    def fold(self) -> Iterator[None]:
        """Fold in what has been added. It yields now and then, so that a long job can be paused."""
        new, afresh = self._facts_to_fold()
        undoable_from = len(new) - self._undo_depth if afresh or not self._undo_depth else 0
        for number, fact in enumerate(new):
            if node := fact.origin.node:
                self._tree().place(fact.origin, node)
            self._ledger.fold(fact, undoable=number >= undoable_from)
            if number % _FACTS_PER_STEP == _FACTS_PER_STEP - 1:
                yield
        self._afresh |= afresh
        shared_bytes = self._extractor.memory + 8 * self._ledger.pointers + 4 * len(self.name)
        shared_bytes += self._spans.memory if self._spans else 0
        self.weight = _BASE_WEIGHT + self.events + self._ledger.undoable + shared_bytes // WEIGHT_BYTES

    def _facts_to_fold(self) -> tuple[list[Fact], bool]:
        """In order, with those that had to be taken back for their sake; and whether the ledger is begun afresh."""
        new, folded, misplaced = self._unfolded, self._folded, self._misplaced
        contested = [self._values[key] for key in self._contested]
        rivals = [fact for values in contested for value in values for fact in value.facts]
        start, afresh = len(folded), not folded
        if folded and (new or rivals):
            earliest = min([*map(_ORDER, new + rivals), *misplaced])
            if earliest <= folded[-1].origin.order:
                start = bisect_left(folded, earliest, key=_ORDER)
                afresh = self._rewind(start)
                start = 0 if afresh else start
        new = folded[start:] + new
        if contested:
            # An id's conflict has the origin of one of its values, so this drops the outdated one too.
            origins = {id(fact.origin) for fact in rivals}
            new = [fact for fact in new if id(fact.origin) not in origins]
            new += [fact for values in contested for fact in _judged(values)]
        self._unfolded, self._misplaced, self._contested = [], [], {}
        new.sort(key=_ORDER)
        folded[start:] = new
        return new, afresh

    def clear(self) -> None:
        self._ledger.clear()

    def _tree(self) -> SpanTree:
        self._spans = self._spans or SpanTree()
        return self._spans

    def _add_span(self, origin: Origin | None, *, is_rival: bool) -> None:
        if origin and origin.node and origin.span:
            if earliest := self._tree().add(origin.span, origin.node):
                self._misplaced.append(earliest)
            if is_rival and self._folded:  # it replaces a span that any fact may have been placed by
                self._misplaced.append(self._folded[0].origin.order)

    def _rewind(self, start: int) -> bool:
        """Take back the folded facts from `start` on. Returns True if the ledger had to be begun afresh instead."""
        later = self._folded[start:]
        if len(later) <= self._ledger.undoable:
            self._ledger.undo(later, for_good=bool(self._contested))
            return False
        # The next late event is probably about as late as this one. Doubling keeps such new beginnings rare.
        self._undo_depth = max(_LEAST_UNDO_DEPTH, 2 * len(later))
        self._ledger.clear()
        self._ledger = Ledger(self.name, self.policy, self._undo_depth)
        return True

    def _extract(self, record: Record, on_exchange: OnExchange | None) -> list[Fact]:
        if record.error:
            return [unjudged_fact(record, record.error)]
        facts, node = [], node_of(record)
        if node and not record.events:
            return [outline_fact(record, node)]
        for event in record.events:
            origin = origin_of(record, event, node)
            try:
                facts.append(self._extractor.fact(event, origin, on_exchange))
            except Exception as error:
                facts.append(failure(origin, error))
        return facts


def _judged(values: list[_Value]) -> list[Fact]:
    """The facts of one id: those of its lowest digest, and the conflict if its values differ."""
    if len(values) == 1:
        return values[0].facts
    values = sorted(values, key=attrgetter("digest"))
    facts = values[0].facts
    distinct = len({value.fingerprint for value in values})
    if distinct == 1:
        return facts
    origin, digests = facts[0].origin, tuple(value.digest.hex() for value in values[:10])
    message = f"Event id {origin.id} has {distinct} different values. The one with digest {digests[0][:12]} is judged."
    return [*facts, UnjudgedFact(origin, "id_conflict", f"conflict:{origin.id}", message, digests)]
