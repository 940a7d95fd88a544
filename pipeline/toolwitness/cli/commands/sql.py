"""`toolwitness sql`."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import click

from toolwitness.cli import options
from toolwitness.store import open_store
from toolwitness.terminal import write_bytes


@click.command("sql")
@click.argument("query")
@options.store
@click.option(
    "--format",
    metavar="NAME",
    help="Any ClickHouse output format.  [default: PrettyCompact on a terminal, else TSVWithNames]",
)
def command(query: str, store: str | None, format: str | None) -> None:
    """Run one read-only SQL query on the store.

    QUERY is in ClickHouse's SQL, over views such as `events`, `findings` and `reviews`. This lists them all:

    \b
      SELECT name, comment FROM system.tables
      WHERE database = currentDatabase() AND engine = 'View'
        AND comment NOT LIKE 'Internal%'
    """
    default = "PrettyCompact" if sys.stdout.isatty() else "TSVWithNames"
    with open_store(options.settings(store=store).store) as opened, _ended_at_once_by_ctrl_c():
        write_bytes(opened.database.export(query, format or default))


@contextmanager
def _ended_at_once_by_ctrl_c() -> Iterator[None]:
    """Python would wait for the embedded engine to finish the query, and a reader has nothing to clean up."""
    previous = signal.getsignal(signal.SIGINT)
    if previous is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)
