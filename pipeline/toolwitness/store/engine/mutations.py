"""Deleting rows. ClickHouse does that by rewriting parts, and waits for ever if the disk has no room for one."""

from collections.abc import Collection

from toolwitness.store.engine.database import STATEMENT_SECONDS, Database, Parameters
from toolwitness.store.errors import StoreError, StoreUnavailable

_MIB = 2**20
# ClickHouse starts on a part only when a tenth more than its size is free.
_SHORTFALL = """
    SELECT toUInt64(bytes_on_disk * 1.1) AS needed, unreserved_space AS free
    FROM system.parts JOIN system.disks ON disk_name = disks.name
    WHERE database = currentDatabase() AND table IN %(tables)s AND active AND needed > free
    ORDER BY needed DESC LIMIT 1"""


def delete_where(database: Database, table: str, condition: str, values: Parameters) -> None:
    """After a timeout ClickHouse goes on with it, so it is safe to ask again."""
    require_room(database, [table])
    settings = f"mutations_sync = 2, max_execution_time = {STATEMENT_SECONDS}"
    database.command(f"ALTER TABLE {table} DELETE WHERE {condition} SETTINGS {settings}", values)


def require_room(database: Database, tables: Collection[str]) -> None:
    try:
        shortfall = list(database.rows(_SHORTFALL, {"tables": list(tables)}))
    except StoreUnavailable:
        raise
    except StoreError:  # an account that may not read those system tables has only the time limit
        return
    for needed, free in shortfall:
        raise StoreUnavailable(
            f"The store {database.name} needs {needed / _MIB:,.1f} MiB of free disk to delete rows, and has "
            f"{free / _MIB:,.1f} MiB. Free some space, and try again."
        )
