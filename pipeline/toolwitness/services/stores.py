"""Opening a store, for one use or for as long as a server runs."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

from toolwitness.audit.auditor import wall_clock
from toolwitness.memory import budget
from toolwitness.services.caller import Caller, system_user
from toolwitness.settings.model import Settings
from toolwitness.store import Store, open_store
from toolwitness.store.engine.clients import hold
from toolwitness.store.engine.journal import JournaledDatabase
from toolwitness.store.engine.locations import Folder, locate
from toolwitness.store.engine.sharing import shared
from toolwitness.store.errors import StoreAbsent
from toolwitness.store.writes.journaled_audit_store import JournaledAuditStore
from toolwitness.store.writes.prices import price_stored_calls, set_own_prices
from toolwitness.tokenizer import load_counter


@contextmanager
def existing_store(location: str) -> Iterator[Store | None]:
    with ExitStack() as cleanup:
        try:
            store = cleanup.enter_context(open_store(location, create=False))
        except StoreAbsent:
            store = None
        yield store


@contextmanager
def calling(location: str, name: str | None = None) -> Iterator[Caller]:
    """For the person at this machine, under their own name or another."""
    with open_store(location) as store:
        yield Caller(system_user() if name is None else name, store.database, wall_clock())


@contextmanager
def held_store(settings: Settings) -> Iterator[Store]:
    """For a command that keeps running. It must hold a folder itself, and lets the other commands in."""
    load_counter(settings.policy.tokenizer)  # a mistyped one must leave no empty store behind
    location = locate(settings.store)
    with closing(hold(location, create=True, memory=budget().clickhouse)) as database, ExitStack() as sharing:
        store = Store.on(database)
        set_own_prices(database, settings.prices)
        if isinstance(location, Folder) and isinstance(database, JournaledDatabase):
            store = Store(database, JournaledAuditStore(database))
            sharing.enter_context(shared(database, location.socket))
        yield store


def initialise(settings: Settings) -> str:
    """Make the store or bring it up to date, with its prices. Returns its name."""
    with open_store(settings.store, create=True) as store:
        set_own_prices(store.database, settings.prices)
        price_stored_calls(store.database)
        return store.database.name
