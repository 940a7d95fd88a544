"""`toolwitness compare`."""

from typing import Any

import click

from toolwitness.cli import options
from toolwitness.cli.filters import filters_except, wanted_by
from toolwitness.errors import UserError
from toolwitness.events.values import counted, excerpt
from toolwitness.findings.comparison import Rate
from toolwitness.findings.review import percent
from toolwitness.services.stores import calling
from toolwitness.store.reads.releases import RateChange, ReleaseComparison, compare_releases
from toolwitness.terminal import say, styled, write_json_lines

_RATE_WIDTH = 24
_CHANGE_WIDTH = 19


@click.command("compare")
@click.argument("a", metavar="A")
@click.argument("b", metavar="B")
@options.store
@options.as_json("Print the comparison as one JSON object.")
@filters_except("release")
@click.pass_context
def command(ctx: click.Context, /, a: str, b: str, store: str | None, as_json: bool, **filters: Any) -> None:
    """Compare the problems of two releases.

    It gives the share of each release's conversations that had each problem, and says which changes are more than
    chance. It exits 1 if B is worse than A, 0 if not, and 2 if a release is unknown or has too few conversations.
    """
    with calling(options.settings(store=store).store) as caller:
        comparison = compare_releases(caller.database, a, b, wanted_by(filters, caller))
    if as_json:
        write_json_lines([comparison.to_json()])
    else:
        _print_table(comparison)
    if comparison.result == "too_few":
        raise UserError(comparison.conclusion)
    if not as_json:
        say(styled(comparison.conclusion, bold=True))
    ctx.exit(int(comparison.result == "worse"))


def _print_table(comparison: ReleaseComparison) -> None:
    names = [excerpt(name, _RATE_WIDTH - 2) for name in (comparison.a, comparison.b)]
    totals = [counted(rate.conversations, "conversation") for rate in (comparison.blocked.a, comparison.blocked.b)]
    say(" " * _CHANGE_WIDTH, *(styled(name.ljust(_RATE_WIDTH), bold=True) for name in names))
    say(" " * _CHANGE_WIDTH, *(total.ljust(_RATE_WIDTH) for total in totals))
    for each in (comparison.blocked, *comparison.problems):
        colour = "red" if each.rose else "green" if each.significant else None
        say(styled(each.in_words.ljust(_CHANGE_WIDTH), fg=colour), _rate(each.a), _rate(each.b), styled(_what(each)))
    say()
    say("Each figure is a share of the release's conversations, with its 95% interval.")


def _rate(rate: Rate) -> str:
    value, low, high = rate.share
    return f"{percent(value, 1)} ({low * 100:.1f}–{high:.1%})".ljust(_RATE_WIDTH)


def _what(each: RateChange) -> str:
    if not (problem := each.problem):
        return "any block that is not muted"
    whose = ", ".join(excerpt(name, 40) for name in (problem.agent, problem.tool, problem.cause) if name)
    marks = [f"[{mark}]" for mark in (problem.verdict, problem.status) if mark in ("unobservable", "muted")]
    return "  ".join(filter(None, [problem.id, f"{problem.check}/{problem.reason}", whose, *marks]))
