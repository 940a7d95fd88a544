"""`toolwitness problems`."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import click

from toolwitness.cli import options
from toolwitness.cli.filters import filters, wanted_by
from toolwitness.events.times import Micros
from toolwitness.events.values import counted, excerpt
from toolwitness.findings.catalogue import CAUSES, REASONS
from toolwitness.findings.review import percent
from toolwitness.output.findings import clock, print_fields, print_list
from toolwitness.services.caller import Caller
from toolwitness.services.problems import describe_problem, give_status, list_problems
from toolwitness.services.stores import calling
from toolwitness.store.reads.filters import FindingFilter
from toolwitness.store.reads.problems import ORDERS, ProblemSummary, trend_days
from toolwitness.store.reads.queue import page_of
from toolwitness.store.reads.statuses import GIVEN_STATUSES, STATUSES, GivenStatus, StatusChange
from toolwitness.terminal import say, styled, write_json_lines

DEFAULT_LIMIT = 20

_EXAMPLES = 5
_BARS = "▁▂▃▄▅▆▇█"
_COLOURS = {"regressed": "red", "acknowledged": "blue", "fixed": "green"}


@click.command("problems")
@click.argument("name", required=False, metavar=f"[ID [{'|'.join(GIVEN_STATUSES)}]]")
@click.argument("status", required=False, metavar="", type=str.lower)
@options.store
@options.as_json("Print every match, one JSON object a line.")
@click.option(
    "--status",
    "statuses",
    multiple=True,
    type=click.Choice(STATUSES, case_sensitive=False),
    metavar="STATUS",
    help=f"Only this status: {options.one_of(STATUSES)}.",
)
@click.option(
    "--sort",
    type=click.Choice(list(ORDERS), case_sensitive=False),
    metavar="ORDER",
    help=f"By {options.one_of(list(ORDERS))}.  [default: harm]",
)
@filters
@options.limit("first", DEFAULT_LIMIT)
@click.option("--note", default="", help="A note to keep with the status.")
@click.option("--reviewer", metavar="NAME", help="Who gives the status.  [default: your user name]")
def command(
    name: str | None,
    status: GivenStatus | None,
    store: str | None,
    as_json: bool,
    statuses: tuple[str, ...],
    sort: str | None,
    limit: int | None,
    note: str,
    reviewer: str | None,
    **filters: Any,
) -> None:
    """List the problems, most harmful first, or give one a status.

    The filters choose the findings that are counted. With an id, or its first four or more characters, it shows that
    problem. With a status too, it records that. With `muted`, --until is when the mute ends: a time, a date (UTC), or
    a length such as 12h or 7d.
    """
    until = filters.pop("until") if status else ()
    if status and status not in GIVEN_STATUSES:
        raise click.UsageError(f"The status must be {options.one_of(GIVEN_STATUSES)}.")
    if (name and (statuses or limit or sort)) or (status and any(filters.values())):
        raise click.UsageError("--status, --sort, --limit and the filters choose from the list. Leave them out here.")
    if not status and (note or reviewer):
        raise click.UsageError("--note and --reviewer go with a status: problems ID fixed --note TEXT.")
    settings = options.settings(store=store)
    with calling(settings.store, reviewer) as caller:
        if name is None:
            problems = list_problems(caller, wanted_by(filters, caller), statuses, sort or "harm")
            _list(problems, as_json, limit, settings.site())
        elif status is None:
            _show(caller, name, wanted_by(filters, caller), as_json, settings.site())
        else:
            _confirm(give_status(caller, name, status, note, "".join(until)), as_json)


def _list(problems: Sequence[ProblemSummary], as_json: bool, limit: int | None, site: str) -> None:
    if as_json:
        write_json_lines(problem.to_json() for problem in problems[:limit])
        return
    shown, days = problems[: limit or DEFAULT_LIMIT], trend_days(problems)
    for problem in shown:
        _print(problem, days, site)
        say()
    if len(problems) > len(shown):
        say(f"{len(problems) - len(shown):,} more not shown; raise --limit, or use --json.")
    counts = Counter(problem.status for problem in problems)
    shares = ", ".join(f"{counts[status]:,} {status}" for status in STATUSES if counts[status])
    advice = f": {shares}. `toolwitness problems ID` shows one" if problems else ""
    say(f"{counted(len(problems), 'problem')}{advice}.")


def _show(caller: Caller, name: str, wanted: FindingFilter, as_json: bool, site: str) -> None:
    problem, changes, described = describe_problem(caller, name, wanted)
    if as_json:
        write_json_lines([described])
        return
    reason = REASONS.get((problem.check, problem.reason))
    _print(problem, trend_days([problem]), site)
    print_fields([("The rule", reason and reason.explanation), ("Likely cause", CAUSES.get(problem.cause or ""))])
    print_fields(("Marked", _described(change) + (f": {change.note}" if change.note else "")) for change in changes)
    say()
    print_list(page_of(caller.database, replace(wanted, problems=[problem.id]), limit=_EXAMPLES))
    say()
    say(f"Go through them with `toolwitness review --problem {problem.id} --verdict {problem.verdict}`.")


def _confirm(change: StatusChange, as_json: bool) -> None:
    if as_json:
        write_json_lines([change.to_json()])
    else:
        say(styled(f"Marked {change.problem} {_described(change)}."))


def _described(change: StatusChange) -> str:
    end = f" until {clock(change.until)}" if change.until else " for good" * (change.status == "muted")
    return f"{change.status}{end}, by {change.changed_by} at {clock(change.time)}"


def _print(problem: ProblemSummary, days: Sequence[Micros], site: str) -> None:
    say(styled(problem.id, dim=True), styled(f"{problem.sentence}.", bold=True))
    say("", styled("Status".ljust(12), dim=True), styled(problem.status, fg=_COLOURS.get(problem.status)))
    tokens = f"{problem.tokens or 0:,} tokens, over all time"
    users = f", of {counted(problem.users, 'user')}" if problem.users else ""
    counts, share = [problem.trend.get(day, 0) for day in days], problem.share
    bars = "".join(_BARS[(count * len(_BARS) - 1) // max(counts)] if count else "·" for count in counts)
    first, last = _seen(problem.first_seen, problem.first_release), _seen(problem.last_seen, problem.last_release)
    print_fields(
        [
            ("Verdict", problem.verdict + f": {problem.enforcement}" * bool(problem.blocks)),
            ("Reason", f"{problem.check}/{problem.reason}" + f", cause {problem.cause}" * bool(problem.cause)),
            (
                "Touched",
                f"{counted(problem.findings, 'finding')} in {counted(problem.conversations, 'conversation')}{users}",
            ),
            ("Seen", f"first {first}, last {last}"),
            ("By day", f"{bars} to {clock(days[-1])[:10]}" if len(days) > 1 else None),
            ("Reviews", share and f"{percent(share.value)} of {problem.correct + problem.incorrect:,} judged correct"),
            ("Spent on it", f"{problem.spent or 'No known price'} for {tokens}" if problem.tokens else None),
            ("What to do", problem.action),
            ("Page", f"{site}/problems/{problem.id}"),
        ]
    )


def _seen(time: Micros, release: str | None) -> str:
    return clock(time) + (f" in {excerpt(release, 40)}" if release else "")
