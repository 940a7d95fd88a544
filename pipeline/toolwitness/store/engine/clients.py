"""Opening a store, and running its statements through ClickHouse's client."""

import re
import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Literal, TypeAlias

from clickhouse_connect.driver.binding import finalize_query, quote_identifier
from clickhouse_connect.driver.client import Client
from clickhouse_connect.driver.exceptions import ClickHouseError, OperationalError
from urllib3.exceptions import HTTPError

from toolwitness.memory import MIB
from toolwitness.store.engine.database import WRITER_WAIT_SECONDS, Database, Parameters
from toolwitness.store.engine.journal import JournaledDatabase
from toolwitness.store.engine.locations import Folder, HeldAndShared, Location, locate
from toolwitness.store.engine.sharing import SharedDatabase
from toolwitness.store.errors import OutOfMemory, StatementInterrupted, StoreError, StoreUnavailable

_SETTINGS = {
    "async_insert": 0,  # a server's default may answer before the rows are on disk, or hold them back for others
    # Replicated and Cloud tables drop an insert that equals a recent one, even if its rows have since been deleted.
    "insert_deduplicate": 0,
    "deduplicate_insert": "backward_compatible_choice",  # which leaves it to the setting above
    "deduplicate_insert_select": "disable",
    "log_queries": 0,  # a query names conversations and search terms, and the server's log would outlast an erasure
    "input_format_parallel_parsing": 0,  # for a batch, its threads cost more than they save
    "max_bytes_before_external_group_by": 64 * MIB,  # the `events` view groups the pieces of all that it returns
    "max_query_size": 64 * MIB,  # a batch's conversations are looked up in one query
    "optimize_on_insert": 0,  # a batch holds no row twice, so there is nothing to merge
    "select_sequential_consistency": 1,  # behind a balancer, a read must see what was written through another replica
    "session_timezone": "UTC",
}
# `readonly` goes last, since nothing can be set after it.
_EXPORT_SETTINGS = {"output_format_pretty_color": 0, "readonly": 1}
_FOR_WIDE_ROWS = {"max_block_size": 16, "max_threads": 1, "prefer_external_sort_block_bytes": MIB}
# The embedded engine builds a result in any other format whole, and the client then copies it.
_STREAMED = re.compile(r"(TSV|TabSeparated|CSV)(WithNames|WithNamesAndTypes)?|JSONEachRow|RowBinary|Native")

# ClickHouse's names for the errors that can pass without anyone changing the statement.
_TRANSIENT = frozenset(
    {
        "ALL_CONNECTION_TRIES_FAILED",
        "CANNOT_ALLOCATE_MEMORY",
        "CANNOT_FSYNC",
        "CANNOT_SCHEDULE_TASK",
        "CANNOT_WRITE_TO_FILE_DESCRIPTOR",
        "KEEPER_EXCEPTION",
        "MEMORY_LIMIT_EXCEEDED",
        "NETWORK_ERROR",
        "NOT_ENOUGH_SPACE",
        "NO_FREE_CONNECTION",
        "QUERY_WAS_CANCELLED",  # as by a server that is stopping
        "REPLICA_IS_NOT_IN_QUORUM",
        "SERVER_OVERLOADED",
        "SOCKET_TIMEOUT",
        "TABLE_IS_READ_ONLY",
        "TIMEOUT_EXCEEDED",
        "TOO_FEW_LIVE_REPLICAS",
        "TOO_MANY_PARTS",
        "TOO_MANY_SIMULTANEOUS_QUERIES",
        "UNKNOWN_STATUS_OF_INSERT",
    }
)
_INTERRUPTED = frozenset({"ABORTED", "UNFINISHED"})
_BUSY_PROXY = re.compile(r"HTTP status (408|429|502|503|504)\b")
# A request's URL and attempt differ each time, and would make one outage look like many.
_CLIENT_NOISE = re.compile(
    r"^.*DB::Exception: | \(for url .*\)$| \(version .*$"
    r"|: Max retries exceeded with url: \S*| executing HTTP request.*$",
    re.DOTALL,
)
_ERROR_NAME = re.compile(r"DB::\w*Exception: .*\(([A-Z_]{5,})\)", re.DOTALL)  # of an error in mid-stream

# These read SQL as ClickHouse itself formats it: keywords in capitals, and no comments.
_QUOTED = re.compile(r"""'(?:[^'\\]|\\.)*'|`(?:[^`\\]|\\.)*`""", re.DOTALL)
_SELECT = re.compile(r"\(*(SELECT|WITH)\b")
_INSPECTION = re.compile(r"(SHOW|DESCRIBE|EXISTS|EXPLAIN)\b")
_OWN_FORMAT = re.compile(r" FORMAT (\w+)( SETTINGS .*)?$")

