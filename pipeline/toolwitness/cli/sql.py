"""`toolwitness sql`."""

import sys

import click

from toolwitness.cli import options
from toolwitness.cli.settings import load_settings
from toolwitness.cli.storage import opened_store
from toolwitness.cli.terminal import write_bytes


@click.command("sql")
@click.argument("query")
@options.store
@click.option(
    "--format",
    metavar="NAME",
    help="Any ClickHouse output format.  [default: PrettyCompact on a terminal, else TSVWithNames]",
)
def command(query: str, store: str | None, format: str | None) -> None:
    """Run one read-only query over the views `events` and `findings`."""
    default = "PrettyCompact" if sys.stdout.isatty() else "TSVWithNames"
    with opened_store(load_settings(store=store).store) as opened:
        write_bytes(opened.database.export(query, format or default))
