"""A list of findings to be gone through: how many are left, a page of them, and which comes next."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate
from typing import NamedTuple

from toolwitness.events.times import HOUR, Micros
from toolwitness.findings.finding import Finding
from toolwitness.store.engine.database import Database
from toolwitness.store.reads.filters import NOT_MUTED, FindingFilter
from toolwitness.store.reads.totals import totals_of
from toolwitness.store.schema.rows import SELECT_FINDING, decode_finding

MAX_GROUPS = 2000
_NEAR_IDS = 20  # among which the next of a sample is looked for first


class Group(NamedTuple):
    """Similar findings."""

    check: str
    reason: str
    agent: str
    tool: str
    size: int
    muted: int  # further ones, which the filter left out only because their problem is muted


class ListedFinding(NamedTuple):
    """Enough of a finding to name it in a decision, and to read the rest of it."""

    id: str
    verdict: str
    reason: str
    conversation: str
    time: Micros


def count_of(database: Database, wanted: FindingFilter) -> int:
    return sum(_by_hour(database, wanted).values())


def _by_hour(database: Database, wanted: FindingFilter) -> dict[int, int]:
    """How many there are in each hour that has any, by its start in Unix seconds. The latest first."""
    totals, parameters = totals_of(database, wanted)
    query = f"SELECT toUnixTimestamp(hour), sum(findings) FROM {totals} GROUP BY hour ORDER BY hour DESC"
    return dict(database.rows(query, parameters))


def groups_of(database: Database, wanted: FindingFilter) -> list[Group]:
    """The largest first, and at most MAX_GROUPS. A group whose findings are all left out as muted has no size."""
    hides_muted = wanted.muted is False
    totals, parameters = totals_of(database, (replace(wanted, muted=None) if hides_muted else wanted))
    query = f"""
        SELECT `check`, reason, agent, tool, sumIf(findings, {NOT_MUTED if hides_muted else "1"}) AS size,
            sum(findings) - size
        FROM {totals} GROUP BY `check`, reason, agent, tool
        ORDER BY size DESC, reason, agent, tool LIMIT {MAX_GROUPS}"""
    return [Group(*row) for row in database.rows(query, parameters)]


def page_of(database: Database, wanted: FindingFilter, *, offset: int = 0, limit: int) -> list[Finding]:
    """Keys are sorted first, so that the wide columns are read only for the rows that are shown."""
    return read_listed(database, list_of(database, wanted, offset=offset, limit=limit))


def list_of(database: Database, wanted: FindingFilter, *, offset: int = 0, limit: int) -> list[ListedFinding]:
    """The totals tell how far the list reaches, in time or for a sample in ids, so that less is read."""
    sizes, needed = _by_hour(database, wanted) if wanted.fits_totals else {}, offset + limit
    if _is_sample(wanted):
        reach = _ids_before("f" * 32, 2 * needed, among=sum(sizes.values()))
    else:
        enough = (hour for hour, size in zip(sizes, accumulate(sizes.values()), strict=True) if size >= needed)
        reach = next((f"toStartOfHour(time) >= toDateTime({hour:d}, 'UTC')" for hour in enough), None)
    condition, parameters = wanted.to_sql()
    query = f"""
        SELECT id, verdict, reason, conversation, toUnixTimestamp64Micro(time) FROM current_findings
        WHERE {condition}"""
    order = f"ORDER BY {_rank(wanted)} DESC LIMIT {limit:d} OFFSET {offset:d}"
    rows = list(database.rows(f"{query} AND {reach} {order}", parameters)) if reach else []
    if len(rows) < limit:  # it is short, or some have left it meanwhile
        rows = list(database.rows(f"{query} {order}", parameters))
    return [ListedFinding(*row) for row in rows]


def read_listed(database: Database, keys: Sequence[ListedFinding]) -> list[Finding]:
    if not keys:
        return []
    query = f"""
        SELECT {SELECT_FINDING} FROM current_findings
        WHERE toStartOfHour(time) IN %(hours)s AND conversation IN %(conversations)s AND id IN %(ids)s"""
    ids, _, _, conversations, times = zip(*keys, strict=True)
    places = {"ids": list(ids), "conversations": list(set(conversations)), "hours": [t // HOUR * 3600 for t in times]}
    found = {finding.id: finding for finding in map(decode_finding, database.rows(query, places))}
    return [found[name] for name in ids if name in found]


def left_and_next(database: Database, wanted: FindingFilter, current: Finding) -> tuple[int, str | None]:
    """How many are left, and the id of the one after `current`.

    A list of unreviewed findings shrinks, so after its last come those that were skipped. Any other ends there.
    """
    condition, parameters = wanted.to_sql()
    rank, moment = _rank(wanted), f"fromUnixTimestamp64Micro({current.time:d}::Int64, 'UTC')"
    here = "%(here)s" if _is_sample(wanted) else f"({moment}, %(here)s)"
    wraps, further = list(wanted.reviews) == ["unreviewed"], 0
    if _is_sample(wanted):
        total = count_of(database, wanted) if wraps and wanted.fits_totals else 0
        if reach := _ids_before(current.id, _NEAR_IDS, among=total):
            query = f"SELECT max(id) FROM current_findings WHERE {condition} AND {reach} AND id != %(here)s"
            [(later,)] = database.rows(query, parameters | {"here": current.id})
            if later:
                return total, later
    elif wanted.fits_totals:  # only the hours that can hold the next are read, and the totals count the others
        sizes, own = _by_hour(database, wanted), current.time // HOUR * 3600
        earlier = [hour for hour in sizes if hour < own]
        near = {own, *(earlier or list(sizes))[:1]}
        further = sum(sizes[hour] for hour in (sizes if wraps else earlier) if hour not in near)
        condition, parameters["near"] = f"{condition} AND toStartOfHour(time) IN %(near)s", list(near)
    query = f"""
        SELECT count(), argMaxIf(id, {rank}, {rank} < {here}), argMaxIf(id, {rank}, id != %(here)s)
        FROM current_findings WHERE {condition} AND {"1" if wraps else f"{rank} <= {here}"}"""
    [(left, later, first)] = database.rows(query, parameters | {"here": current.id})
    return left + further, later or first or None


def _ids_before(last: str, count: int, *, among: int) -> str | None:
    """A condition that about `count` ids meet, up to `last`. Ids are hashes, so they are spread evenly."""
    top = int(last, 16)
    lowest = top - 2**128 * count // among if among else 0
    return f"id BETWEEN '{lowest:032x}' AND '{top:032x}'" if lowest > 0 else None


def _is_sample(wanted: FindingFilter) -> bool:
    return list(wanted.verdicts) == ["passed"]


def _rank(wanted: FindingFilter) -> str:
    """Newest first. Passes go by id, which is a hash: any first few of them are a fair sample."""
    return "id" if _is_sample(wanted) else "(time, id)"
