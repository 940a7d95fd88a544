"""`toolwitness keygen`."""

import os
from pathlib import Path

import click

from toolwitness.cli import options
from toolwitness.output.files import writing
from toolwitness.sealing.notes import SigningKey
from toolwitness.terminal import say, warn


@click.command("keygen")
@click.argument("file", type=options.FILE)
@click.option("--name", metavar="NAME", help="Names the log in its checkpoints.  [default: toolwitness/RANDOM]")
def command(file: Path, name: str | None) -> None:
    """Make a key for sealing.

    The private key goes into FILE, which only you can read. An existing file is never replaced. The verifier key,
    which is no secret, is printed.
    """
    with writing(file, "Name a new file."):
        key = SigningKey.generate(name)
        with os.fdopen(os.open(file, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as output:
            output.write(f"{key.secret()}\n".encode())
            output.flush()
            os.fsync(output.fileno())
    say(str(key.verifier))
    warn(f"Wrote the private key to {file}. Keep it out of git, and from those who can write to the store.")
