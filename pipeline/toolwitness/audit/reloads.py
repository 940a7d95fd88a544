"""Reloading long conversations a little at a time, so that the others are not kept waiting."""

import time
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from toolwitness.audit.conversion import restate_texts
from toolwitness.audit.store import AuditStore
from toolwitness.audit.stored_conversation import StoredConversation, load_in_steps

TURN_SECONDS = 0.3  # spent on long reloads in each batch
AT_ONCE_BYTES = 32 * 2**20  # of the originals that one batch reloads without a pause

_EVENT_BYTES = 4096  # an event takes about as long to reload as this many more bytes would


class _Reload(NamedTuple):
    cost: int
    entry: StoredConversation
    steps: Iterator[None]


class Reloads:
    def __init__(self, store: AuditStore) -> None:
        self._store = store
        self._under_way: dict[str, _Reload] = {}

    @property
    def names(self) -> Collection[str]:
        return self._under_way.keys()

    def entry(self, name: str) -> StoredConversation | None:
        reload = self._under_way.get(name)
        return reload.entry if reload else None

    def begin(self, entries: Mapping[str, StoredConversation]) -> None:
        """Load the shortest ones now. The others are left to `advance`."""
        sizes = self._store.sizes(entries) if entries else {}
        costs = {name: sizes.get(name, 0) + each.progress.events * _EVENT_BYTES for name, each in entries.items()}
        at_once, spent = {}, 0
        for name in sorted(costs, key=costs.__getitem__):
            if (spent := spent + costs[name]) <= AT_ONCE_BYTES:
                at_once[name] = entries[name]
            else:
                steps = self._steps({name: entries[name]})
                self._under_way[name] = _Reload(costs[name], entries[name], steps)
        for _ in self._steps(at_once):
            pass

    def _steps(self, entries: Mapping[str, StoredConversation]) -> Iterator[None]:
        # A crash may have come between their originals and their messages.
        yield from restate_texts(self._store, [name for name, each in entries.items() if not each.progress.judged])
        yield from load_in_steps(self._store, entries)

    def advance(self) -> None:
        """Work for one turn, on the shortest first."""
        until = time.monotonic() + TURN_SECONDS
        for name in sorted(self._under_way, key=lambda name: self._under_way[name].cost):
            for _ in self._under_way[name].steps:
                if time.monotonic() >= until:
                    return
            del self._under_way[name]

    def cancel(self, name: str) -> None:
        if reload := self._under_way.pop(name, None):
            reload.entry.conversation.clear()
