"""The auditor's store in a process that holds an embedded store: a batch costs one append, and seldom a query.

Every other writer goes through this process, so what it remembers of the conversations stays true until one does.
"""

from array import array
from bisect import bisect_left
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from hashlib import sha256
from sys import byteorder
from weakref import WeakSet

from toolwitness.audit.store import Progress
from toolwitness.audit.traces import TraceEntry
from toolwitness.memory import budget
from toolwitness.store.engine.database import Database, Insert
from toolwitness.store.engine.journal import JournaledDatabase
from toolwitness.store.schema.migrate import tables_read_by
from toolwitness.store.writes.audit_store import ClickHouseAuditStore

_PROGRESS_BYTES = 400  # without its name
_ENTRY_BYTES = 500
_NAMES_PER_QUERY = 5000  # listing this many of the store's names costs about as much as one look-up
_NAMES = """
    SELECT reinterpretAsUInt64(digest) AS name FROM (
        SELECT SHA256(conversation) AS digest FROM stored_conversations
        UNION ALL SELECT name_digest FROM stored_erasures
        UNION ALL SELECT SHA256(trace) FROM (SELECT DISTINCT trace FROM stored_traces))
    ORDER BY name"""
_OPEN = WeakSet["JournaledAuditStore"]()  # they have equal parts of the budget for rows


class JournaledAuditStore(ClickHouseAuditStore):
    """For one thread."""

    def __init__(self, database: JournaledDatabase) -> None:
        super().__init__(database)
        self._journal = database
        self._flushed = ClickHouseAuditStore(database.engine)
        self._inserts: list[Insert] | None = None  # of the batch in hand
        self._in_batch: set[str] = set()  # the conversations that those are about
        self._in_journal: set[str] = set()  # the conversations that may have rows there
        self._is_stale = True
        self._progress_rows: dict[str, Progress] = {}  # among them all that are in the journal
        self._erased: dict[str, int] = {}
        self._traces: dict[str, dict[object, TraceEntry]] = {}  # each whole, and among them all in the journal
        self._with_unnamed: set[str] = set()  # of those
        self._remembered_bytes = 0
        self._names: Sequence[int] | None = None  # hashes of all other traces and names, stored or erased, in order
        self._stored_names = 0
        self._queries = 0
        database.on_change = self._note_change
        database.on_flush = self._in_journal.clear
        database.tables_read_by = tables_read_by
        _OPEN.add(self)

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        with self._journal.exclusive():
            self._inserts = []
            try:
                yield
                self._append()
            except BaseException:
                self._is_stale = True
                raise
            finally:
                self._inserts = None

    def look_up(self, conversations: Collection[str]) -> tuple[dict[str, Progress], dict[str, int]]:
        self._refresh()
        known = self._progress_rows
        erased = {name: self._erased[name] for name in conversations if name in self._erased} if self._erased else {}
        if unknown := self._maybe_stored([name for name in conversations if name not in known]):
            self._queries += 1
            progress_rows, newly_erased = self._flushed.look_up(unknown)
            self._remember(progress_rows.values())
            self._erased |= newly_erased
            erased |= newly_erased
        return {name: known[name] for name in conversations if name in known}, erased

    def write_progress(self, progress_rows: Sequence[Progress]) -> None:
        super().write_progress(progress_rows)
        self._remember(progress_rows)
        self._in_batch.update(progress.conversation for progress in progress_rows)

    def trace_entries(self, traces: Collection[str], *, only_with_unnamed: bool = False) -> list[TraceEntry]:
        self._load(traces)
        chosen = self._with_unnamed.intersection(traces) if only_with_unnamed else traces
        return [entry for trace in chosen for entry in self._traces[trace].values()]

    def write_trace_entries(self, entries: Sequence[TraceEntry]) -> None:
        self._load({entry.trace for entry in entries})
        entries = [entry for entry in entries if self._traces[entry.trace].get(entry.key) != entry]
        super().write_trace_entries(entries)
        self._in_batch.update(entry.conversation for entry in entries)
        self._remember_entries(entries)

    def _load(self, traces: Collection[str]) -> None:
        self._refresh()
        unknown = [trace for trace in traces if trace not in self._traces]
        stored = self._maybe_stored(unknown)
        self._queries += bool(stored)
        entries = self._flushed.trace_entries(stored) if stored else []
        self._traces |= {trace: {} for trace in unknown}
        self._remembered_bytes += _ENTRY_BYTES * len(unknown)
        self._remember_entries(entries)

    def _remember_entries(self, entries: Collection[TraceEntry]) -> None:
        self._remembered_bytes += _ENTRY_BYTES * len(entries)
        for entry in entries:
            self._traces[entry.trace][entry.key] = entry
            if not entry.named:
                self._with_unnamed.add(entry.trace)

    def _holding(self, conversations: Collection[str]) -> Database:
        """Reading through the journal first moves it, at the cost of an insert for each table."""
        is_flushed = not self._is_stale and self._in_journal.isdisjoint(conversations)
        return self._journal.engine if is_flushed else self._journal

    def _append(self) -> None:
        if self._inserts:
            self._journal.append(self._inserts)
            self._inserts.clear()
            self._in_journal.update(self._in_batch)
        self._in_batch.clear()

    def _send(self, insert: Insert) -> None:
        if self._inserts is None:
            super()._send(insert)
        else:
            self._inserts.append(insert)
            if sum(len(each.data) for each in self._inserts) > self._journal.capacity:
                self._append()  # they will go straight to ClickHouse anyway

    def _note_change(self, table: str | None) -> None:
        if table in (None, "stored_conversations", "stored_erasures", "stored_traces"):
            self._is_stale = True

    def _refresh(self) -> None:
        """Forget everything, if it may be untrue or has grown too large."""
        if not self._is_stale and self._remembered_bytes <= budget().rows // len(_OPEN):
            return
        self._append()  # what this batch has written must be found again
        self._traces, self._with_unnamed = {}, set()
        self._journal.flush()
        self._is_stale, self._progress_rows, self._erased, self._names = False, {}, {}, None
        self._remembered_bytes = self._queries = 0

    def _remember(self, progress_rows: Collection[Progress]) -> None:
        for progress in progress_rows:
            if progress.conversation not in self._progress_rows:
                self._remembered_bytes += _PROGRESS_BYTES + len(progress.conversation)
            self._progress_rows[progress.conversation] = progress

    def _maybe_stored(self, names: list[str]) -> list[str]:
        """Leave out those that are certainly new. The list for that is made once look-ups have cost as much as it."""
        if names and self._names is None and self._queries * _NAMES_PER_QUERY >= self._stored_names:
            self._names = array("Q", b"".join(self._journal.engine.export(_NAMES, "RowBinary")))
            self._stored_names = len(self._names)
        if (stored := self._names) is None:
            return names
        hashes = [int.from_bytes(sha256(name.encode()).digest()[:8], byteorder) for name in names]
        places = (bisect_left(stored, each) for each in hashes)
        found = zip(names, hashes, places, strict=True)
        return [name for name, each, place in found if place < len(stored) and stored[place] == each]
