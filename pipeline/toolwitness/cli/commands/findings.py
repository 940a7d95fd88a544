"""`toolwitness findings`."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches
from typing import Any

import click

from toolwitness.audit.auditor import wall_clock
from toolwitness.cli import options
from toolwitness.events.values import excerpt
from toolwitness.findings.catalogue import REASONS
from toolwitness.findings.finding import VERDICTS
from toolwitness.output.findings import SHORT_ID, clock, print_fields, print_list, print_summary
from toolwitness.output.terminal import counted, say, styled, warn, write_json_lines
from toolwitness.services.masking import Spellings
from toolwitness.services.stores import opened_store
from toolwitness.settings.sources import load_settings
from toolwitness.store.engine.database import Database
from toolwitness.store.reads.causes import Stuck, select_stuck
from toolwitness.store.reads.filters import FILTERS, Filter, FilterError, read_filters
from toolwitness.store.reads.findings import FindingFilter, Tally, count_findings, select_findings

DEFAULT_LIMIT = 50


def _option(each: Filter) -> options.Decorator:
    flags = [f"--{name}" for name in (each.name, each.alias) if name]
    if each.metavar is None:
        return click.option(*flags, is_flag=True, help=f"{each.help}.", callback=_checked)
    return click.option(
        *flags,
        multiple=each.repeats,
        type=click.Choice(each.choices, case_sensitive=False) if each.choices else None,
        metavar=each.metavar,
        help=f"{each.help}: {options.one_of(each.choices)}." if each.choices else f"{each.help}.",
        callback=_checked,
    )


def _checked(ctx: click.Context, param: click.Parameter, value: tuple[str, ...] | str | bool | None) -> Sequence[str]:
    """A flag's values as an address would have them. A wrong one is refused before the store is opened."""
    values = ("1",) if value is True else (value,) if isinstance(value, str) else value or ()
    try:
        read_filters({str(param.name): values}, 0)
    except FilterError as error:
        raise click.BadParameter(error.why) from None
    return values


def filters_except(*names: str) -> options.Decorator:
    """The shared filters as flags. The command passes what they give to `wanted_by`."""
    return options.together(*(_option(each) for each in FILTERS.values() if each.name not in names))


filters = filters_except()


def wanted_by(filters: Mapping[str, Any], database: Database) -> FindingFilter:
    """Warns of a mistyped reason or release, whose empty list would read as "it never happened"."""
    wanted, known = read_filters(filters, wall_clock()), sorted({reason for _, reason in REASONS})
    for reason in wanted.reasons:
        # A check of the user's own may have any reason.
        if reason not in known and not count_findings(database, FindingFilter(reasons=[reason])):
            hint = "".join(f" Did you mean {near}?" for near in get_close_matches(reason.lower(), known, 1))
            warn(f"No built-in check and no stored finding has the reason {excerpt(reason)!r}.{hint}")
    for release in wanted.releases:
        if not count_findings(database, FindingFilter(releases=[release])):
            warn(f"No stored finding has the release {excerpt(release)!r}.")
    return _with_masked_names(wanted, database) if wanted.conversations or wanted.users or wanted.labels else wanted


def _with_masked_names(wanted: FindingFilter, database: Database) -> FindingFilter:
    names = [*wanted.conversations, *wanted.users, *(value for _, value in wanted.labels)]
    stored_as = Spellings(load_settings(store=database.name), database)
    if doubt := stored_as.doubt(names):
        warn(doubt)
    spellings = stored_as.of(names)
    return replace(
        wanted,
        conversations=[each for name in wanted.conversations for each in spellings[name]],
        users=[each for name in wanted.users for each in spellings[name]],
        labels=[(label, each) for label, value in wanted.labels for each in spellings[value]],
    )


@click.command("findings")
@options.store
@click.option("--json", "as_json", is_flag=True, help="Print every match, passes too, one JSON object a line.")
@click.option("--stuck", is_flag=True, help="List the conversations whose latest history will still be refused.")
@filters_except("stuck")
@click.option(
    "--limit",
    type=options.BoundedInteger(1, 2**53),
    metavar="N",
    help=f"Only the newest N.  [default: {DEFAULT_LIMIT}; all with --json]",
)
def command(store: str | None, as_json: bool, stuck: bool, limit: int | None, **filters: Any) -> None:
    """List the stored findings, newest first.

    Passes are listed only with --verdict, --reason, --json, or a --review other than unreviewed. Repeat a filter to
    match any of its values.
    """
    with opened_store(load_settings(store=store).store) as opened:
        wanted = wanted_by(filters, opened.database)
        if as_json:
            select = select_stuck if stuck else select_findings
            write_json_lines(row.to_json() for row in select(opened.database, wanted, limit=limit))
        elif stuck:
            _print_stuck(select_stuck(opened.database, wanted), limit or DEFAULT_LIMIT)
        else:
            print_summary(print_newest(opened.database, wanted, limit or DEFAULT_LIMIT))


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