_Use: TypeAlias = Literal["own", "export", "whole export", "export of wide rows"]


def connect(location: str, *, create: bool) -> Database:
    """Open a folder with the embedded engine, or an http(s) URL of a server.

    A folder that `serve` or `worker` holds is reached through that process.
    """
    try:
        return hold(locate(location), create=create)
    except HeldAndShared as held:
        return SharedDatabase(location, held.socket)


def hold(location: Location, *, create: bool, memory: int | None = None) -> Database:
    """Open it in this very process. A folder comes with its journal, and its statements share `memory` bytes."""
    database = PooledDatabase(location, create=create, memory=memory if isinstance(location, Folder) else None)
    return JournaledDatabase(database, location.journal) if isinstance(location, Folder) else database


class PooledDatabase:
    """A client runs one call at a time, so each call borrows one."""

    def __init__(self, location: Location, *, create: bool, memory: int | None = None) -> None:
        self.name = location.name
        self._memory = memory
        self._location = location
        self._writing = threading.RLock()
        self._clients: list[Client] = []
        self._idle: defaultdict[_Use, list[Client]] = defaultdict(list)
        self._closed = False
        try:
            with self._explained():
                location.claim(create=create)
                self._enter_database(create=create)
        except BaseException:
            self.close()
            raise

    def command(self, sql: str, parameters: Parameters | None = None) -> None:
        with self._client() as client:
            client.command(_bind(sql, parameters))

    def rows(
        self, sql: str, parameters: Parameters | None = None, *, binary: bool = False
    ) -> Iterator[tuple[Any, ...]]:
        formats = {"String": "bytes"} if binary else None
        with (
            self._client() as client,
            client.query_column_block_stream(_bind(sql, parameters), query_formats=formats) as blocks,
        ):
            for columns in blocks:
                yield from zip(*columns, strict=True)

    def insert(self, table: str, columns: Sequence[str], data: bytes | bytearray, format: str) -> None:
        with self._client() as client:
            self._location.insert(client, table, columns, data, format)

    def export(self, sql: str, format: str, parameters: Parameters | None = None) -> Iterator[bytes]:
        if not re.fullmatch(r"\w+", format):
            raise StoreError(f"{format!r} is not the name of a ClickHouse output format. Try CSV or JSONEachRow.")
        with self._client("export") as client:
            query = _parse_one(client, _bind(sql, parameters))
        keywords = _QUOTED.sub("''", query)
        selects = _SELECT.match(keywords)
        # The embedded engine writes an OUTFILE even for a read-only client.
        if not (selects or _INSPECTION.match(keywords)) or " INTO OUTFILE " in keywords:
            raise StoreError(
                f"The store {self.name} takes only read-only queries here: SELECT, SHOW, DESCRIBE, EXISTS or "
                "EXPLAIN, without INTO OUTFILE. To save a result, redirect the output."
            )
        if own := _OWN_FORMAT.search(keywords):
            format, query = own[1], "".join(query.rsplit(f" FORMAT {own[1]}", 1))
        can_stream = selects and " WITH TOTALS" not in keywords  # in the embedded engine
        streamed = _STREAMED.fullmatch(format) if can_stream else None
        use: _Use = "export" if streamed or format == "Parquet" else "whole export"
        header = b""
        if streamed and streamed[2]:  # which the embedded engine would repeat, or else not stream
            header, format = b"".join(self._result(f"SELECT * FROM ({query}) LIMIT 0", format, use)), streamed[1]
        try:
            first = next(chunks := self._result(query, format, use, stream=bool(can_stream)), b"")
        except OutOfMemory:
            if not streamed:
                raise
            # ClickHouse counts a block in rows, and a sort copies it. A row of `events` can take megabytes.
            first = next(chunks := self._result(query, format, "export of wide rows", stream=True), b"")
        yield header + first
        yield from chunks

    def _result(self, query: str, format: str, use: _Use, *, stream: bool = False) -> Iterator[bytes]:
        with self._client(use) as client:
            if stream:
                yield from self._location.stream(client, query, format)
            else:
                yield client.raw_query(query, fmt=format)

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        if not self._writing.acquire(timeout=WRITER_WAIT_SECONDS):
            raise StoreUnavailable(
                f"The store {self.name} has been busy with another writer, such as an erasure, for "
                f"{WRITER_WAIT_SECONDS:g} s. Try again later."
            )
        try:
            yield
        finally:
            self._writing.release()

    def close(self) -> None:
        self._closed = True
        while self._clients:
            self._clients.pop().close()
        self._location.release()

    def _enter_database(self, *, create: bool) -> None:
        client, database = self._open_client(), self._location.database
        # Asked first, because an account may own its database without the right to create one.
        if not client.command(f"EXISTS DATABASE {quote_identifier(database)}"):
            if not create:
                raise self._location.absent()
            client.command(f"CREATE DATABASE IF NOT EXISTS {quote_identifier(database)}")
        client.database = database
        self._idle["own"].append(client)

    def _open_client(self, use: _Use = "own") -> Client:
        client = self._location.open_client()
        self._clients.append(client)
        limits = _memory_limits(self._memory, use) if self._memory else {}
        for name, value in (_SETTINGS | limits | ({} if use == "own" else _EXPORT_SETTINGS)).items():
            # A read-only account may set none of them.
            if name in client.server_settings and not client.server_settings[name].readonly:
                client.set_client_setting(name, value)
        return client

    @contextmanager
    def _client(self, use: _Use = "own") -> Iterator[Client]:
        if self._closed:
            raise StoreError(f"The store {self.name} was used after it was closed.")
        with self._explained():
            try:
                client = self._idle[use].pop()
            except IndexError:
                client = self._open_client(use)
                client.database = self._location.database
            try:
                yield client
            finally:
                self._idle[use].append(client)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (ClickHouseError, HTTPError, OSError) as error:
            detail = self._location.conceal(_CLIENT_NOISE.sub("", str(error).strip()))
            if _name_of(error) in _INTERRUPTED:
                raise StatementInterrupted(f"The store {self.name} is unavailable: {detail}") from error
            if self._memory and getattr(error, "name", None) == "MEMORY_LIMIT_EXCEEDED":
                raise OutOfMemory(
                    f"The store {self.name} stopped this query, since all queries together may use "
                    f"{self._memory // MIB:,} MiB. Ask for less, or give `serve` more with --memory."
                ) from error
            if self._memory and "Limit for result exceeded" in detail:
                raise StoreError(
                    f"The result is too large for the store {self.name} to build in memory. Ask for less, or for a "
                    "format that is streamed: TSV, CSV or JSONEachRow."
                ) from error
            if _is_transient(error):
                raise StoreUnavailable(f"The store {self.name} is unavailable: {detail}") from error
            raise StoreError(f"The store {self.name} answered: {detail}") from error


