"""Numbered migrations. Each statement is safe to run again, after a crash or by two workers at once."""

import re
from importlib.resources import files
from typing import NamedTuple

from toolwitness.store.database import Database
from toolwitness.store.errors import StoreError

UNFINISHED_RESTORE = "unfinished_restore"  # a view that names the backup, for as long as its restore has not ended

STATUS_TABLE = """
CREATE TABLE IF NOT EXISTS migrations (number UInt32, name String, applied_at DateTime('UTC') DEFAULT now())
ENGINE = ReplacingMergeTree ORDER BY number SETTINGS fsync_after_insert = 1, fsync_part_directory = 1
COMMENT 'Internal. The migrations that have been applied; the highest number is the store format.'
"""
_ADDITION = re.compile(
    r"\s*(CREATE (TABLE IF NOT EXISTS|VIEW|OR REPLACE VIEW) .*|ALTER TABLE \w+\s+ADD (?!.*\b(DROP|MODIFY|RENAME)\b).*)",
    re.DOTALL,
)


class Migration(NamedTuple):
    number: int
    name: str
    statements: list[str]

    @property
    def only_adds(self) -> bool:
        """Whether rows of the format before it can be inserted into its tables as they are."""
        return all(_ADDITION.fullmatch(re.sub(r"--.*", "", statement)) for statement in self.statements)


def migrations() -> list[Migration]:
    found = []
    for file in files(__package__).joinpath("migrations").iterdir():
        if file.name.endswith(".sql"):
            number, _, name = file.name.removesuffix(".sql").partition("_")
            statements = [text for text in file.read_text(encoding="utf-8").split(";\n") if text.strip()]
            found.append(Migration(int(number), name, statements))
    return sorted(found)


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
            row = f"{migration.number}\t{migration.name}\n".encode()
            database.insert("migrations", ("number", "name"), row, "TabSeparated")
    return pending


def _exists(database: Database, table: str) -> bool:
    query = "SELECT count() FROM system.tables WHERE database = currentDatabase() AND name = %(table)s"
    return list(database.rows(query, {"table": table})) != [(0,)]
