"""`toolwitness restore`."""

from contextlib import closing
from pathlib import Path

import click

from toolwitness.audit.auditor import Auditor, wall_clock
from toolwitness.cli import options
from toolwitness.cli.commands.backup import contents
from toolwitness.findings.policy import Policy
from toolwitness.output.terminal import CommandError, say, styled, warn
from toolwitness.services.masking import KEY_FILE
from toolwitness.settings.sources import load_settings
from toolwitness.store.engine.clients import hold
from toolwitness.store.engine.locations import locate
from toolwitness.store.errors import StoreError
from toolwitness.store.maintenance.backup import open_backup
from toolwitness.store.maintenance.conversations import convert_earlier_formats
from toolwitness.store.writes.audit_store import ClickHouseAuditStore
from toolwitness.store.writes.erasures import expire
from toolwitness.store.writes.maskings import maskings_of

_REJUDGED_PER_BATCH = 200


@click.command("restore")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@options.store
def command(file: Path, store: str | None) -> None:
    """Fill a new or empty store from a backup.

    FILE is checked before anything is written. A restore that was interrupted can be repeated.
    """
    location = load_settings(store=store).store
    try:
        # Never through a running `serve`, which reads the open waits only when it starts.
        with open_backup(file) as backup, closing(hold(locate(location), create=True)) as database:
            left_out = backup.restore(database)
            expire(database, None, wall_clock())  # only finishes erasures that were under way
            convert_earlier_formats(database)
            _judge_the_rest(ClickHouseAuditStore(database))
            if any(each.needs_key for each in maskings_of(database)):
                warn(
                    f"The store is masked, and a backup lacks its key. Set mask_key, or copy {KEY_FILE} into its folder."
                )
    except StoreError as error:
        raise CommandError(str(error)) from error
    for table in sorted(left_out):
        warn(f"The table {table} is not toolwitness's own, and was not restored. Its rows are in {file}.")
    say(styled(f"Restored {contents(backup.manifest)} from {file} to {database.name}."))


def _judge_the_rest(audit_store: ClickHouseAuditStore) -> None:
    """The conversations that were written to during the backup, each under the policy that it has."""
    names = [checkpoint.conversation for checkpoint in audit_store.unfinished() if not checkpoint.judged]
    auditor = Auditor(audit_store, Policy())
    auditor.refile({*names, *audit_store.misfiled()})  # spans may have been moving
    for start in range(0, len(names), _REJUDGED_PER_BATCH):
        auditor.audit([], recheck=names[start : start + _REJUDGED_PER_BATCH])
