"""`toolwitness backup`."""

import os
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from toolwitness.cli import options
from toolwitness.cli.settings import load_settings
from toolwitness.cli.terminal import Failure, counted, say, styled
from toolwitness.store.backup import Manifest, write_backup
from toolwitness.store.database import Database, StoreError, connect


@click.command("backup")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@options.store
def command(file: Path, store: str | None) -> None:
    """Copy the whole store into a new FILE, which only you can read.

    It may run while serve or the workers do. An existing file is never replaced.
    """
    _refuse_existing(file)
    try:
        # Not migrated, so that the release that wrote the store can restore it.
        with closing(connect(load_settings(store=store).store, create=False)) as database:
            manifest = _save(database, file)
    except StoreError as error:
        raise Failure(str(error)) from error
    except OSError as error:
        raise Failure(f"{file} cannot be written: {error.strerror}. Name another file.") from error
    say(styled(f"Backed up {contents(manifest)} from {database.name} to {file}."))


def contents(manifest: Manifest) -> str:
    events, reviews = (manifest.rows.get(table, 0) for table in ("stored_events", "stored_reviews"))
    return f"{counted(events, 'event')} and {counted(reviews, 'review')}"


def _refuse_existing(path: Path) -> None:
    if os.path.lexists(path):
        raise Failure(f"{path} exists already, and was not changed. Name a new file.")


def _save(database: Database, path: Path) -> Manifest:
    """The name appears only once the whole file is on disk."""
    with TemporaryDirectory(prefix=".backup-", dir=path.parent) as folder:
        draft = Path(folder, "draft")
        draft.touch(0o600)
        with draft.open("wb") as file:
            manifest = write_backup(database, file)
            file.flush()
            os.fsync(file.fileno())
        _refuse_existing(path)
        draft.rename(path)
    parent = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(parent)
    finally:
        os.close(parent)
    return manifest
