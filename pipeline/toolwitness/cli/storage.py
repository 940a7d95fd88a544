"""The commands' way to a store."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

from toolwitness.cli.settings import Settings
from toolwitness.cli.terminal import CommandError
from toolwitness.memory import budget
from toolwitness.store import Store, open_store
from toolwitness.store.engine import hold
from toolwitness.store.errors import StoreAbsent, StoreError
from toolwitness.store.journal import JournaledDatabase
from toolwitness.store.journaled_audit_store import JournaledAuditStore
from toolwitness.store.locations import Folder, locate
from toolwitness.store.sharing import shared
from toolwitness.tokenizer import load_counter


@contextmanager
def opened_store(location: str, *, create: bool = False) -> Iterator[Store]:
    try:
        with open_store(location, create=create) as store:
            yield store
    except StoreError as error:
        raise CommandError(str(error)) from error


@contextmanager
def existing_store(location: str) -> Iterator[Store | None]:
    with ExitStack() as cleanup:
        try:
            store = cleanup.enter_context(opened_store(location))
        except CommandError as error:
            if not isinstance(error.__cause__, StoreAbsent):
                raise
            store = None
        yield store


@contextmanager
def held_store(settings: Settings) -> Iterator[Store]:
    """For a command that keeps running. It must hold a folder itself, and lets the other commands in."""
    load_counter(settings.policy.tokenizer)  # a mistyped one must leave no empty store behind
    location = locate(settings.store)
    with closing(hold(location, create=True, memory=budget().clickhouse)) as database, ExitStack() as sharing:
        store = Store.on(database)
        if isinstance(location, Folder) and isinstance(database, JournaledDatabase):
            store = Store(database, JournaledAuditStore(database))
            sharing.enter_context(shared(database, location.socket))
        yield store
