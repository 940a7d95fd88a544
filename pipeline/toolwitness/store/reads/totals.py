"""Reading hourly totals, as the views in 2_totals.sql do.

ClickHouse takes longer to plan those views than to run them. So a page looks at the hours once, and names them.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

from toolwitness.events.times import LATEST, Micros
from toolwitness.store.engine.database import Database
from toolwitness.store.engine.journal import reading_as_of_now
from toolwitness.store.reads.filters import FindingFilter
from toolwitness.store.schema.migrate import query_of

# For each view, how its hours are read: as they were added up, and from their findings.
_WAYS = {
    "totals": (
        "SELECT * EXCEPT revision FROM stored_totals",
        "SELECT * EXCEPT (id, conversation, user, labels) FROM counted_findings",
    ),
    "spending": ("SELECT * EXCEPT revision FROM stored_spending", "SELECT * EXCEPT time FROM counted_spending"),
}


class StoredHour(NamedTuple):
    start: int  # in Unix seconds
    size: int  # its rows of findings
    checksum: int
    revision: int  # of its totals; 0 if they are outdated or missing
    first: Micros
    last: Micros


def select_hours(database: Database) -> list[StoredHour]:
    """The latest first."""
    query = "SELECT toUnixTimestamp(hour), size, checksum, revision, first, last FROM hours ORDER BY hour DESC"
    return list(map(StoredHour._make, database.rows(query)))


_seen: ContextVar[dict[str, list[StoredHour]] | None] = ContextVar("hours_seen", default=None)


@contextmanager
def one_look() -> Iterator[None]:
    """For the queries of one page, which need not see what changes from now on."""
    token = _seen.set({})
    try:
        with reading_as_of_now():
            yield
    finally:
        _seen.reset(token)


def totals_of(database: Database, wanted: FindingFilter, *, singly: bool = False) -> tuple[str, dict[str, Any]]:
    """What follows FROM, up to a condition, and its parameters. With `singly`, each finding is a total of its own."""
    condition, parameters = wanted.to_sql_on_totals()
    if singly or not wanted.fits_totals:
        return f"counted_findings WHERE {condition}", parameters
    since, until = wanted.since or 0, LATEST if wanted.until is None else wanted.until
    hours = [
        hour if since <= hour.first and hour.last < until else hour._replace(revision=0)
        for hour in _hours(database)
        if since <= hour.last and hour.first < until
    ]
    return f"({_rows('totals', hours)}) WHERE {condition}", parameters


def extent(database: Database) -> tuple[Micros, Micros] | None:
    """The first and last time of any finding. A withdrawn one may count."""
    return (hours[-1].first, hours[0].last) if (hours := _hours(database)) else None


def over_totals(database: Database, view: str) -> str:
    """A subquery that gives what this view does. The view itself reads `totals`, `spending` or both."""
    query, hours = query_of(view), _hours(database)
    named = ", ".join(f"{name} AS ({_rows(name, hours)})" for name in _WAYS if f"FROM {name}" in query)
    return f"(WITH {named} SELECT * FROM ({query}))"


def _hours(database: Database) -> list[StoredHour]:
    if (seen := _seen.get()) is None:
        return select_hours(database)
    if database.name not in seen:
        seen[database.name] = select_hours(database)
    return seen[database.name]


def _rows(view: str, hours: Sequence[StoredHour]) -> str:
    added_up, singly = _WAYS[view]
    kept = [(hour.start, hour.revision) for hour in hours if hour.revision]
    others = [hour.start for hour in hours if not hour.revision]
    parts = [f"{added_up} WHERE (hour, revision) IN {kept}"] * bool(kept)
    parts += [f"{singly} WHERE toStartOfHour(time) IN {others}"] * bool(others)
    return " UNION ALL ".join(parts) or f"{added_up} WHERE 0"
