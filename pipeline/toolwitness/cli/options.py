"""The options that several commands share."""

import click

from toolwitness.checks.policy import Policy
from toolwitness.cli.settings import DEFAULT_STORE, MAX_CAP

paths = click.argument("paths", nargs=-1, required=True, metavar="PATH...")
store = click.option(
    "--store", metavar="FOLDER|URL", help=f"A folder, or the URL of a ClickHouse server.  [default: {DEFAULT_STORE}]"
)
cap = click.option(
    "--cap",
    type=click.IntRange(1, MAX_CAP),
    metavar="N",
    help=f"Tokens allowed for a result or a round.  [default: {Policy.cap}]",
)
tokenizer = click.option(
    "--tokenizer", metavar="FILE|NAME", help="Count tokens with a tokenizer.json, or one from the Hugging Face hub."
)
