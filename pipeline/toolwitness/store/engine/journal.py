"""An embedded store's journal. One synced append to SQLite costs a twentieth of one small insert into ClickHouse.

The journal holds encoded inserts. They are moved to ClickHouse together: when the journal is full, and before any
statement that would miss them. Every insert is safe to repeat, so after a crash the whole journal is moved again. Its
file is then deleted, which leaves nothing in it for an erasure to miss.
"""

import math
import os
import sqlite3
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import msgspec

from toolwitness.memory import budget
from toolwitness.store.engine.database import Database, Insert, Parameters
from toolwitness.store.errors import StoreError, StoreUnavailable

_SET_UP = """
    PRAGMA page_size = 16384; PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;
    PRAGMA wal_autocheckpoint = 0;
    CREATE TABLE IF NOT EXISTS writes (inserts BLOB NOT NULL)"""


_FINDINGS = "stored_findings"  # all that most pages read, and the one table that may be ahead of the others
_asked_at = ContextVar("asked_at", default=math.inf)


@contextmanager
def reading_as_of_now() -> Iterator[None]:
    """Queries in this context need not see what is appended from now on. So a page moves the journal at most once."""
    token = _asked_at.set(time.monotonic())
    try:
        yield
    finally:
        _asked_at.reset(token)


class JournaledDatabase:
    """A Database that also takes appends. Only the process that holds the store's folder may have one."""

    def __init__(self, engine: Database, path: Path) -> None:
        self.name = engine.name
        self.engine = engine  # without what is in the journal
        self.on_change: Callable[[str | None], None] = lambda table: None  # told of any other write; None: any table
        self.on_flush: Callable[[], None] = lambda: None
        self.tables_read_by: Callable[[str], Iterable[str]] = lambda sql: self._waiting_since
        self._path = path
        self._lock = threading.RLock()
        self._file: sqlite3.Connection | None = None
        self._files = path, path.with_name(f"{path.name}-wal")
        self.capacity = budget().journal  # bytes; a larger write goes straight to ClickHouse
        self._size = self.capacity if any(map(Path.exists, self._files)) else 0  # what a crash left goes first
        self._waiting_since: dict[str, float] = {}  # by table, when its oldest unmoved rows were appended
        self._findings_moved = 0  # the number of the last append whose findings have been

    def append(self, inserts: Sequence[Insert]) -> None:
        """Make them durable, in their order. The rows of each must be whole, so that more can follow them."""
        size = sum(len(insert.data) for insert in inserts)
        with self._lock, self._explained():
            if self._size + size > self.capacity:
                self.flush()
            if size > self.capacity:
                for insert in inserts:
                    self.engine.insert(*insert)
            else:
                self._size += size
                self._open().execute("INSERT INTO writes VALUES (?)", [msgspec.msgpack.encode(inserts)])
                for insert in inserts:
                    self._waiting_since.setdefault(insert.table, time.monotonic())

    def flush(self) -> None:
        """Move the journal to ClickHouse, with one insert for each table."""
        with self._lock, self._explained():
            if not self._size:
                return
            self._move()
            # Deleted before it is closed, or SQLite would first copy its log into the main file.
            for path in self._files:
                path.unlink(missing_ok=True)
            self._close_file()
            _sync_folder(self._path.parent)  # or a power cut could bring back what is erased next
            self._size = self._findings_moved = 0
            self._waiting_since.clear()
            self.on_flush()

    def _catch_up(self, sql: str) -> None:
        """Move what this query must see."""
        with self._lock, self._explained():
            waiting, asked_at = self._waiting_since, _asked_at.get()
            needed = (
                {table for table in self.tables_read_by(sql) if waiting.get(table, math.inf) < asked_at}
                if waiting
                else ()
            )
            if needed == {_FINDINGS}:
                self._findings_moved = self._move(only_findings=True)
                del waiting[_FINDINGS]
            elif needed or not waiting:  # what a crash left may be of any table
                self.flush()

    def _move(self, *, only_findings: bool = False) -> int:
        """Returns the number of the last append."""
        by_table: dict[tuple[str, tuple[str, ...], str], bytearray] = {}
        number = self._findings_moved if only_findings else 0
        writes = self._open().execute("SELECT rowid, inserts FROM writes WHERE rowid > ? ORDER BY rowid", [number])
        for number, write in writes:
            for table, columns, data, format in msgspec.msgpack.decode(write):
                if number > self._findings_moved if table == _FINDINGS else not only_findings:
                    by_table.setdefault((table, tuple(columns), format), bytearray()).extend(data)
        for (table, columns, format), data in by_table.items():
            self.engine.insert(table, columns, data, format)
        return number

    def command(self, sql: str, parameters: Parameters | None = None) -> None:
        self.flush()
        self.on_change(None)
        self.engine.command(sql, parameters)

    def rows(
        self, sql: str, parameters: Parameters | None = None, *, binary: bool = False
    ) -> Iterator[tuple[Any, ...]]:
        self._catch_up(sql)
        return self.engine.rows(sql, parameters, binary=binary)

    def insert(self, table: str, columns: Sequence[str], data: bytes | bytearray, format: str) -> None:
        self.flush()
        self.on_change(table)
        self.engine.insert(table, columns, data, format)

    def export(self, sql: str, format: str, parameters: Parameters | None = None) -> Iterator[bytes]:
        self.flush()
        return self.engine.export(sql, format, parameters)

    def exclusive(self) -> AbstractContextManager[object]:
        return self.engine.exclusive()

    def close(self) -> None:
        with self._lock:
            with suppress(StoreError):  # the journal stays for the next opening
                self.flush()
            self._close_file()
            self._size = 0
            self.engine.close()

    def _open(self) -> sqlite3.Connection:
        if self._file is None:
            file = sqlite3.connect(self._path, isolation_level=None, check_same_thread=False)
            file.executescript(_SET_UP)
            _sync_folder(self._path.parent)
            self._file = file
        return self._file

    def _close_file(self) -> None:
        if self._file:
            self._file.close()
            self._file = None

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            raise StoreUnavailable(f"The store {self.name} is unavailable: {self._path.name}: {error}.") from error


def _sync_folder(path: Path) -> None:
    folder = os.open(path, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
