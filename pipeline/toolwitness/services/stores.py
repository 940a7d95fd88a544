"""The commands' way to a store."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

from toolwitness.memory import budget
from toolwitness.output.terminal import CommandError
from toolwitness.settings.sources import Settings
from toolwitness.store import Store, open_store
from toolwitness.store.engine.clients import hold
from toolwitness.store.engine.journal import JournaledDatabase
from toolwitness.store.engine.locations import Folder, locate
from toolwitness.store.engine.sharing import shared
from toolwitness.store.errors import StoreAbsent, StoreError
from toolwitness.store.writes.journaled_audit_store import JournaledAuditStore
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
