"""A whole store as one ZIP file: a manifest, and each table as ClickHouse's TSVWithNames, which keeps any byte."""

import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO
from uuid import uuid4
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

from clickhouse_connect.driver.binding import quote_identifier
from pydantic import BaseModel, Field

from toolwitness.settings.projects import DEFAULT_PROJECT
from toolwitness.store.engine.database import Database
from toolwitness.store.engine.mutations import delete_where
from toolwitness.store.errors import StoreError
from toolwitness.store.schema.migrate import (
    STATUS_TABLE,
    UNFINISHED_RESTORE,
    define_views,
    format_of,
    migrate,
    migrations,
    views,
)
from toolwitness.store.writes.totals import TOTALS_TABLES

_MANIFEST = "manifest.json"
_INSERT_BYTES = 8 * 1024 * 1024
_PROGRESS = "stored_conversations"
_BOOKKEEPING = (
    "migrations",
    "alert_turns",
    "stored_maskings",
    "stored_intents",
    "stored_prices",
)  # a store with nothing else is empty

# Writers go on meanwhile, so a row is copied before the rows that it refers to. Other tables go between these.
_LOG = ("stored_tree_heads", "stored_ballots", "stored_leaves", "stored_seals")
_FIRST = (*_LOG, "stored_reviews", "stored_findings", "stored_messages", "stored_repairs", "stored_events")
_LAST = (_PROGRESS, "stored_policies", "stored_maskings", "stored_erasures")


class _Member(BaseModel):
    name: str
    table: str


class Manifest(BaseModel):
    id: str = Field(pattern=r"^[0-9a-f]{32}$")
    format: int = Field(ge=1)
    members: list[_Member]  # in the order of restoring
    rows: dict[str, int]  # by table
    project: str = DEFAULT_PROJECT
    tombstones: int = 0  # among the rows of the events


def write_backup(database: Database, file: BinaryIO, project: str = DEFAULT_PROJECT) -> Manifest:
    """Copy the store in the format that it has, without holding up its writers."""
    if not (number := format_of(database)):
        raise StoreError(f"The store {database.name} has no tables, so there is nothing to back up.")
    _refuse_newer(number, f"The store {database.name}")
    tables = _tables(database)
    if UNFINISHED_RESTORE in _names(database):
        raise StoreError(f"A restore into {database.name} has not ended. Run it again, then back the store up.")
    order = [*_FIRST, *sorted(tables.keys() - {*_FIRST, *_LAST}), *_LAST]
    manifest = Manifest(id=uuid4().hex, format=number, members=[], rows={}, project=project)
    erasures = _count_erasures(database)
    with ZipFile(file, "w", ZIP_DEFLATED, compresslevel=1) as archive:

        def copy(table: str, name: str, *, unjudged: bool = False) -> _Member:
            columns = _columns(database, table)
            values = ("false" if unjudged and column == "judged" else quote_identifier(column) for column in columns)
            final = "FINAL" if "Replacing" in tables[table] else ""
            query = f"SELECT {', '.join(values)} FROM {quote_identifier(table)} {final}"
            manifest.rows[table] = 0
            with archive.open(name, "w", force_zip64=True) as member:
                member.write("\t".join(columns).encode() + b"\n")
                for chunk in database.export(query, "TSV"):
                    member.write(chunk)
                    manifest.rows[table] += chunk.count(b"\n")
            return _Member(name=name, table=table)

        # The progress rows are copied twice: now as they are, and after the data as unjudged. Of equal versions the row
        # inserted last wins, so only a conversation that was written to meanwhile stays unjudged, as after a crash.
        at_start = copy(_PROGRESS, f"{_PROGRESS}.start.tsv")
        manifest.members = [copy(name, f"{name}.tsv", unjudged=name == _PROGRESS) for name in order if name in tables]
        manifest.members.append(at_start)
        if "stored_moves" in tables:
            [(manifest.tombstones,)] = database.rows("SELECT count() FROM stored_events FINAL WHERE moved")
        if _count_erasures(database) != erasures:
            raise StoreError(
                f"A conversation was erased from {database.name} during the backup, which could have kept a part "
                "of it. No file was written. Run the backup again."
            )
        archive.writestr(_MANIFEST, manifest.model_dump_json(indent=2))
    return manifest


