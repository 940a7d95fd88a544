"""`toolwitness extract`."""

import shlex
from pathlib import Path

import click
import orjson

from toolwitness.cli import options
from toolwitness.errors import UserError
from toolwitness.events.values import counted
from toolwitness.output.files import save
from toolwitness.services.examples import example_of
from toolwitness.services.stores import calling
from toolwitness.terminal import say, styled, warn, write_bytes


@click.command("extract")
@click.argument("name", metavar="FINDING")
@options.store
@click.option(
    "--output",
    type=click.Path(dir_okay=False, allow_dash=True, path_type=Path),
    metavar="FILE",
    help="The file to write, or - for standard output.  [default: REASON-ID.jsonl]",
)
def command(name: str, store: str | None, output: Path | None) -> None:
    """Turn a finding into a test: a small file in which `check` finds the same.

    It holds what the agent and its users said, without credentials. Read it before you commit it.
    """
    with calling(options.settings(store=store).store) as caller:
        finding, records, text, settings = example_of(caller, name)
    if output == Path("-"):
        write_bytes([text])
    else:
        output = output or Path(
            f"{finding.check if finding.check == 'custom' else finding.reason}-{finding.id[:8]}.jsonl"
        )
        if output.exists() and output.read_bytes() != text:
            raise UserError(f"{output} exists already. Remove it, or give another --output.")
        output.parent.mkdir(parents=True, exist_ok=True)
        save([text], output)
        say(styled(f"Wrote {counted(len(records), 'event')} to {output}. Read it before you commit it."))
        say(styled(f"`toolwitness check {shlex.quote(str(output))}` finds {finding.check}/{finding.reason} in it."))
    if settings:
        warn(f"It takes the settings that the conversation was judged under: {orjson.dumps(settings).decode()}")
