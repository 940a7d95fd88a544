"""`toolwitness caps`."""

from typing import Any

import click

from toolwitness.cli import options
from toolwitness.cli.commands.findings import filters_except, wanted_by
from toolwitness.output.terminal import say, styled, write_json_lines
from toolwitness.services.caps import FIXED_FILTERS, select_caps
from toolwitness.services.stores import opened_store
from toolwitness.settings.sources import load_settings


@click.command("caps")
@options.store
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object a line.")
@filters_except(*FIXED_FILTERS)
def command(store: str | None, as_json: bool, **filters: Any) -> None:
    """Suggest caps for agents and tools, from the reviews of size blocks.

    Nothing is changed. To take a suggestion, put it under agent_caps or tool_caps in toolwitness.toml.
    """
    with opened_store(load_settings(store=store).store) as opened:
        suggestions = select_caps(opened.database, wanted_by(filters, opened.database))
    if as_json:
        write_json_lines(each.to_json() for each in suggestions)
        return
    for each in suggestions:
        say(f"{each.scope} {styled(each.name, bold=True)}", f"blocked at {each.current:,}")
        say("", each.message)
    if not suggestions:
        say("Too few reviews to suggest a cap. Review some blocks with `toolwitness review --check size`.")
    elif any(each.cap for each in suggestions):
        say("Nothing was changed. To take a suggestion, put it under agent_caps or tool_caps in toolwitness.toml.")
