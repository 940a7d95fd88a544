"""Sealing what is new."""

import random
import time
from collections.abc import Callable, Sequence
from itertools import chain

from toolwitness.audit.auditor import wall_clock
from toolwitness.events.times import SECOND, Micros
from toolwitness.sealing.entries import time_leaf
from toolwitness.sealing.errors import SealError
from toolwitness.sealing.log import (
    TreeHead,
    UnsealedEntry,
    choose_draft,
    delete_lost_drafts,
    latest_head,
    sign_draft,
    write_draft,
)
from toolwitness.sealing.merkle import Frontier
from toolwitness.sealing.notes import SignedCheckpoint, SigningKey
from toolwitness.sealing.sources import ERASURES, SOURCES
from toolwitness.sealing.unsealed import list_parts, parts_of_erasures, unsealed_entries
from toolwitness.store.engine.database import Database
from toolwitness.store.maintenance.conversations import convert_earlier_formats

CLOCK_SKEW = 300 * SECOND  # allowed between the machines that share a server
DRAFT_BYTES = 16 * 2**20  # of hashes; a large seal is appended in steps, so that its memory is bounded
_ATTEMPTS = 20
_LONGEST_PAUSE_SECONDS = 2


class _Overtaken(Exception):
    """Another sealer or an erasure came in between, so the draft is given up."""


class Sealer:
    """For one thread. Any number of them may work on one store."""

    def __init__(
        self, key: SigningKey, last: SignedCheckpoint | None = None, clock: Callable[[], Micros] = wall_clock
    ) -> None:
        """`last` is the latest checkpoint known from outside the store. Nothing is signed that does not extend it."""
        self._key = key
        self._last = last
        self._clock = clock
        self._done: frozenset[str] = frozenset()  # parts that were read and held nothing new, which no head records

    def seal(self, database: Database, *, rotate: bool = False) -> SignedCheckpoint:
        """With `rotate`, a log that another key signed is continued. Raises SealError or StoreError."""
        for attempt in range(_ATTEMPTS):
            try:
                self._last = self._seal(database, rotate).checkpoint
            except _Overtaken:
                time.sleep(random.uniform(0, min(0.05 * 2**attempt, _LONGEST_PAUSE_SECONDS)))
            else:
                return self._last
        raise SealError(f"Other sealers or erasures kept changing {database.name}. Seal it again.")

    def _seal(self, database: Database, rotate: bool) -> TreeHead:
        head = self._trusted_head(database, rotate)
        if head is None:
            convert_earlier_formats(database)  # done later, it could change columns that have been sealed
        # An embedded store's writer holds this lock from reading its clock until its rows can be seen.
        with database.exclusive():
            began = self._clock() - (CLOCK_SKEW if "://" in database.name else 0)
        erasures, parts = parts_of_erasures(database), list_parts(database)
        done = self._done | (head.parts if head else frozenset())
        first, pending, has_erasures = head, list[UnsealedEntry](), False
        for source in SOURCES:
            for page in unsealed_entries(database, source, parts[source.table], done):
                has_erasures |= source is ERASURES and bool(page)
                pending += page
                if sum(len(each.entry.hashes) for each in pending) >= DRAFT_BYTES:
                    head, pending = self._append(database, head, pending, [], done, erasures), []
        done = frozenset(chain.from_iterable(parts.values()))
        if pending or head is None or head is not first or not self._key.verifier.has_signed(head.checkpoint):
            head = self._append(database, head, pending, [time_leaf(began)], done, erasures)
        elif latest_head(database) != head:  # what looked sealed may be so only by a later checkpoint
            raise _Overtaken
        if has_erasures:
            delete_lost_drafts(database, head.checkpoint.size)
        self._done = done
        return head

    def _append(
        self,
        database: Database,
        head: TreeHead | None,
        entries: Sequence[UnsealedEntry],
        last_leaves: Sequence[bytes],
        done: frozenset[str],
        erasures: set[str],
    ) -> TreeHead:
        tree = head.tree() if head else Frontier()
        draft = write_draft(database, tree.size, entries, last_leaves)
        # An erasure that is recorded after this will find the draft's entries. One from just before may not have.
        if parts_of_erasures(database) != erasures:
            raise _Overtaken
        if (chosen := choose_draft(database, tree.size, draft)) == draft:
            return sign_draft(database, self._key, tree, draft, done)
        if chosen and latest_head(database) == head:  # its sealer may have crashed
            sign_draft(database, self._key, tree, chosen, head.parts if head else frozenset())
        raise _Overtaken

    def _trusted_head(self, database: Database, rotate: bool) -> TreeHead | None:
        if last := self._last:
            then = latest_head(database, last.size)
            if not then or (then.checkpoint.size, then.checkpoint.root) != (last.size, last.root):
                raise SealError(
                    f"The log in {database.name} lacks the checkpoint of size {last.size:,} that was handed out "
                    "before, so nothing was signed. It was cut back, restored from an older backup, or is another "
                    "store's. Run `toolwitness verify --checkpoint` with that one."
                )
        if not (head := latest_head(database)):
            return None
        if len(head.tree().hashes) != head.checkpoint.size.bit_count() or head.tree().root() != head.checkpoint.root:
            raise SealError(f"The log in {database.name} does not match its last checkpoint, so nothing was signed.")
        if not (rotate or self._key.verifier.has_signed(head.checkpoint)):
            raise SealError(
                f"The log in {database.name} was last signed by another key, named {head.checkpoint.origin}. Use "
                "that key, or verify the store and then change keys with `toolwitness seal --rotate`."
            )
        return head
