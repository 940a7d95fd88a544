"""Writing a batch, in an order that survives a crash at any point."""

from collections.abc import Callable, Collection, Sequence

from msgspec.structs import replace

from toolwitness.audit.partitions import Partitions
from toolwitness.audit.store import AuditStore, Revision
from toolwitness.audit.stored_conversation import StoredConversation
from toolwitness.events.times import Micros


class BatchWriter:
    def __init__(
        self,
        store: AuditStore,
        clock: Callable[[], Micros],
        publish: Callable[[Sequence[Revision]], None] = lambda revisions: None,
        partitions: Partitions | None = None,
    ) -> None:
        self.clock = clock
        self._store = store
        self._publish = publish
        self._partitions = partitions
        self._policies: set[str] = set()  # those known to be in the store

    def write(
        self,
        entries: Sequence[StoredConversation],
        revisions: list[Revision],
        *,
        before: Callable[[], None] = lambda: None,
        after: Callable[[], None] = lambda: None,
    ) -> None:
        """Write these conversations' findings, and whatever else goes `before` or `after` them."""
        store, now = self._store, self.clock()
        for policy in (entry.conversation.policy for entry in entries):
            if policy.id not in self._policies:
                store.write_policy(policy)
                self._policies.add(policy.id)
        doubted = [entry.conversation.name for entry in entries if not entry.progress.judged]
        if self._partitions:
            self._partitions.announce([entry.conversation.name for entry in entries])
        # The first row says that writing has begun. Without it, a crash would leave events in a conversation that
        # still looks new, and its next events would be judged without them.
        store.write_progress([entry.next_progress(now, judged=False) for entry in entries])
        before()
        store.write_revisions(revisions)
        # After a crash or a stale writer, there is no telling what was published.
        withdrawals = store.withdrawals(doubted) if doubted and self._partitions else ()
        self._publish([*revisions, *(replace(each, was_flagged=True) for each in withdrawals)])
        after()
        now = self.clock()
        store.write_progress([entry.next_progress(now, judged=True) for entry in entries])

    def mark_unjudged(self, names: Collection[str]) -> None:
        """As a crash would leave them, so that all their findings are written and published again."""
        if names and (rows := self._store.look_up(names)[0].values()):
            self._store.write_progress([row._replace(judged=False, revision=row.revision + 1) for row in rows])

    def forget_policies(self) -> None:
        """After a failure, which may have lost their rows."""
        self._policies.clear()
