"""Numbered migrations make the tables. The views are defined once, and made again whenever the format changes.

Each statement is safe to run again, after a crash or by two workers at once.
"""

import re
from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from typing import NamedTuple

from toolwitness.store.engine.database import Database
from toolwitness.store.errors import StoreError

UNFINISHED_RESTORE = "unfinished_restore"  # a view that names the backup, for as long as its restore has not ended

STATUS_TABLE = """
CREATE TABLE IF NOT EXISTS migrations (number UInt32, name String, applied_at DateTime('UTC') DEFAULT now())
ENGINE = ReplacingMergeTree ORDER BY number SETTINGS fsync_after_insert = 1, fsync_part_directory = 1
COMMENT 'Internal. The migrations that have been applied; the highest number is the store format.'
"""
_ADDITION = re.compile(
    r"(CREATE TABLE IF NOT EXISTS .*"
    r"|ALTER TABLE \w+\s+(ADD|MODIFY SETTING|MATERIALIZE PROJECTION) (?!.*\b(DROP|MODIFY|RENAME)\b).*)",
    re.DOTALL,
)
_NAMES = re.compile(r"\b(?:FROM|JOIN)\s+`?(\w+)")
_VIEW = re.compile(r"CREATE (?:OR REPLACE VIEW|VIEW IF NOT EXISTS) (\w+)")


class Migration(NamedTuple):
    number: int
    name: str
    statements: list[str]

    @property
    def only_adds(self) -> bool:
        """Whether rows of the format before it can be inserted into its tables as they are."""
        return all(map(_ADDITION.fullmatch, self.statements))


def migrations() -> list[Migration]:
    """Without the views that early ones define, since those are replaced anyway."""
    return [
        Migration(int(name[:4]), name[5:], [each for each in statements if not _VIEW.match(each)])
        for name, statements in _read("migrations")
    ]


def views() -> dict[str, str]:
    """The statement that defines each, after those that it reads."""
    return {match[1]: each for _, statements in _read("views") for each in statements if (match := _VIEW.match(each))}


@cache
def query_of(view: str) -> str:
    return views()[view].partition(" AS\n")[2].rpartition("\nCOMMENT ")[0]


def tables_read_by(sql: str) -> set[str]:
    """Those that it names after FROM or JOIN, itself or through a view."""
    return set().union(*(_tables_behind().get(word, {word}) for word in set(_NAMES.findall(sql))))


@cache
def _tables_behind() -> dict[str, set[str]]:
    behind: dict[str, set[str]] = {}
    for name, statement in views().items():
        behind[name] = set().union(*(behind.get(word, {word}) for word in _NAMES.findall(statement)))
    return behind


def define_views(database: Database) -> None:
    for statement in views().values():
        database.command(statement)


def redefined_views(database: Database) -> list[str]:
    """Both sides are compared as ClickHouse formats them. It puts the database's name before each table's."""
    query = "SELECT name, as_select, database FROM system.tables WHERE database = currentDatabase() AND engine = 'View'"
    stored = {name: re.sub(rf"`?\b{re.escape(own)}`?\.", "", select) for name, select, own in database.rows(query)}
    due = database.rows("SELECT formatQuerySingleLine(arrayJoin(%(views)s))", {"views": list(views().values())})
    return [name for name, (text,) in zip(views(), due, strict=True) if not text.endswith(f" AS {stored.get(name)}")]


def _read(folder: str) -> Iterator[tuple[str, list[str]]]:
    for file in sorted(files(__package__).joinpath(folder).iterdir(), key=lambda file: file.name):
        if file.name.endswith(".sql"):
            text = re.sub(r"(?m)^ *--.*\n", "", file.read_text(encoding="utf-8"))
            yield file.name.removesuffix(".sql"), [each.strip() for each in text.split(";\n") if each.strip()]


def format_of(database: Database) -> int:
    """The last migration that the store has had, or 0."""
    if not _exists(database, "migrations"):
        return 0
    [(number,)] = database.rows("SELECT max(number) FROM migrations")
    return int(number)


def migrate(database: Database) -> list[Migration]:
    """Bring the store up to this version's format, and return what that took."""
    if _exists(database, UNFINISHED_RESTORE):
        raise StoreError(f"The store {database.name} is only half restored. Run `toolwitness restore` again first.")
    known, current = migrations(), format_of(database)
    if current > known[-1].number:
        raise StoreError(
            f"The store {database.name} was written by a newer toolwitness: it has format {current}, and this "
            f"version knows formats up to {known[-1].number}. Upgrade toolwitness; the store was not changed."
        )
    pending = [migration for migration in known if migration.number > current]
    for migration in pending:
        with database.exclusive():
            for statement in (STATUS_TABLE, *migration.statements):
                database.command(statement)
            if migration is pending[-1]:
                define_views(database)
            row = f"{migration.number}\t{migration.name}\n".encode()
            database.insert("migrations", ("number", "name"), row, "TabSeparated")
    return pending


def _exists(database: Database, table: str) -> bool:
    query = "SELECT count() FROM system.tables WHERE database = currentDatabase() AND name = %(table)s"
    return list(database.rows(query, {"table": table})) != [(0,)]
