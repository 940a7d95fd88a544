import re
from pathlib import Path

import pytest

import toolwitness
from toolwitness.findings.catalogue.evidence import EVIDENCE_TYPES
from toolwitness.store.errors import StoreError
from toolwitness.store.schema.migrate import format_of, migrate, migrations


def test_migrations_are_numbered_without_gaps():
    assert [migration.number for migration in migrations()] == list(range(1, len(migrations()) + 1))


def test_a_new_store_gets_every_migration_once(new_database):
    database = new_database()
    assert migrate(database) == migrations()
    assert migrate(database) == []
    assert format_of(database) == len(migrations())


def test_migrating_goes_on_after_a_crash_before_its_status_was_written(database):
    database.command("TRUNCATE TABLE migrations")
    assert migrate(database) == migrations()


def test_a_store_from_a_newer_version_is_refused(database):
    database.command("INSERT INTO migrations (number, name) VALUES (999, 'future')")
    with pytest.raises(StoreError, match=r"newer toolwitness.*999.*Upgrade"):
        migrate(database)


def test_only_the_schema_reads_evidence_and_only_declared_keys():
    reads = re.compile(r"(?:JSON\w+|position)\(evidence, '(.*?)'")
    package = Path(toolwitness.__file__).parent
    files = [file for file in package.rglob("*") if file.suffix in (".py", ".sql")]
    assert [file.name for file in files if file.parent.name != "migrations" and reads.search(file.read_text())] == []
    columns = " ".join(statement for each in migrations()[20:] for statement in each.statements)
    assert {"answer", "generic"} <= set(reads.findall(columns)) <= EVIDENCE_TYPES.keys()
