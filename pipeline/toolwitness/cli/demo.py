"""`toolwitness demo`."""

import shlex
import sys

import click

from toolwitness.checks.policy import Policy
from toolwitness.cli.findings import print_newest
from toolwitness.cli.import_ import import_records
from toolwitness.cli.storage import opened_store
from toolwitness.cli.terminal import say, styled
from toolwitness.demo.sample import SHOWCASE, sample_records
from toolwitness.store.queries import FindingFilter


@click.command("demo")
@click.option(
    "--store",
    metavar="FOLDER|URL",
    default="./.toolwitness-demo",
    show_default=True,
    help="Where the sample goes. Settings are not read, so it never lands in your own store unasked.",
)
def command(store: str) -> None:
    """Import a synthetic sample and print its findings."""
    with opened_store(store, create=True) as opened:
        imported = import_records(sample_records(), opened, Policy())
        print_newest(opened.database, FindingFilter(conversations=imported.conversations))
        imported.print(opened)
        say()
        say("The sample is synthetic. To see one conversation, or one finding by its id:")
        say("", styled(shlex.join([sys.argv[0], "show", SHOWCASE, "--store", opened.database.name])))
