"""`toolwitness erase`."""

import sys
from typing import Any

import click

from toolwitness.audit.auditor import wall_clock
from toolwitness.cli import options
from toolwitness.errors import UserError
from toolwitness.events.values import counted
from toolwitness.services.erasing import ErasurePlan, carry_out, plan_erasure
from toolwitness.services.masking import Spellings
from toolwitness.services.stores import calling
from toolwitness.store.engine.database import Database
from toolwitness.store.writes.erasures import expire
from toolwitness.terminal import say, styled

_MOST_NAMED = 20


@click.command("erase")
@click.argument("conversations", nargs=-1, metavar="[CONVERSATION]...")
@options.store
@click.option("--user", "users", metavar="ID", multiple=True, help="Erase this user's conversations. May be repeated.")
@click.option("--expired", is_flag=True, help="Erase every conversation that is past the setting retention_days.")
@click.option("--yes", is_flag=True, help="Do not ask first, even on a terminal.")
def command(conversations: tuple[str, ...], users: tuple[str, ...], expired: bool, yes: bool, **flags: Any) -> None:
    """Remove whole conversations for good.

    Their events, findings, repairs and reviews go. The erasure is recorded, and the same events are dropped if they
    arrive again. If it is interrupted, run it again.
    """
    if bool(conversations or users) == expired:
        raise click.UsageError("Name the conversations to erase or their --user, or give --expired, but not both.")
    if not all(user.strip() for user in users):
        raise click.UsageError("--user is empty. Give the user's id.")
    settings, plan = options.one_project(**flags), ErasurePlan(set(), [], {})
    days = settings.retention_days
    if expired and days is None:
        raise UserError("Nothing expires, since no retention is set. Set retention_days or TOOLWITNESS_RETENTION_DAYS.")
    with calling(settings.store) as caller:
        database = caller.database
        if expired:
            _confirm(f"every conversation that has received no event for {days:g} days", database, yes)
            erased = expire(database, days, wall_clock())
        else:
            plan = plan_erasure(caller, Spellings(settings, database), conversations, users)
            _confirm(counted(len(plan.conversations), "conversation"), database, yes)
            erased = carry_out(caller._replace(now=wall_clock()), plan)
    line = f"Erased {counted(erased.conversations, 'conversation')} with {counted(erased.events, 'event')}"
    earlier = len(plan.conversations) - erased.conversations
    say(f"{line}; {earlier:,} had been erased before." if earlier > 0 else f"{line}.")
    if doubts := plan.doubts:
        listed = "".join(f"\n  {name}: {cause}" for name, cause in sorted(doubts.items())[:_MOST_NAMED])
        raise UserError(
            f"It cannot be told whether {counted(len(doubts), 'more conversation')} must go too:{listed}\n"
            "Their originals are in the view `events`. Erase those that are the user's by name."
        )


def _confirm(what: str, database: Database, yes: bool) -> None:
    question = styled(f"Erase {what} from {database.name}, with their findings and reviews? It cannot be undone.")
    if not yes and _on_a_terminal() and not click.confirm(question, err=True):
        raise UserError("Nothing was erased.")


def _on_a_terminal() -> bool:
    return sys.stdin.isatty()
