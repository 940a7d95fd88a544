"""One way to talk to ClickHouse, whether it runs in this process, in another one, or on a server."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Protocol, TypeAlias

import orjson

STATEMENT_SECONDS = 300  # for a deletion, and for any answer from another process
WRITER_WAIT_SECONDS = 60.0  # for another writer to finish

# Bound on the client, into `%(name)s`.
Parameters: TypeAlias = Mapping[str, Any]


class Insert(NamedTuple):
    """The arguments of `Database.insert`."""

    table: str
    columns: tuple[str, ...]
    data: bytes | bytearray
    format: str


class Database(Protocol):
    """Safe to use from several threads. Every failure is a StoreError."""

    name: str
    """How messages name the store: its folder, or its URL without the password."""

    def command(self, sql: str, parameters: Parameters | None = None) -> None:
        """Run a statement that returns no rows."""

    def rows(
        self, sql: str, parameters: Parameters | None = None, *, binary: bool = False
    ) -> Iterator[tuple[Any, ...]]:
        """Stream a SELECT's rows. Times are aware, in UTC; `binary` gives String columns as bytes."""

    def insert(self, table: str, columns: Sequence[str], data: bytes | bytearray, format: str) -> None:
        """Insert rows that are already encoded in a ClickHouse input format."""

    def export(self, sql: str, format: str, parameters: Parameters | None = None) -> Iterator[bytes]:
        """Run a user's one read-only query. A FORMAT clause of its own wins over `format`."""

    def exclusive(self) -> AbstractContextManager[object]:
        """Held by a writer from its first read to its last insert. Waiting too long for it is StoreUnavailable."""

    def close(self) -> None:
        """Let go of the store, so that another process can open it."""


def insert_rows(database: Database, table: str, rows: Sequence[Mapping[str, Any]]) -> None:
    """Insert rows of JSON values, by column name. All must have the same columns."""
    if rows:
        database.insert(table, list(rows[0]), b"\n".join(map(orjson.dumps, rows)), "JSONEachRow")
