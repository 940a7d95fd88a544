"""What the auditor needs of a store."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Protocol

from msgspec import Struct

from toolwitness.audit.erasure import Erasure
from toolwitness.audit.traces import TraceEntry
from toolwitness.events.record import Record
from toolwitness.events.times import Micros
from toolwitness.findings.finding import Finding
from toolwitness.findings.policy import Policy
from toolwitness.history.pieces import Piece
from toolwitness.history.transcript.texts import MessageText

# The store format that these rules came with. To judge otherwise than a release did, add a migration, put its number
# here, and name the reasons in earlier_rules.py. Until then, that release's frozen store does not verify.
RULES = 19


class Progress(NamedTuple):
    """One small row for each conversation. It tells a new one from an evicted one, and what is left to do."""

    conversation: str
    policy: str
    epoch: int  # how often it has been judged anew under another policy
    events: int = 0
    judged: bool = True  # False from before a batch's first write until after its last
    settled_until: Micros = 0  # waits are over for the events received up to here
    deadline: Micros | None = None
    revision: Micros = 0  # rises with every write, so a changed one shows that another writer was here
    rules: int = RULES  # those that gave its findings

    def following(self, now: Micros, **changes: Any) -> "Progress":
        """The row that a writer who has judged the conversation puts in this one's place."""
        return self._replace(revision=max(now, self.revision + 1), rules=RULES, **changes)


class Revision(Struct, gc=False, array_like=True):
    """A finding as it is stored. The highest version counts."""

    finding: Finding
    version: int
    policy: str
    judged_at: Micros  # when it got this verdict and reason
    live: bool  # it got them as events flowed in, not from old files or a replay
    withdrawn: bool = False
    was_flagged: bool = False  # it replaces a blocked or unobservable finding; not stored


class StoredRepair(NamedTuple):
    """The repair of one event's history. The original stays as it is."""

    conversation: str
    event: str
    digest: str  # of the original, in hex
    time: Micros
    dialect: str
    edits: list[dict[str, Any]]  # action, path, call_id, detail
    patch: list[dict[str, Any]]  # a JSON Patch to the event's request or messages
    unmended: list[dict[str, Any]]  # check, reason, path, why
    warnings: list[str]


class Intent(NamedTuple):
    """What a worker writes to, until it has proof that it still owned it."""

    writer: str
    revision: int
    since: Micros
    due: Micros  # when the others next ask for its conversations to be judged again
    conversations: list[int]  # the CRC-32 of each name, so that an erasure has nothing to remove here


class Move(NamedTuple):
    record: Record  # as it is stored, in the conversation that it leaves
    to: str


class AuditStore(Protocol):
    """Every write is safe to repeat. Writes become durable in their order, at the latest when `exclusive` ends."""

    def exclusive(self) -> AbstractContextManager[object]: ...

    def policy(self, policy_id: str) -> Policy: ...

    def progress_rows(self, conversations: Collection[str]) -> Iterator[Progress]: ...

    def look_up(self, conversations: Collection[str]) -> tuple[dict[str, Progress], dict[str, int]]:
        """In one query: the progress rows, and the epoch at which each erased conversation begins afresh."""

    def erasures(self, conversations: Collection[str]) -> dict[str, Erasure]: ...

    def purge(self, conversations: Collection[str]) -> None:
        """Remove what unfinished erasures have left."""

    def purge_dropped(self) -> None:
        """Remove the spans that left their conversation for one that had been erased."""

    def unfinished(self) -> Iterator[Progress]:
        """The conversations that have a deadline, or that a crash left unjudged."""

    def sizes(self, conversations: Collection[str]) -> dict[str, int]:
        """The bytes of each conversation's originals."""

    def records(self, conversations: Collection[str]) -> Iterator[Record]: ...

    def piece_keys(self, conversations: Collection[str]) -> Iterator[tuple[str, list[bytes]]]:
        """Of each conversation that has pieces."""

    def revisions(self, conversations: Collection[str], hours: Collection[int]) -> Iterator[Revision]:
        """The findings that stand, given every hour since 1970 in which these conversations have an event."""

    def withdrawals(self, conversations: Collection[str]) -> Iterator[Revision]:
        """The findings that were withdrawn. One whose time moved may also stand, under another hour."""

    def trace_entries(self, traces: Collection[str], *, only_with_unnamed: bool = False) -> list[TraceEntry]:
        """All of these traces' entries, or only those of the traces in which some span names no conversation."""

    def unnamed_entries(self, conversations: Collection[str]) -> list[TraceEntry]:
        """Of the spans that name no conversation, and are or were filed in these."""

    def misfiled(self) -> list[str]:
        """The conversations that spans have yet to leave."""

    def sweep(self, conversations: Collection[str]) -> None:
        """Remove what spans left in them when they moved, so that the same can be stored there again."""

    def overdue_intents(self, now: Micros) -> list[Intent]: ...

    def conversations_of(self, intents: Sequence[Intent]) -> list[str]:
        """By chance, it may name a few more."""

    def write_intents(self, intents: Sequence[Intent]) -> None: ...

    def write_trace_entries(self, entries: Sequence[TraceEntry]) -> None: ...

    def note_moves(self, moves: Sequence[Move]) -> None:
        """Of spans that passed through a conversation without being stored in it."""

    def write_moves(self, moves: Sequence[Move]) -> None:
        """Note them, and take their originals and repairs out of the conversations that they leave."""

    def write_remaining_messages(self, messages: Mapping[str, Sequence[MessageText]], emptied: Collection[str]) -> None:
        """Leave each of these conversations with these messages and no others. The emptied ones have no event left."""

    def write_policy(self, policy: Policy) -> None: ...

    def write_progress(self, progress_rows: Sequence[Progress]) -> None: ...

    def write_repairs(self, repairs: Sequence[StoredRepair]) -> None: ...

    def write_messages(self, messages: Sequence[MessageText]) -> None: ...

    def write_pieces(self, pieces: Sequence[Piece]) -> None: ...

    def write_records(self, records: Sequence[Record]) -> None: ...

    def write_revisions(self, revisions: Sequence[Revision]) -> None: ...