class Backup:
    """A file that was read to its end, and found whole."""

    def __init__(self, archive: ZipFile, name: str) -> None:
        self._archive = archive
        self.manifest = Manifest.model_validate_json(archive.read(_MANIFEST))
        _refuse_newer(self.manifest.format, name)
        for member in self.manifest.members:
            with archive.open(member.name) as stream:
                while stream.read(_INSERT_BYTES):  # its checksum is compared at the end
                    pass

    def restore(self, database: Database) -> set[str]:
        """Fill an empty store, and migrate it. Returns the tables left out for not being toolwitness's own."""
        self._prepare(database)
        tables = _tables(database)
        for member in self.manifest.members:
            if member.table not in tables:
                continue
            with self._archive.open(member.name) as stream:
                header = stream.readline()
                while rows := stream.read(_INSERT_BYTES):
                    data = b"".join([header, rows, stream.readline()])
                    database.insert(member.table, header.decode().split(), data, "TSVWithNames")
        database.command(f"DROP VIEW {UNFINISHED_RESTORE}")
        if not migrate(database):
            define_views(database)
        return self.manifest.rows.keys() - tables.keys()

    def _prepare(self, database: Database) -> None:
        """Give the store the tables of the backup's format."""
        current, wanted = format_of(database), self.manifest.format
        _refuse_newer(current, f"The store {database.name}")
        # Then no table has to be dropped, which an account on a server may not be allowed to do.
        if all(each.only_adds for each in migrations() if wanted < each.number <= current):
            wanted = max(current, wanted)
        resumed = UNFINISHED_RESTORE in _names(database) and (self.manifest.id,) in list(
            database.rows(f"SELECT backup FROM {UNFINISHED_RESTORE}")
        )
        # Inserts are safe to repeat, but not into tables that a later migration has changed since.
        if not (resumed and current <= wanted) and (filled := _first_filled(database)):
            raise StoreError(
                f"The store {database.name} already has data, in {filled}, and was not changed. "
                "Restore into a new folder or database."
            )
        database.command(f"CREATE OR REPLACE VIEW {UNFINISHED_RESTORE} AS SELECT '{self.manifest.id}' AS backup")
        if "stored_maskings" in _names(database):  # the defaults of an idle `serve` must not outrank the backup's
            delete_where(database, "stored_maskings", "empty(kinds) AND NOT has_patterns", {})
        if current > wanted:
            ours = " ".join(statement for each in migrations() for statement in each.statements)
            created = {*re.findall(r"CREATE TABLE IF NOT EXISTS (\w+)", ours), *views()}.intersection(_names(database))
            for name in (*created, "migrations"):
                database.command(f"DROP TABLE {quote_identifier(name)} SYNC")
        database.command(STATUS_TABLE)  # its rows come from the backup
        for migration in migrations():
            if migration.number <= wanted:
                for statement in migration.statements:
                    database.command(statement)


@contextmanager
def open_backup(path: Path) -> Iterator[Backup]:
    with path.open("rb") as file:
        try:
            backup = Backup(ZipFile(file), str(path))
        # What zipfile raises depends on which bytes are wrong.
        except (BadZipFile, zlib.error, EOFError, KeyError, OSError, RuntimeError, ValueError) as error:
            raise StoreError(
                f"{path} is cut short, damaged, or not a toolwitness backup. Nothing was written. Use another copy."
            ) from error
        yield backup


def _refuse_newer(number: int, subject: str) -> None:
    if number > (latest := migrations()[-1].number):
        raise StoreError(
            f"{subject} was written by a newer toolwitness: it has format {number}, and this version knows formats "
            f"up to {latest}. Upgrade toolwitness; nothing was written."
        )


def _names(database: Database) -> list[str]:
    return [name for (name,) in database.rows("SELECT name FROM system.tables WHERE database = currentDatabase()")]


def _tables(database: Database) -> dict[str, str]:
    """Each table that holds rows, with its engine. The totals are left out, since they are added up again."""
    query = """
        SELECT name, engine FROM system.tables WHERE database = currentDatabase() AND endsWith(engine, 'MergeTree')"""
    return {name: engine for name, engine in database.rows(query) if name not in TOTALS_TABLES}


def _columns(database: Database, table: str) -> list[str]:
    """Those that are not computed from the others."""
    query = """
        SELECT name FROM system.columns
        WHERE database = currentDatabase() AND table = %(table)s AND default_kind IN ('', 'DEFAULT')
        ORDER BY position"""
    return [name for (name,) in database.rows(query, {"table": table})]


def _count_erasures(database: Database) -> int:
    """Not those of retention, which could fail every long backup. The restore finishes them."""
    if "stored_erasures" not in _names(database):
        return 0
    [(count,)] = database.rows("SELECT count() FROM stored_erasures FINAL WHERE cause = 'request'")
    return int(count)


def _first_filled(database: Database) -> str | None:
    tables = sorted(_tables(database).keys() - set(_BOOKKEEPING))
    return next((t for t in tables if list(database.rows(f"SELECT 1 FROM {quote_identifier(t)} LIMIT 1"))), None)
