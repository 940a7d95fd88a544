"""`toolwitness erase`."""

import sys
from itertools import chain
from typing import Any

import click

from toolwitness.audit.auditor import wall_clock
from toolwitness.cli import options
from toolwitness.events.values import excerpt
from toolwitness.output.terminal import CommandError, counted, say, styled
from toolwitness.services.masking import Spellings
from toolwitness.services.stores import opened_store
from toolwitness.settings.sources import load_settings
from toolwitness.store.engine.database import Database
from toolwitness.store.maintenance.users import belongings_of, forget_user, unreadable_of
from toolwitness.store.reads.reviews import system_user
from toolwitness.store.writes.erasures import erase, erasures_of, expire, held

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
    settings, names = load_settings(**flags), set(conversations)
    days = settings.retention_days
    if expired and days is None:
        raise CommandError(
            "Nothing expires, since no retention is set. Set retention_days or TOOLWITNESS_RETENTION_DAYS."
        )
    doubts: dict[str, str] = {}
    with opened_store(settings.store) as store:
        database = store.database
        if expired:
            _confirm(f"every conversation that has received no event for {days:g} days", database, yes)
            erased = expire(database, days, wall_clock())
        else:
            stored_as = Spellings(settings, database)
            if doubt := stored_as.doubt([*names, *users]):
                raise CommandError(f"{doubt} Nothing was erased.")
            spellings = stored_as.of(names)
            wanted = {each for spelled in spellings.values() for each in spelled}
            names = held(database, wanted) | erasures_of(database, wanted).keys()
            if unknown := [name for name, spelled in spellings.items() if names.isdisjoint(spelled)]:
                raise CommandError(f"The store has no conversation {excerpt(min(unknown))!r}. Nothing was erased.")
            spelled_users = stored_as.of(users)
            for user, spelled in spelled_users.items():
                names |= _of_user(database, user, spelled, doubts)
            names |= unreadable_of(database, names)
            doubts = {name: cause for name, cause in doubts.items() if name not in names}
            _confirm(counted(len(names), "conversation"), database, yes)
            erased = erase(database, names, by=system_user(), now=wall_clock())
            for each in () if doubts else chain.from_iterable(spelled_users.values()):
                forget_user(database, each)
    line = f"Erased {counted(erased.conversations, 'conversation')} with {counted(erased.events, 'event')}"
    earlier = len(names) - erased.conversations
    say(f"{line}; {earlier:,} had been erased before." if earlier > 0 else f"{line}.")
    if doubts:
        listed = "".join(f"\n  {name}: {cause}" for name, cause in sorted(doubts.items())[:_MOST_NAMED])
        raise CommandError(
            f"It cannot be told whether {counted(len(doubts), 'more conversation')} must go too:{listed}\n"
            "Their originals are in the view `events`. Erase those that are the user's by name."
        )


def _of_user(database: Database, user: str, spellings: list[str], doubts: dict[str, str]) -> set[str]:
    found = [belongings_of(database, each) for each in spellings]
    for each in found:
        doubts |= each.doubtful
    if any(each.conversations or each.doubtful for each in found):
        return {name for each in found for name in each.conversations}
    raise CommandError(
        f"No stored event names the user {excerpt(user)!r}. Nothing was erased. "
        "If an erasure of this user was interrupted, `toolwitness verify` names the conversations to erase."
    )


def _confirm(what: str, database: Database, yes: bool) -> None:
    question = styled(f"Erase {what} from {database.name}, with their findings and reviews? It cannot be undone.")
    if not yes and _on_a_terminal() and not click.confirm(question, err=True):
        raise CommandError("Nothing was erased.")


def _on_a_terminal() -> bool:
    return sys.stdin.isatty()
