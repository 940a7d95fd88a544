"""`toolwitness backup`."""

import os
from contextlib import closing
from pathlib import Path

import click

from toolwitness.cli import options
from toolwitness.errors import UserError
from toolwitness.events.values import counted
from toolwitness.output.files import whole_file, writing
from toolwitness.store.engine.clients import connect
from toolwitness.store.maintenance.backup import Manifest, write_backup
from toolwitness.terminal import say, styled


@click.command("backup")
@click.argument("file", type=options.FILE)
@options.store
def command(file: Path, store: str | None) -> None:
    """Copy the whole store into a new file.

    FILE is a ZIP archive that only you can read. An existing file is never replaced. It may run while `serve` or the
    workers do.
    """
    _refuse_existing(file)
    # Not migrated, so that the release that wrote the store can restore it.
    database = connect((settings := options.one_project(store=store)).store, create=False)
    with closing(database), writing(file), whole_file(file) as draft:
        manifest = write_backup(database, draft, settings.project)
        _refuse_existing(file)  # it may have appeared meanwhile
    say(styled(f"Backed up {contents(manifest)} from {database.name} to {file}."))


def contents(manifest: Manifest) -> str:
    events, reviews = (manifest.rows.get(table, 0) for table in ("stored_events", "stored_reviews"))
    return f"{counted(max(0, events - manifest.tombstones), 'event')} and {counted(reviews, 'review')}"


def _refuse_existing(path: Path) -> None:
    if os.path.lexists(path):
        raise UserError(f"{path} exists already, and was not changed. Name a new file.")
