"""Deriving findings again from the stored originals, under the same policy or a changed one."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from toolwitness.audit.auditor import wall_clock
from toolwitness.audit.store import RULES, AuditStore, Progress
from toolwitness.audit.stored_conversation import StoredConversation, load
from toolwitness.audit.writer import BatchWriter
from toolwitness.events.times import Micros
from toolwitness.findings.finding import Finding
from toolwitness.findings.policy import Policy
from toolwitness.ledger.conversation import Conversation
from toolwitness.tokenizer import load_counter

DIMENSION_FIELDS = ("release", "environment", "user", "labels", "problem")


class Difference(NamedTuple):
    stored: Finding | None
    derived: Finding | None

    @property
    def matters(self) -> bool:
        """False where only the wording or the evidence differs, such as the cap that a pass names."""
        return _substance(self.stored) != _substance(self.derived)

    @property
    def removed_block(self) -> Finding | None:
        was_blocked, is_blocked = (each is not None and each.verdict == "blocked" for each in self)
        return self.stored if was_blocked and not is_blocked else None

    @property
    def dimensions(self) -> list[str]:
        """Those of DIMENSION_FIELDS that differ."""
        stored, derived = self
        return [
            name for name in DIMENSION_FIELDS if stored and derived and getattr(stored, name) != getattr(derived, name)
        ]


class Replay:
    """Each conversation keeps its stored policy, but for the settings in `changes`."""

    def __init__(
        self, store: AuditStore, changes: Mapping[str, Any], *, clock: Callable[[], Micros] = wall_clock
    ) -> None:
        self._store = store
        self._changes = changes
        self._clock = clock
        self._policies: dict[str, Policy] = {}  # by the id of the stored one

    def run(self, conversations: Sequence[str], *, apply: bool) -> list[Difference]:
        """One batch. It writes in the auditor's order, so an interrupted replay can be run again."""
        with self._store.exclusive():
            progress_rows = {progress.conversation: progress for progress in self._store.progress_rows(conversations)}
            held = {name: self._open(progress) for name, progress in progress_rows.items()}
            load(self._store, held)
            differences: list[Difference] = []
            now, revisions, moved = self._clock(), [], []
            for name, entry in held.items():
                stored = entry.findings()
                changes = entry.revise(now, "replay")
                differences += _differences(stored, entry.findings())
                row = progress_rows[name]
                if changes or (row.judged, row.policy, row.rules) != (True, entry.conversation.policy.id, RULES):
                    # Under a new epoch every finding is written, so that none is left for an older writer to replace.
                    revisions += [change for change in changes if change.withdrawn] + entry.restated()
                    moved.append(entry)
                entry.conversation.clear()
            if apply and moved:
                BatchWriter(self._store, self._clock).write(moved, revisions)
        return differences

    def _open(self, progress: Progress) -> StoredConversation:
        if progress.policy not in self._policies:
            self._policies[progress.policy] = replace(self._store.policy(progress.policy), **self._changes)
        policy = self._policies[progress.policy]
        conversation = Conversation(progress.conversation, policy, load_counter(policy.tokenizer))
        entry = StoredConversation(conversation, progress._replace(epoch=progress.epoch + 1))
        if progress.judged and progress.deadline is None:  # its owner will not come back to end a wait that begins now
            entry.settled_until = max(entry.settled_until, self._clock())
        return entry


def _differences(stored: dict[str, Finding], derived: dict[str, Finding]) -> Iterator[Difference]:
    for name in stored | derived:
        if stored.get(name) != derived.get(name):
            yield Difference(stored.get(name), derived.get(name))


def _substance(finding: Finding | None) -> tuple[object, ...] | None:
    if finding is None:
        return None
    return finding.verdict, finding.reason, finding.enforced, finding.resolved, finding.caused_by
