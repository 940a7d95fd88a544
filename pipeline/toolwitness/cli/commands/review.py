"""`toolwitness review`."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, cast

import click

from toolwitness.audit.auditor import wall_clock
from toolwitness.cli import options
from toolwitness.cli.commands import findings
from toolwitness.cli.commands.show import print_evidence
from toolwitness.cli.filters import filters, wanted_by
from toolwitness.events.values import counted
from toolwitness.findings.finding import Finding
from toolwitness.findings.review import DECISIONS, Decision
from toolwitness.output.findings import SHORT_ID, headline
from toolwitness.services.caller import Caller
from toolwitness.services.findings import decide, finding_named, without_muted
from toolwitness.services.stores import calling
from toolwitness.store.engine.database import Database
from toolwitness.store.reads.filters import FindingFilter
from toolwitness.store.reads.findings import count_findings, select_findings
from toolwitness.terminal import say, styled

_KEYS = {decision[0]: decision for decision in DECISIONS}
_PROMPT = "[c]orrect  [i]ncorrect  [u]nsure  [n]ote  [s]kip  [q]uit"
_BATCH = 100


@click.command("review")
@click.argument("words", nargs=-1, metavar="[FINDING... correct|incorrect|unsure]")
@options.store
@click.option("--note", default="", help="A note to keep with the decision.")
@click.option("--reviewer", metavar="NAME", help="Who decides.  [default: your user name]")
@click.option("--list", "only_list", is_flag=True, help="Only list the findings, even on a terminal.")
@filters
def command(
    words: tuple[str, ...], store: str | None, note: str, reviewer: str | None, only_list: bool, **filters: Any
) -> None:
    """Record whether findings were right.

    With no arguments it goes through the unreviewed blocks, one key for each; when piped, it lists them. The filters
    choose other findings. Repeat one to match any of its values.

    With findings and a decision, it records that. Name a finding by its id, or by the first four or more characters.
    """
    if words and (len(words) < 2 or words[-1].lower() not in DECISIONS):
        raise click.UsageError("Name one or more findings, and then correct, incorrect or unsure.")
    if words and (only_list or any(filters.values())):
        raise click.UsageError("Filters and --list choose from the backlog. Leave them out when you name findings.")
    if note and not words:
        raise click.UsageError("--note goes with a decision: review FINDING correct --note TEXT.")
    with calling(options.settings(store=store).store, reviewer) as caller:
        if words:
            named = {each.id: each for each in (finding_named(caller, name) for name in words[:-1])}
            _record(caller, list(named.values()), cast(Decision, words[-1].lower()), note)
        elif only_list or not _is_interactive():
            _list(caller.database, _backlog(filters, caller))
        else:
            _go_through(caller, _backlog(filters, caller))


def _backlog(filters: dict[str, Any], caller: Caller) -> FindingFilter:
    wanted = wanted_by(filters, caller)
    backlog = replace(wanted, verdicts=wanted.verdicts or ["blocked"], reviews=wanted.reviews or ["unreviewed"])
    return backlog if filters["muted"] else without_muted(backlog)


def _is_interactive() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty()


def _record(caller: Caller, named: Sequence[Finding], decision: Decision, note: str) -> None:
    decide(caller._replace(now=wall_clock()), named, decision, note)
    for finding in named:
        say(styled(finding.id[:SHORT_ID], dim=True), headline(finding))
    say(styled(f"Recorded {counted(len(named), 'finding')} as {decision}, by {caller.name.strip()}."))


def _list(database: Database, backlog: FindingFilter) -> None:
    total = findings.print_newest(database, backlog, advice="narrow the filters, or use `export`").total()
    advice = " Decide with `toolwitness review FINDING correct`, `incorrect` or `unsure`." if total else ""
    say(f"{counted(total, 'finding')} to review.{advice}")
    if backlog.muted is False and (muted := count_findings(database, replace(backlog, muted=True)).total()):
        say(f"{muted:,} muted left out; list them with --muted yes.")


def _go_through(caller: Caller, backlog: FindingFilter) -> None:
    database = caller.database
    shown: set[str] = set()
    total = count_findings(database, backlog).total()
    while batch := [
        each for each in select_findings(database, backlog, limit=len(shown) + _BATCH) if each.id not in shown
    ]:
        for finding in batch:
            shown.add(finding.id)
            say(styled(f"── {len(shown):,} of {max(total, len(shown)):,} ──", bold=True))
            print_evidence(database, finding)
            if not _ask(caller, finding):
                return
            say()
    say(f"{counted(count_findings(database, backlog).total(), 'finding')} left to review.")


def _ask(caller: Caller, finding: Finding) -> bool:
    """False to stop."""
    note = ""
    say()
    while True:
        say(styled(_PROMPT, bold=True))
        sys.stdout.flush()
        try:
            key = click.getchar().lower()
        except EOFError:
            return False
        if key in _KEYS:
            _record(caller, [finding], _KEYS[key], note)
            return True
        if key in ("s", "q", ""):
            return key == "s"
        if key == "n":
            say("Note, on one line:")
            sys.stdout.flush()
            note = sys.stdin.readline()
