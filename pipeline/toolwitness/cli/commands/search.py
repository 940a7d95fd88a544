"""`toolwitness search`."""

from typing import Any

import click

from toolwitness.cli import options
from toolwitness.cli.commands.findings import DEFAULT_LIMIT
from toolwitness.cli.filters import filters, wanted_by
from toolwitness.events.values import counted
from toolwitness.output.findings import clock
from toolwitness.services.search import find_conversations
from toolwitness.services.stores import calling
from toolwitness.terminal import say, styled, warn, write_json_lines

_ALL = 2**53


@click.command("search")
@click.argument("words", nargs=-1, metavar="[TEXT]...")
@options.store
@options.as_json("Print one JSON object a line.")
@filters
@options.limit("first", DEFAULT_LIMIT)
def command(words: tuple[str, ...], store: str | None, as_json: bool, limit: int | None, **filters: Any) -> None:
    """Find conversations by words in their messages, or by an id.

    All words must stand in one message, in any case. An id is that of a conversation, event, call, trace or user.
    Without TEXT, the latest conversations are listed. Filters keep the conversations that have such a finding.
    """
    limit = limit or (_ALL if as_json else DEFAULT_LIMIT)
    with calling(options.settings(store=store).store) as caller:
        hits, notice = find_conversations(caller, " ".join(words), wanted_by(filters, caller), limit + 1)
    if notice:
        warn(notice)
    if as_json:
        write_json_lines(hit.to_json() for hit in hits[:limit])
        return
    for hit in hits[:limit]:
        about = [*hit.agents, *hit.users, *[f"{hit.blocked:,} blocked"] * bool(hit.blocked)]
        say(styled(hit.conversation, bold=True), clock(hit.time), *map(styled, about))
        if hit.matched:
            passage = "".join(styled(text, reverse=True) if marked else styled(text) for text, marked in hit.parts())
            say("", f"{hit.matched}: {passage}")
    more = " There are more; raise --limit, or use --json." * (len(hits) > limit)
    say(f"{counted(len(hits[:limit]), 'conversation')}.{more}")
