"""Adding up the findings of each hour. Figures are right without this, and only slower: see views/2_totals.sql."""

from collections.abc import Iterator, Sequence

from toolwitness.store.engine.database import Database
from toolwitness.store.engine.mutations import delete_where
from toolwitness.store.reads.totals import StoredHour, select_hours

_FINDINGS_AT_ONCE = 1_000_000
_HOURS_AT_ONCE = 1000

_KINDS = """judged_hour, verdict, problem, `check`, reason, agent, tool, cause, action, release, environment,
    call_outcome, review, enforced, resolved, live, is_generic"""
# For each table, its rows after the revision. Arrays are sorted, so that `verify` can compare them.
ADDING_UP = {
    "stored_totals": f"""
        SELECT hour, {_KINDS}, sum(findings), min(time), max(time), min(judged_at), max(judged_at),
            arraySort(groupUniqArrayArray(judged_minutes)), arraySort(groupUniqArrayArray(conversations)),
            arraySort(groupUniqArrayArray(users)), arraySort(groupArrayArray(block_ids)),
            arraySort(groupArrayArray(occurrences))
        FROM counted_findings WHERE toStartOfHour(time) IN %(hours)s GROUP BY hour, {_KINDS}""",
    "stored_spending": """
        SELECT hour, finding, block_id, sum(tokens), sum(model_calls),
            arrayReduce('sumOrNull', arraySort(groupArray(cost))), sum(unpriced_tokens)
        FROM counted_spending WHERE toStartOfHour(time) IN %(hours)s GROUP BY hour, finding, block_id""",
}
TOTALS_TABLES = (*ADDING_UP, "stored_hours")
_NOW = "toUnixTimestamp64Nano(now64(9))"
_KEPT = " UNION DISTINCT ".join(f"SELECT DISTINCT hour, revision FROM {table}" for table in ADDING_UP)


def in_groups(hours: Sequence[StoredHour]) -> Iterator[list[StoredHour]]:
    group: list[StoredHour] = []
    size = 0
    for hour in hours:
        if group and (size + hour.size > _FINDINGS_AT_ONCE or len(group) == _HOURS_AT_ONCE):
            yield group
            group, size = [], 0
        group.append(hour)
        size += hour.size
    if group:
        yield group


def add_up(database: Database, hours: Sequence[StoredHour]) -> None:
    """Any number of processes may do this at once, and stop at any point: totals count once their hour names them."""
    [(revision,)] = database.rows(f"SELECT {_NOW}")
    for table, query in ADDING_UP.items():
        statement = f"INSERT INTO {table} SELECT {revision:d}, * FROM ({query})"
        database.command(statement, {"hours": [hour.start for hour in hours]})
    # Looked at again, or the totals could hold a conversation that came meanwhile, and is erased later.
    checksums = {hour.start: hour.checksum for hour in select_hours(database)}
    unchanged = [hour for hour in hours if checksums.get(hour.start) == hour.checksum]
    if rows := "".join(f"{hour.start}\t{revision}\t{hour.checksum}\n" for hour in unchanged):
        database.insert("stored_hours", ("hour", "revision", "checksum"), rows.encode(), "TabSeparated")
    if len(unchanged) < len(hours):  # an erasure may have passed already
        discard_outdated(database)


def discard_outdated(database: Database) -> None:
    """Delete the totals that no longer count. They name agents and tools, perhaps those of an erased conversation."""
    outdated = f"""SELECT DISTINCT hour FROM ({_KEPT}) WHERE hour NOT IN (SELECT hour FROM hours WHERE revision != 0)"""
    if not list(database.rows("SELECT 1 FROM stored_totals LIMIT 1")):
        return
    # This outranks any revision that is being added up, which could otherwise be named after its rows are gone.
    database.command(f"INSERT INTO stored_hours SELECT hour, {_NOW}, 0 FROM ({outdated})")
    query = f"""
        SELECT toUnixTimestamp(hour), kept.revision FROM ({_KEPT}) AS kept
        JOIN (SELECT hour, revision FROM stored_hours FINAL) AS latest USING hour
        WHERE kept.revision < latest.revision"""
    if replaced := list(database.rows(query)):
        for table in reversed(ADDING_UP):
            delete_where(database, table, "(toUnixTimestamp(hour), revision) IN %(replaced)s", {"replaced": replaced})


def wrong_hours(database: Database) -> Iterator[int]:
    """The starts of the hours whose totals count, and differ from their findings. Only an edit by hand does that."""
    for group in in_groups([hour for hour in select_hours(database) if hour.revision]):
        values = {"hours": [hour.start for hour in group], "kept": [(hour.start, hour.revision) for hour in group]}
        differing: set[int] = set()
        for table, due in ADDING_UP.items():
            kept = f"SELECT * EXCEPT revision FROM {table} WHERE (toUnixTimestamp(hour), revision) IN %(kept)s"
            sums = (
                f"SELECT toUnixTimestamp(hour), sum(cityHash64(toString(tuple(*)))) FROM ({each}) GROUP BY hour"
                for each in (due, kept)
            )
            ours, theirs = (set(database.rows(each, values)) for each in sums)
            differing.update(start for start, _ in ours ^ theirs)
        if differing:  # an hour may also have changed meanwhile
            yield from (hour.start for hour in select_hours(database) if hour.start in differing and hour in group)
