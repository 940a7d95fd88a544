"""`toolwitness restore`."""

from contextlib import ExitStack, closing
from pathlib import Path

import click

from toolwitness.cli import options
from toolwitness.cli.commands.backup import contents
from toolwitness.errors import UserError
from toolwitness.services.masking import KEY_FILE
from toolwitness.services.restoring import restore
from toolwitness.settings.projects import DEFAULT_PROJECT
from toolwitness.store.engine.clients import hold
from toolwitness.store.engine.locations import locate
from toolwitness.store.maintenance.backup import open_backup
from toolwitness.store.writes.maskings import maskings_of
from toolwitness.terminal import say, styled, warn


@click.command("restore")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@options.store
def command(file: Path, store: str | None) -> None:
    """Fill a new or empty store from a backup.

    FILE is checked before anything is written. A restore that was interrupted can be repeated.
    """
    settings = options.settings(store=store)
    with open_backup(file) as backup, ExitStack() as cleanup:
        has_projects = settings.projects or settings.project != DEFAULT_PROJECT
        if has_projects and (own := backup.manifest.project) not in (settings.project, DEFAULT_PROJECT):
            raise UserError(f"{file} is of the project {own}, which the members of {settings.project} must not read.")
        # Never through a running `serve`, which reads the open waits only when it starts.
        database = cleanup.enter_context(closing(hold(locate(settings.store), create=True)))
        left_out = restore(backup, database)
        if any(each.needs_key for each in maskings_of(database)):
            warn(f"The store is masked, and a backup lacks its key. Set mask_key, or copy {KEY_FILE} into its folder.")
    for table in sorted(left_out):
        warn(f"The table {table} is not toolwitness's own, and was not restored. Its rows are in {file}.")
    say(styled(f"Restored {contents(backup.manifest)} from {file} to {database.name}."))
