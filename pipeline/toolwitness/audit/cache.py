"""The conversations that a process's auditors keep in memory, and which of them to drop."""

import threading
from collections import OrderedDict
from collections.abc import Collection, Mapping
from typing import TypeAlias
from weakref import WeakValueDictionary

from toolwitness.audit.stored_conversation import StoredConversation
from toolwitness.events.times import Micros
from toolwitness.ledger.conversation import WEIGHT_BYTES
from toolwitness.memory import budget

_ON_TRIAL = 0.1  # of the capacity

_Key: TypeAlias = tuple[object, str]  # an owner, and a conversation's name


class _Queue:
    """The least recently used first."""

    def __init__(self) -> None:
        self.entries: OrderedDict[_Key, StoredConversation] = OrderedDict()
        self.weight = 0

    def put(self, key: _Key, entry: StoredConversation) -> None:
        self.entries[key] = entry
        self.weight += entry.weight

    def pop(self, key: _Key) -> StoredConversation | None:
        if entry := self.entries.pop(key, None):
            self.weight -= entry.weight
        return entry


class ConversationCache:
    """Auditors on several threads may share one. Each takes a conversation out while it works on it.

    Dropping only the least recently used fails when more agents take turns than fit: each is dropped just before its
    turn. So once the cache is full, a reloaded conversation that has rested longer than any of the kept ones is on
    trial. Until its next use it takes the place of others on trial, and those that fit stay.
    """

    def __init__(self, capacity: int) -> None:
        """`capacity` is a weight; see WEIGHT_BYTES."""
        self._capacity = capacity
        self._lock = threading.Lock()
        self._kept, self._on_trial = _Queue(), _Queue()

    def names(self, owner: object) -> list[str]:
        with self._lock:
            return [name for queue in (self._kept, self._on_trial) for each, name in queue.entries if each is owner]

    def take(self, owner: object, name: str) -> StoredConversation | None:
        with self._lock:
            return self._kept.pop((owner, name)) or self._on_trial.pop((owner, name))

    def drop(self, owner: object, names: Collection[str]) -> None:
        for name in names:
            if entry := self.take(owner, name):
                entry.conversation.clear()

    def put(self, owner: object, entries: Mapping[str, StoredConversation], reloaded: Mapping[str, Micros]) -> None:
        """`reloaded` has those that were not in memory, each with the time of its previous write.

        These stay whatever they weigh, or one long conversation would be reloaded for every batch.
        """
        room = self._capacity - sum(entry.weight for entry in entries.values())
        with self._lock:
            oldest = next(iter(self._kept.entries.values()), None)
            kept_since = oldest.progress.revision if oldest else 0
            is_full = self._kept.weight > room - 2 * _ON_TRIAL * self._capacity
            while self._kept.weight + self._on_trial.weight > max(room, 0):
                self._drop_one()
            for name, entry in entries.items():
                is_on_trial = is_full and name in reloaded and reloaded[name] <= kept_since
                (self._on_trial if is_on_trial else self._kept).put((owner, name), entry)

    def _drop_one(self) -> None:
        queue = self._on_trial
        newest = next(reversed(queue.entries.values()), None)
        if self._kept.entries and (newest is None or queue.weight - newest.weight <= _ON_TRIAL * self._capacity):
            queue = self._kept
        if entry := queue.pop(next(iter(queue.entries))):
            entry.conversation.clear()


_shared = WeakValueDictionary[int, ConversationCache]()


def shared_cache() -> ConversationCache:
    """The process's own, which has the budget's share. It lasts as long as an auditor uses it."""
    capacity = budget().conversations // WEIGHT_BYTES
    return _shared.setdefault(capacity, ConversationCache(capacity))
