"""`toolwitness search`."""

from typing import Any

import click

from toolwitness.cli import options
from toolwitness.cli.commands.findings import DEFAULT_LIMIT, filters, wanted_by
from toolwitness.output.findings import clock
from toolwitness.output.terminal import CommandError, counted, say, styled, warn, write_json_lines
from toolwitness.services.stores import opened_store
from toolwitness.settings.sources import load_settings
from toolwitness.store.reads.search import SearchError, list_conversations, search, unsearched_notice

_ALL = 2**53


@click.command("search")
@click.argument("words", nargs=-1, metavar="[TEXT]...")
@options.store
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object a line.")
@filters
@click.option(
    "--limit",
    type=options.BoundedInteger(1, _ALL),
    metavar="N",
    help=f"Only the first N.  [default: {DEFAULT_LIMIT}; all with --json]",
)
def command(words: tuple[str, ...], store: str | None, as_json: bool, limit: int | None, **filters: Any) -> None:
    """Find conversations by words in their messages, or by an id.

    All words must stand in one message, in any case. An id is that of a conversation, event, call, trace or user.
    Without TEXT, the latest conversations are listed. Filters keep the conversations that have such a finding.
    """
    limit = limit or (_ALL if as_json else DEFAULT_LIMIT)
    with opened_store(load_settings(store=store).store) as opened:
        database = opened.database
        wanted = wanted_by(filters, database)
        if not words:
            hits = list_conversations(database, wanted, limit + 1)
        else:
            try:
                hits = search(database, " ".join(words), wanted, limit + 1)
            except SearchError as error:
                raise CommandError(str(error)) from None
            if notice := unsearched_notice(database):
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
