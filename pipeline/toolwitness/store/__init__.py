"""ClickHouse, embedded or served: migrations, writes and queries."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass

from toolwitness.store.engine.clients import connect
from toolwitness.store.engine.database import Database
from toolwitness.store.schema.migrate import migrate
from toolwitness.store.writes.audit_store import ClickHouseAuditStore
from toolwitness.store.writes.prices import price_stored_calls


@dataclass(frozen=True)
class Store:
    database: Database
    audit: ClickHouseAuditStore

    @classmethod
    def on(cls, database: Database) -> "Store":
        if (applied := migrate(database)) and applied[0].number > 1:
            price_stored_calls(database)
        return cls(database, ClickHouseAuditStore(database))


@contextmanager
def open_store(location: str, *, create: bool = False) -> Iterator[Store]:
    """`location` is a folder for the embedded engine, or a server's URL."""
    with closing(connect(location, create=create)) as database:
        yield Store.on(database)
