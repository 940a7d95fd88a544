"""A batch of records in; originals, findings and deadlines out, in an order that survives a crash at any point."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

from toolwitness.audit.account import Account, load
from toolwitness.audit.conversation import Conversation
from toolwitness.audit.deadlines import Deadlines
from toolwitness.audit.erasure import Erasure
from toolwitness.audit.log import Log, Revision, Standing, StoredRepair
from toolwitness.audit.repairs import repairs_of
from toolwitness.audit.tokenizer import TokenizerError, load_counter
from toolwitness.checks.policy import Policy
from toolwitness.events.record import Record
from toolwitness.events.times import Micros
from toolwitness.findings.finding import Finding

logger = logging.getLogger(__name__)

CAPACITY = 100_000  # events' worth of facts kept in memory
_DUE_PER_BATCH = 2_000
_WITHOUT_HISTORY = ("tool.call", "tool.result")  # most events, which need not be asked


def wall_clock() -> Micros:
    return time.time_ns() // 1000


class Receipt(NamedTuple):
    new: int
    known: int
    revisions: list[Revision]
    dropped: int = 0  # events of erased conversations

    @property
    def findings(self) -> list[Finding]:
        return [revision.finding for revision in self.revisions if not revision.withdrawn]


class Auditor:
    """Owns the conversations of some lanes: Kafka's partitions, or the single lane 0. Not for use by two threads."""

    def __init__(
        self,
        log: Log,
        policy: Policy,
        *,
        clock: Callable[[], Micros] = wall_clock,
        lane_of: Callable[[str], int] = lambda conversation: 0,
        publish: Callable[[Sequence[Revision]], None] = lambda revisions: None,
        capacity: int = CAPACITY,
    ) -> None:
        load_counter(policy.tokenizer)  # fail now, not at the first result
        self._log = log
        self._policy = policy
        self._clock = clock
        self._lane_of = lane_of
        self._publish = publish
        self._capacity = capacity
        self._policies: dict[str, Policy] = {}  # those known to be in the store
        self._accounts: dict[str, Account] = {}  # the least recently used first
        self._erasures: dict[str, Erasure] = {}  # of those accounts whose conversation was once erased
        self._weight = 0
        self._deadlines: defaultdict[int, Deadlines] = defaultdict(Deadlines)

    def adopt(self, lanes: Collection[int]) -> None:
        """Take over the lanes' open waits, and whatever a crash left unjudged."""
        for standing in self._log.unfinished():
            if (lane := self._lane_of(standing.conversation)) in lanes:
                self._deadlines[lane].set(standing.conversation, standing.deadline if standing.judged else 0)

    def release(self, lanes: Collection[int]) -> None:
        for lane in lanes:
            self._deadlines.pop(lane, None)
        self._forget([name for name in self._accounts if self._lane_of(name) in lanes])

    def due(self, heard_until: Mapping[int, Micros]) -> list[str]:
        """As many conversations with a wait to end as one batch should take."""
        due: list[str] = []
        for lane, clock in heard_until.items():
            due += self._deadlines[lane].due(clock, _DUE_PER_BATCH - len(due))
        return due

    def audit(
        self,
        records: Sequence[Record],
        *,
        imported: bool = False,
        heard_until: Mapping[int, Micros] | None = None,
        recheck: Collection[str] = (),
    ) -> Receipt:
        """Store and judge the records. If this raises, nothing is lost: call it again with the same ones.

        `heard_until` is, for each lane, the time up to which all its input has been seen; waits end by that clock.
        `imported` ends the records' waits at once. `recheck` names conversations in whose stored findings a writer
        without authority may have had a hand.
        """
        clocks = heard_until or {}
        names = dict.fromkeys([*(record.conversation for record in records), *self.due(clocks), *recheck])
        if not names:
            return Receipt(0, 0, [])
        self._forget(recheck)
        try:
            with self._log.exclusive():
                accounts = self._check_out(names)
                receipt = self._settle(accounts, records, clocks, imported)
        except BaseException:
            self._forget(names)  # memory may be ahead of the store
            raise
        self._check_in(accounts)
        return receipt

    def _settle(
        self, accounts: dict[str, Account], records: Sequence[Record], clocks: Mapping[int, Micros], imported: bool
    ) -> Receipt:
        now = self._clock()
        arrived = len(records)
        if erasures := self._erasures:
            records = [
                record
                for record in records
                if record.conversation not in erasures or not erasures[record.conversation].covers(record)
            ]
        fresh = []
        repairs: list[StoredRepair] = []
        for record in records:
            account = accounts[record.conversation]
            record.received = record.received or now
            if account.conversation.add(record):
                fresh.append(record)
                if record.type not in _WITHOUT_HISTORY and account.conversation.shows_block(record):
                    repairs += repairs_of(record)
            if imported and record.received > account.settled_until:
                account.settled_until = record.received
        revisions: list[Revision] = []
        moved = []
        for name, account in accounts.items():
            conversation, standing = account.conversation, account.standing
            if clocks and (clock := clocks.get(self._lane_of(name))) is not None:
                account.settled_until = max(account.settled_until, clock - conversation.policy.wait)
            changes = account.revise(now, "import" if imported else "intake")
            revisions += changes
            unchanged = (standing.events, standing.deadline) == (conversation.events, conversation.deadline)
            if changes or not unchanged or not standing.judged:
                moved.append(account)
        if moved:
            self._write(moved, fresh, repairs, revisions)
        return Receipt(len(fresh), len(records) - len(fresh), revisions, arrived - len(records))

    def _write(
        self, accounts: list[Account], records: list[Record], repairs: list[StoredRepair], revisions: list[Revision]
    ) -> None:
        if self._policy.id not in self._policies:
            self._log.write_policy(self._policy)
            self._policies[self._policy.id] = self._policy
        # The first row says that writing has begun. Without it, a crash would leave events in a conversation that
        # still looks new, and its next events would be judged without them.
        now = self._clock()
        self._log.write_standings([account.next_standing(now, judged=False) for account in accounts])
        if repairs:  # before the originals, since an original that is stored is never new again
            self._log.write_repairs(repairs)
        self._log.write_records(records)
        self._log.write_revisions(revisions)
        self._publish(revisions)
        now = self._clock()
        self._log.write_standings([account.next_standing(now, judged=True) for account in accounts])

    def _check_out(self, names: Collection[str]) -> dict[str, Account]:
        """Each conversation's account: from memory if nobody else has written to it, else from the store."""
        standings, erased = self._log.look_up(names)
        # An unfinished erasure is finished first, or what it left would become part of the new beginning.
        if leftovers := [name for name in erased if name in standings and standings[name].epoch < erased[name]]:
            self._log.purge(leftovers)
            for name in leftovers:
                del standings[name]
        accounts, reloads, once_erased = {}, [], []
        for name in names:
            standing, account = standings.get(name), self._accounts.pop(name, None)
            if account:
                self._weight -= account.conversation.weight
            if account is None or account.standing != standing:
                if account:
                    account.conversation.clear()
                epoch = erased.get(name, 0)
                account = self._open(standing or Standing(name, self._policy.id, epoch, 0, True, 0, None, 0))
                if epoch:
                    once_erased.append(name)
                if standing:
                    reloads.append(name)
            accounts[name] = account
        if once_erased:
            self._erasures |= self._log.erasures(once_erased)
        load(self._log, {name: accounts[name] for name in reloads})
        return accounts

    def _check_in(self, accounts: dict[str, Account]) -> None:
        for name, account in accounts.items():
            self._deadlines[self._lane_of(name)].set(name, account.standing.deadline)
            self._weight += account.conversation.weight
        # Those of this batch stay whatever they weigh, or one long conversation would be reloaded for every batch.
        evicted, weight = [], self._weight
        for name, account in self._accounts.items():
            if weight <= self._capacity:
                break
            evicted.append(name)
            weight -= account.conversation.weight
        self._forget(evicted)
        self._accounts.update(accounts)

    def _open(self, standing: Standing) -> Account:
        """A conversation keeps the policy that it began under."""
        policy = self._policy if standing.policy == self._policy.id else self._policies.get(standing.policy)
        if policy is None:
            policy = self._policies[standing.policy] = self._log.policy(standing.policy)
        try:
            count_tokens = load_counter(policy.tokenizer)
        except TokenizerError as error:
            logger.warning("Conversation %r is judged without its tokenizer. %s", standing.conversation, error)
            count_tokens = None
        return Account(Conversation(standing.conversation, policy, count_tokens), standing)

    def _forget(self, names: Collection[str]) -> None:
        for name in names:
            self._erasures.pop(name, None)
            if account := self._accounts.pop(name, None):
                self._weight -= account.conversation.weight
                account.conversation.clear()
