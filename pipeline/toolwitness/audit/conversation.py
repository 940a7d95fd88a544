"""One conversation's distinct events, and the findings that follow from them."""

from collections.abc import Iterator
from operator import attrgetter
from typing import NamedTuple

from toolwitness.audit.ledger import Ledger, failure
from toolwitness.checks.extraction import CountTokens, Extractor, origin_of, problem_fact
from toolwitness.checks.facts import ExchangeFact, Fact, Order, ProblemFact
from toolwitness.events.record import Record
from toolwitness.events.times import Micros
from toolwitness.findings.finding import Finding
from toolwitness.findings.policy import Policy

# A history's pairs are shared between its replays, so each costs a few pointers, against about 2 KB for an event.
_PAIRS_PER_EVENT = 64

_ORDER = attrgetter("origin.order")


class _Value(NamedTuple):
    digest: bytes
    fingerprint: int
    facts: list[Fact]


class Conversation:
    """Events in order extend the ledger. Any other arrival folds the kept facts afresh, so order changes nothing."""

    def __init__(self, name: str, policy: Policy, count_tokens: CountTokens | None) -> None:
        self.name = name
        self.policy = policy
        self.events = 0  # distinct originals
        self.weight = 1  # its memory, in events
        self._extractor = Extractor(count_tokens)
        self._values: dict[str | bytes, list[_Value]] = {}  # by id; unreadable input by digest
        self._ledger = Ledger(name, policy)
        self._unfolded: list[Fact] = []
        self._folded_until: Order | None = None
        self._contested = False

    @property
    def deadline(self) -> Micros | None:
        since = self._ledger.waiting_since
        return None if since is None else since + self.policy.wait

    def add(self, record: Record) -> bool:
        """Take in a record, and tell whether it is new."""
        values = self._values.setdefault(record.digest if record.problem else record.id, [])
        if values and any(value.digest == record.digest for value in values):
            return False
        facts = self._extract(record)
        self._contested |= bool(values)
        values.append(_Value(record.digest, record.fingerprint, facts))
        self._unfolded += facts
        self.events += 1
        self.weight += 1
        return True

    def shows_block(self, record: Record) -> bool:
        """Whether an added record holds a history with a block in it."""
        facts = (fact for value in self._values.get(record.id, ()) for fact in value.facts)
        return any(type(fact) is ExchangeFact and fact.faulty for fact in facts)

    def judge(self, settled_until: Micros) -> tuple[bool, Iterator[tuple[str, Finding | None]]]:
        """Whether all was judged afresh, so that any finding not named is gone; and the findings, as the ledger's."""
        facts, self._unfolded = sorted(self._unfolded, key=_ORDER), []
        afresh = self._folded_until is None
        if self._contested or (facts and self._folded_until and facts[0].origin.order <= self._folded_until):
            self._ledger.clear()
            self._ledger = Ledger(self.name, self.policy)
            facts = sorted((fact for values in self._values.values() for fact in _judged(values)), key=_ORDER)
            afresh, self._contested = True, False
        for fact in facts:
            self._ledger.fold(fact)
        if facts:
            self._folded_until = facts[-1].origin.order
        return afresh, self._ledger.judge(settled_until)

    def clear(self) -> None:
        self._ledger.clear()

    def _extract(self, record: Record) -> list[Fact]:
        if record.problem:
            return [problem_fact(record, record.problem)]
        facts = []
        for event in record.events:
            origin = origin_of(record, event)
            try:
                fact = self._extractor.fact(event, origin)
            except Exception as error:
                fact = failure(origin, error)
            if type(fact) is ExchangeFact and fact.history:
                self.weight += len(fact.history) // _PAIRS_PER_EVENT
            facts.append(fact)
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
    return [*facts, ProblemFact(origin, "id_conflict", f"conflict:{origin.id}", message, digests)]
