"""The conversations of an auditor: in memory, being reloaded, or waiting for a deadline."""

import logging
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping

from toolwitness.audit.cache import ConversationCache
from toolwitness.audit.deadlines import Deadlines
from toolwitness.audit.reloads import Reloads
from toolwitness.audit.store import AuditStore, Progress
from toolwitness.audit.stored_conversation import StoredConversation
from toolwitness.events.times import Micros
from toolwitness.findings.policy import Policy
from toolwitness.ledger.conversation import Conversation
from toolwitness.tokenizer import TokenizerError, load_counter

logger = logging.getLogger(__name__)

_DUE_PER_BATCH = 2_000


class WorkingSet:
    def __init__(
        self, store: AuditStore, policy: Policy, cache: ConversationCache, partition_of: Callable[[str], int]
    ) -> None:
        self._store = store
        self._policy = policy  # of new conversations
        self._policies = {policy.id: policy}
        self._cache = cache
        self._owner = object()  # stands for this set in the cache
        self._partition_of = partition_of
        self._reloads = Reloads(store)
        self._deadlines: defaultdict[int, Deadlines] = defaultdict(Deadlines)

    @property
    def is_reloading(self) -> bool:
        return bool(self._reloads.names)

    def adopt(self, partitions: Collection[int]) -> None:
        for row in self._store.unfinished():
            if (partition := self._partition_of(row.conversation)) in partitions:
                self._deadlines[partition].set(row.conversation, row.deadline if row.judged else 0)

    def release(self, partitions: Collection[int]) -> None:
        for partition in partitions:
            self._deadlines.pop(partition, None)
        known = *self._cache.names(self._owner), *self._reloads.names
        self.forget([name for name in known if self._partition_of(name) in partitions])

    def due(self, watermarks: Mapping[int, Micros]) -> list[str]:
        due = list(self._reloads.names)
        for partition, clock in watermarks.items():
            due += self._deadlines[partition].due(clock, _DUE_PER_BATCH - len(due))
        return due

    def check_out(
        self, names: Collection[str], receiving: Collection[str]
    ) -> tuple[dict[str, StoredConversation], dict[str, Micros]]:
        """Each conversation that is ready: from memory if nobody else has written to it, else from the store.

        Also those whose reload has ended, each with the time of its previous write.
        """
        rows, erased = self._look_up(names, receiving)
        held, opened = {}, []
        for name in names:
            row, entry = rows.get(name), self._cache.take(self._owner, name) or self._reloads.entry(name)
            if entry is None or entry.progress != row:
                self._reloads.cancel(name)
                if entry:
                    entry.conversation.clear()
                entry = self.open(row or Progress(name, self._policy.id, erased.get(name, 0)))
                opened.append(name)
            held[name] = entry
        if once_erased := erased.keys() & opened:
            for name, erasure in self._store.erasures(once_erased).items():
                held[name].erasure = erasure
        return held, self._reload(held, [name for name in opened if name in rows])

    def check_in(self, held: dict[str, StoredConversation], reloaded: Mapping[str, Micros]) -> None:
        for entry in held.values():
            self.note_deadline(entry)
            entry.pack()
        self._cache.put(self._owner, held, reloaded)

    def note_deadline(self, entry: StoredConversation) -> None:
        name = entry.conversation.name
        self._deadlines[self._partition_of(name)].set(name, entry.progress.deadline)

    def open(self, row: Progress) -> StoredConversation:
        """Empty as yet. A conversation keeps the policy that it began under."""
        if (policy := self._policies.get(row.policy)) is None:
            policy = self._policies[row.policy] = self._store.policy(row.policy)
        try:
            count_tokens = load_counter(policy.tokenizer)
        except TokenizerError as error:
            logger.warning("Conversation %r is judged without its tokenizer. %s", row.conversation, error)
            count_tokens = None
        return StoredConversation(Conversation(row.conversation, policy, count_tokens), row)

    def forget(self, names: Collection[str]) -> None:
        self._cache.drop(self._owner, names)
        for name in names:
            self._reloads.cancel(name)

    def _look_up(
        self, names: Collection[str], receiving: Collection[str]
    ) -> tuple[dict[str, Progress], dict[str, int]]:
        """As the store's, once it has cleared away what would spoil a new beginning."""
        rows, erased = self._store.look_up(names)
        if unfinished := [name for name in erased if name in rows and rows[name].epoch < erased[name]]:
            self._store.purge(unfinished)
            for name in unfinished:
                del rows[name]
        # The tombstones of a conversation that all its spans have left would hide what it is given next.
        if emptied := [name for name, row in rows.items() if not row.events and name in receiving]:
            self._store.sweep(emptied)
        return rows, erased

    def _reload(self, held: dict[str, StoredConversation], names: list[str]) -> dict[str, Micros]:
        """Begin these, and work for one turn. Those that are not done leave `held`."""
        under_way = [*self._reloads.names, *names]
        self._reloads.begin({name: held[name] for name in names})
        self._reloads.advance()
        for name in self._reloads.names:
            del held[name]
        return {name: held[name].progress.revision for name in under_way if name in held}
