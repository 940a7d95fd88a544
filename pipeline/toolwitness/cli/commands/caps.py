"""`toolwitness caps`."""

from typing import Any

import click

from toolwitness.cli import options
from toolwitness.cli.filters import filters_except, wanted_by
from toolwitness.services.caps import FIXED_FILTERS, select_caps
from toolwitness.services.stores import calling
from toolwitness.terminal import say, styled, write_json_lines


@click.command("caps")
@options.store
@options.as_json("Print one JSON object a line.")
@filters_except(*FIXED_FILTERS)
def command(store: str | None, as_json: bool, **filters: Any) -> None:
    """Suggest caps for agents and tools, from the reviews of size blocks.

    Nothing is changed. To take a suggestion, put it under agent_caps or tool_caps in toolwitness.toml.
    """
    with calling(options.settings(store=store).store) as caller:
        suggestions = select_caps(caller, wanted_by(filters, caller))
    if as_json:
        write_json_lines(each.to_json() for each in suggestions)
        return
    for each in suggestions:
        say(f"{each.scope} {styled(each.name, bold=True)}", f"has the cap {each.current:,}")
        say("", each.message)
    if not suggestions:
        say("Too few reviews to suggest a cap. Review some blocks with `toolwitness review --check size`.")
    elif any(each.cap for each in suggestions):
        say("Nothing was changed. To take a suggestion, put it under agent_caps or tool_caps in toolwitness.toml.")
