"""A store with the reviewed demo week in it, for a module's tests to read."""

import time
from contextlib import closing, contextmanager
from types import SimpleNamespace

from tests.conftest import fresh_name
from toolwitness.demo import load_week, triage_week
from toolwitness.demo.reviews import review_week
from toolwitness.store import Store
from toolwitness.store.engine.clients import PooledDatabase
from toolwitness.store.engine.locations import Folder
from toolwitness.store.schema.migrate import migrate


@contextmanager
def demo_store(folder):
    # The week ends now, since queries ask the store's own clock.
    now = time.time_ns() // 1000
    with closing(PooledDatabase(Folder(str(folder), fresh_name()), create=True)) as database:
        migrate(database)
        records = load_week(Store.on(database).audit, now)
        review_week(database, {record.conversation for record in records}, now)
        triage_week(database, now)
        yield SimpleNamespace(database=database, records=records, now=now)
