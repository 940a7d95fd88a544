"""`toolwitness seal`."""

from pathlib import Path

import click

from toolwitness.cli import options
from toolwitness.sealing.destinations import hand_over, latest_in
from toolwitness.sealing.notes import SigningKey
from toolwitness.sealing.sealer import Sealer
from toolwitness.store import open_store
from toolwitness.terminal import write_bytes


@click.command("seal")
@options.store
@click.option("--key", metavar="FILE", help="The private key from `keygen`.  [default: the setting signing_key]")
@click.option("--rotate", is_flag=True, help="Continue a log that another key has signed so far.")
def command(store: str | None, key: str | None, rotate: bool) -> None:
    """Seal what is new, and print the checkpoint.

    Keep the checkpoint where those who can write to the store cannot change it. It is also handed to the folder or
    URL of the setting `checkpoints`.
    """
    settings = options.one_project(store=store, signing_key=key)
    if not settings.signing_key:
        raise click.UsageError("Name a private key with --key. `toolwitness keygen FILE` makes one.")
    sealer = Sealer(SigningKey.read(Path(settings.signing_key).expanduser()), latest_in(settings.checkpoints))
    with open_store(settings.store) as opened:
        checkpoint = sealer.seal(opened.database, rotate=rotate)
    write_bytes([checkpoint.note.encode()])
    if settings.checkpoints:
        hand_over(checkpoint, settings.checkpoints)
