"""`toolwitness findings`."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import click

from toolwitness.cli import options
from toolwitness.cli.filters import filters_except, wanted_by
from toolwitness.events.values import counted, excerpt
from toolwitness.findings.finding import VERDICTS
from toolwitness.output.findings import SHORT_ID, clock, print_fields, print_list, print_summary
from toolwitness.services.stores import calling
from toolwitness.store.engine.database import Database
from toolwitness.store.reads.causes import Stuck, select_stuck
from toolwitness.store.reads.filters import FindingFilter
from toolwitness.store.reads.findings import Tally, count_findings, select_findings
from toolwitness.terminal import say, styled, write_json_lines

DEFAULT_LIMIT = 50


@click.command("findings")
@options.store
@options.as_json("Print every match, passes too, one JSON object a line.")
@click.option("--stuck", is_flag=True, help="List the conversations whose latest history will still be refused.")
@filters_except("stuck")
@options.limit("newest", DEFAULT_LIMIT)
def command(store: str | None, as_json: bool, stuck: bool, limit: int | None, **filters: Any) -> None:
    """List the stored findings, newest first.

    Passes are listed only with --verdict, --reason, --json, or a --review other than unreviewed. Repeat a filter to
    match any of its values.
    """
    with calling(options.settings(store=store).store) as caller:
        wanted = wanted_by(filters, caller)
        if as_json:
            select = select_stuck if stuck else select_findings
            write_json_lines(row.to_json() for row in select(caller.database, wanted, limit=limit))
        elif stuck:
            _print_stuck(select_stuck(caller.database, wanted), limit or DEFAULT_LIMIT)
        else:
            print_summary(print_newest(caller.database, wanted, limit or DEFAULT_LIMIT))


def _print_stuck(conversations: Iterable[Stuck], limit: int) -> None:
    total = 0
    for total, stuck in enumerate(conversations, 1):
        if total > limit:
            continue
        name, agent = styled(excerpt(stuck.conversation), bold=True), styled(excerpt(stuck.agent or "", 80))
        say(name, f"stuck since {clock(stuck.since)}", agent)
        others = len(stuck.findings) - 1
        print_fields(
            [
                ("Why", f"{stuck.check}/{stuck.reason}: {stuck.message}"),
                ("What to do", stuck.action),
                ("Finding", stuck.finding[:SHORT_ID] + (f", and {counted(others, 'later block')}" if others else "")),
            ]
        )
        say()
    if total > limit:
        say(f"{total - limit:,} older not shown; raise --limit, or use --json.")
    advice = " `toolwitness repair` mends what a record allows; `toolwitness show` tells how it came about."
    say(f"{counted(total, 'stuck conversation')}.{advice if total else ''}")


def print_newest(
    database: Database, wanted: FindingFilter, limit: int = DEFAULT_LIMIT, advice: str = "raise --limit, or use --json"
) -> Tally:
    """Returns the counts of everything that matches, listed or not."""
    tally = count_findings(database, wanted)
    if not (wanted.verdicts or wanted.reasons or set(wanted.reviews) - {"unreviewed"}):
        wanted = replace(wanted, verdicts=("blocked", "unobservable"))
    shown = print_list(select_findings(database, wanted, limit=limit))
    matches = sum(count for (verdict, _, _), count in tally.items() if verdict in (wanted.verdicts or VERDICTS))
    if matches > shown:
        say(f"{matches - shown:,} older not shown; {advice}.")
    if shown:
        say()
    return tally
