"""Repair after a worker that wrote to another's conversations, and died before it could ask for that itself.

A silent worker may be dead, or frozen with a write in hand, and nobody can tell which. So each worker says beforehand
what it writes to. While such an intent stays open, the others have its conversations judged again, ever less often.
"""

from collections.abc import Callable, Collection
from uuid import uuid4
from zlib import crc32

from toolwitness.audit.store import AuditStore, Intent
from toolwitness.events.times import HOUR, SECOND, Micros

FIRST_AFTER: Micros = 10 * SECOND
_GROWTH = 4
_GIVE_UP_AFTER: Micros = 10 * HOUR


class Intents:
    def __init__(self, store: AuditStore, clock: Callable[[], Micros]) -> None:
        self._store = store
        self._clock = clock
        self._own = Intent(uuid4().hex, 0, 0, 0, [])  # as it may be in the store
        self._unproven: set[int] = set()

    def announce(self, conversations: Collection[str]) -> None:
        """Call it before the first write to them."""
        self._unproven.update(crc32(name.encode()) for name in conversations)
        self._write()

    def settle(self) -> None:
        """All that was announced proved to be this worker's, or its owners have been asked to judge it again."""
        self._unproven.clear()

    def close(self) -> None:
        """Tell the store of a settling. A busy worker need not, since its next announcement does."""
        if self._own.conversations and not self._unproven:
            self._write()

    def follow_up(self, ask_to_recheck: Callable[[Collection[str]], None]) -> None:
        """On the other workers' intents that have been open for too long."""
        now = self._clock()
        if overdue := [each for each in self._store.overdue_intents(now) if each.writer != self._own.writer]:
            ask_to_recheck(self._store.conversations_of(overdue))
            self._store.write_intents([_put_off(each, now) for each in overdue])

    def _write(self) -> None:
        now, own = self._clock(), self._own
        # Well above the last, to which the others may have added.
        intent = Intent(own.writer, max(now, own.revision + 100), now, now + FIRST_AFTER, list(self._unproven))
        self._own = intent._replace(conversations=intent.conversations or own.conversations)
        self._store.write_intents([intent])
        self._own = intent


def _put_off(intent: Intent, now: Micros) -> Intent:
    age = now - intent.since
    left = intent.conversations if age < _GIVE_UP_AFTER else []
    return intent._replace(revision=intent.revision + 1, due=intent.since + _GROWTH * age, conversations=left)
