"""A conversation beside what the store holds of it, and the writes that bring the store up to date."""

from collections.abc import Iterator, Mapping
from math import ceil
from typing import Literal, TypeAlias

from msgspec.structs import replace

from toolwitness.audit.derived import NewRows, RowDeriver
from toolwitness.audit.erasure import Erasure
from toolwitness.audit.store import AuditStore, Progress, Revision
from toolwitness.audit.stored_findings import StoredFindings
from toolwitness.events.record import Record
from toolwitness.events.times import HOUR, Micros
from toolwitness.findings.finding import Finding
from toolwitness.ledger.conversation import WEIGHT_BYTES, Conversation

Occasion: TypeAlias = Literal["intake", "import", "replay"]

_MARK_BYTES = 100


class StoredConversation:
    def __init__(self, conversation: Conversation, progress: Progress) -> None:
        self.conversation = conversation
        self.progress = progress  # as last written
        self.settled_until = progress.settled_until
        self.deriver: RowDeriver | None = None  # a conversation of short tool events needs none
        self.erasure: Erasure | None = None  # if it was once erased
        self._stored = StoredFindings()
        self._strays: list[Revision] = []  # one finding under two hours, which two writers can leave

    @property
    def weight(self) -> int:
        size = self._stored.memory + (self.deriver.memory if self.deriver else 0)
        size += len(self.erasure.marks) * _MARK_BYTES if self.erasure else 0
        return self.conversation.weight + ceil(size / WEIGHT_BYTES)

    @property
    def is_ahead_of_its_row(self) -> bool:
        row, conversation = self.progress, self.conversation
        return not row.judged or (row.events, row.deadline) != (conversation.events, conversation.deadline)

    @property
    def _version(self) -> int:
        # A version says what its writer knew, so a writer that knew less cannot overwrite. The lowest bit says that
        # the wait is over, which is all that can tell two judgements of the same events apart.
        return self.progress.epoch << 40 | self.conversation.events << 1 | 1

    def add(self, record: Record, rows: NewRows) -> None:
        """If the record is new, `rows` gets all that has to be written for it."""
        if not record.is_plain:
            self.deriver = self.deriver or RowDeriver()
            self.deriver.add(self.conversation, record, rows)
        elif self.conversation.add(record):
            rows.records.append(record)

    def findings(self) -> dict[str, Finding]:
        return {revision.finding.id: revision.finding for revision in self._stored}

    def restated(self) -> list[Revision]:
        """Every finding that stands, at the current version."""
        return [replace(revision, version=self._version) for revision in self._stored]

    def remember(self, revision: Revision) -> None:
        if other := self._stored.put(revision):
            self._strays.append(other)

    def pack(self) -> None:
        """Make it smaller, before it is put aside."""
        self._stored.pack()

    def revise(self, now: Micros, occasion: Occasion) -> list[Revision]:
        """Judge, and return what differs from the store. After a crash, that is taken to be everything."""
        afresh, findings = self.conversation.judge(self.settled_until)
        version, an_hour_ago = self._version, now - HOUR
        policy, stored, trusted = self.conversation.policy.id, self._stored, self.progress.judged
        gone = {revision.finding.id for revision in stored} if afresh else set()
        revisions = [_withdrawal(stray, version) for stray in self._strays]
        self._strays = []
        for name, finding in findings:
            old = stored.get(name)
            if finding is None:
                if old:
                    gone.add(name)
                continue
            # Importing the last hour's events is a way of running live. Other input may only have borrowed its time.
            live = occasion == "intake" or (
                occasion == "import" and finding.time > an_hour_ago and "source" not in finding.evidence
            )
            new = Revision(finding=finding, version=version, policy=policy, judged_at=now, live=live)
            if old:
                gone.discard(name)
                if trusted and old.finding == finding and old.policy == policy:
                    continue
                if (old.finding.verdict, old.finding.reason) == (finding.verdict, finding.reason):
                    new.judged_at, new.live = old.judged_at, old.live
                new.was_flagged = old.finding.verdict != "passed" or not trusted
                if old.finding.time // HOUR != finding.time // HOUR:  # the store replaces only within an hour
                    revisions.append(_withdrawal(old, version))
            stored.put(new)
            revisions.append(new)
        return revisions + [_withdrawal(old, version - 1) for name in sorted(gone) if (old := stored.pop(name))]

    def next_progress(self, now: Micros, *, judged: bool) -> Progress:
        conversation = self.conversation
        self.progress = self.progress.following(
            now,
            policy=conversation.policy.id,
            events=conversation.events,
            judged=judged,
            settled_until=self.settled_until,
            deadline=conversation.deadline,
        )
        return self.progress


def load(store: AuditStore, conversations: Mapping[str, StoredConversation]) -> None:
    """Fill these, which are new, with what the store holds of them."""
    for _ in load_in_steps(store, conversations):
        pass


def load_in_steps(store: AuditStore, conversations: Mapping[str, StoredConversation]) -> Iterator[None]:
    """As `load`, but it yields after each small step."""
    if not conversations:
        return
    hours, in_pieces = set(), set()
    for record in store.records(conversations):
        conversations[record.conversation].conversation.add(record)
        hours.add(record.time // HOUR)
        if record.pieces:
            in_pieces.add(record.conversation)
        yield
    for name, keys in store.piece_keys(in_pieces) if in_pieces else ():
        conversations[name].deriver = RowDeriver(keys)
    for revision in store.revisions(conversations, hours):
        conversations[revision.finding.conversation].remember(revision)
        yield
    for entry in conversations.values():
        yield from entry.conversation.fold()


def _withdrawal(old: Revision, version: int) -> Revision:
    # What stands at this very version came from a writer who knew as many events, but other ones.
    version = version | 1 if old.version == version | 1 else version
    return replace(old, version=version, withdrawn=True, was_flagged=old.finding.verdict != "passed")