def _memory_limits(memory: int, use: _Use) -> dict[str, int]:
    """Past the limit for all, ClickHouse stops the statement that uses most over its denominator, and others wait."""
    return {
        "max_memory_usage_for_user": memory,
        "max_memory_usage": 0 if use == "own" else memory * 9 // 10,
        "max_result_bytes": memory // 4 if use == "whole export" else 0,
        "memory_overcommit_ratio_denominator_for_user": memory if use == "own" else 1,
        "max_bytes_before_external_sort": memory // 8,
        "max_bytes_before_external_join": memory // 4,
    } | (_FOR_WIDE_ROWS if use == "export of wide rows" else {})


def _bind(sql: str, parameters: Parameters | None) -> str:
    bound = finalize_query(sql, dict(parameters or {}))
    try:
        bound.encode()
    except UnicodeEncodeError:
        raise StoreError("A name or query holds bytes that are not UTF-8. Check the terminal's encoding.") from None
    return bound


def _parse_one(client: Client, sql: str) -> str:
    """The statement as ClickHouse spells it. Its parser refuses several statements, which the engine would run."""
    try:
        return client.raw_query("SELECT formatQuerySingleLine(%s)", [sql], fmt="RawBLOB").decode(errors="replace")
    except ClickHouseError as error:
        if getattr(error, "name", None) != "SYNTAX_ERROR":
            raise
        detail = _CLIENT_NOISE.sub("", str(error)).partition("In scope SELECT formatQuery")[0].rstrip(" :")
        raise StoreError(f"The query is not one valid SQL statement. {detail}") from error


def _name_of(error: Exception) -> str | None:
    return getattr(error, "name", None) or (found[1] if (found := _ERROR_NAME.search(str(error))) else None)


def _is_transient(error: Exception) -> bool:
    if name := _name_of(error):
        return name in _TRANSIENT
    return isinstance(error, OperationalError | HTTPError | OSError) or bool(_BUSY_PROXY.search(str(error)))
