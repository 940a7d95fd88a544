"""`toolwitness demo`."""

import shlex
import socket
import sys
from collections import Counter

import click

from toolwitness.audit.auditor import wall_clock
from toolwitness.demo import INCIDENT, WeekPresent, load_week, review_week, triage_week
from toolwitness.errors import UserError
from toolwitness.events.values import counted
from toolwitness.services.masking import Masking
from toolwitness.settings.model import DEFAULT_PORT, Settings
from toolwitness.store import Store, open_store
from toolwitness.store.reads.filters import FindingFilter
from toolwitness.store.reads.findings import count_findings
from toolwitness.terminal import say, styled, warn

_HOST = "127.0.0.1"
_FRESH = "For a fresh one, name a new store with --store, or delete this one if it holds nothing else."
_WORTH_TRYING = {
    "Follow a 400 back to a 403 of hours before": ["show", INCIDENT],
    "List the conversations that will be refused again": ["findings", "--stuck"],
    "Mend that history, and see what changed": ["repair", INCIDENT],
    "See what a lower cap would block": ["replay", "--cap", "30000"],
}


@click.command("demo")
@click.option(
    "--store",
    metavar="FOLDER|URL",
    default="./.toolwitness-demo",
    show_default=True,
    help="Where the week goes. Settings are not read, so it never lands in your own store unasked.",
)
@click.option("--serve", "then_serve", is_flag=True, help="Then host the review pages on it, until Ctrl-C.")
def command(store: str, then_serve: bool) -> None:
    """Load a synthetic week of four agents, ending now."""
    with open_store(store, create=True) as opened:
        Masking(Settings(store=store), warn, with_kafka=False).follow(opened.database)
        _load(opened)
        for purpose, arguments in _WORTH_TRYING.items():
            say()
            say(f"{purpose}:")
            say("", styled(shlex.join([sys.argv[0], *arguments, "--store", opened.database.name]), bold=True))
    if then_serve:
        say()
        from toolwitness.server.serve import serve  # slow to load

        serve(Settings(store=store), _HOST, _free_port())


def _free_port() -> int:
    try:
        socket.create_server((_HOST, DEFAULT_PORT)).close()
    except OSError:
        return 0
    return DEFAULT_PORT


def _load(store: Store) -> None:
    name = store.database.name
    now = wall_clock()
    try:
        records = load_week(store.audit, now)
    except WeekPresent as present:
        if not present.whole:
            raise UserError(f"{name} {present}, from a run that was interrupted. {_FRESH}") from present
        say(styled(f"{name} {present}."))
        say(_FRESH)
        return
    conversations = {record.conversation for record in records}
    say(styled(f"Stored a synthetic week, {counted(len(records), 'event')}, in {name}."))
    verdicts: Counter[str] = Counter()
    for (verdict, _, _), count in count_findings(store.database, FindingFilter(conversations=conversations)).items():
        verdicts[verdict] += count
    shares = ", ".join(f"{count:,} {verdict}" for verdict, count in verdicts.most_common())
    say(f"{counted(verdicts.total(), 'finding')} in {counted(len(conversations), 'conversation')}: {shares}.")
    reviews = review_week(store.database, conversations, now)
    triage_week(store.database, now)
    say(f"Added {counted(reviews, 'synthetic review')} of older blocks, and the statuses of a few problems.")
