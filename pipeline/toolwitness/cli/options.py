"""The options that several commands share."""

import click

paths = click.argument("paths", nargs=-1, required=True, metavar="PATH...")
store = click.option(
    "--store", metavar="FOLDER|URL", help="A folder, or the URL of a ClickHouse server.  [default: ./.toolwitness]"
)
cap = click.option("--cap", type=int, metavar="N", help="Tokens allowed for a result or a round.  [default: 50000]")
tokenizer = click.option(
    "--tokenizer", metavar="FILE|NAME", help="Count tokens with a tokenizer.json, or one from the Hugging Face hub."
)
