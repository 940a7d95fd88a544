"""`toolwitness prove`."""

from pathlib import Path

import click

from toolwitness.cli import options
from toolwitness.events.values import counted
from toolwitness.output.files import save
from toolwitness.sealing.proofs import prove
from toolwitness.services.stores import calling
from toolwitness.terminal import warn, write_bytes


@click.command("prove")
@click.argument("conversation")
@options.store
@click.option(
    "--output",
    type=options.FILE,
    metavar="FILE",
    help="The file to write or replace.  [default: standard output]",
)
def command(conversation: str, store: str | None, output: Path | None) -> None:
    """Write a proof of one conversation, as one file.

    It holds the sealed originals and reviews, with their inclusion proofs, and nothing of other conversations.
    `toolwitness verify --proof FILE --verifier KEY` checks it with no store.
    """
    with calling(options.settings(store=store).store) as caller:
        proof, left_out = prove(caller.database, conversation)
    if output:
        save([proof.to_json()], output)
    else:
        write_bytes([proof.to_json()])
    counts = proof.counts()
    warn(f"Proved {counted(counts['event'], 'event')} and {counted(counts['review'], 'review')}.")
    if left_out:
        warn(f"Left out {counted(left_out, 'event')} or reviews that are not sealed yet. Run `toolwitness seal` first.")
