"""What the commands and pages ask of the store."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import NamedTuple, TypeAlias

from toolwitness.events.models import Verdict
from toolwitness.events.record import Record
from toolwitness.events.times import Micros
from toolwitness.findings.finding import Finding
from toolwitness.findings.policy import Policy
from toolwitness.store.engine.database import Database
from toolwitness.store.reads.filters import FindingFilter
from toolwitness.store.reads.originals import StoredOriginal, select_originals
from toolwitness.store.reads.totals import totals_of
from toolwitness.store.schema.rows import SELECT_FINDING, decode_finding

Tally: TypeAlias = Counter[tuple[Verdict, str, str]]  # by verdict, check and reason

_NAME_CHARS_PER_QUERY = 4_000_000  # each query is a pass over the findings, so they are few and large


class Judged(NamedTuple):
    """When a finding got its verdict, and under which policy."""

    at: Micros
    policy: str


def select_findings(database: Database, wanted: FindingFilter, *, limit: int | None = None) -> Iterator[Finding]:
    """Newest first."""
    condition, parameters = wanted.to_sql()
    sql = f"SELECT {SELECT_FINDING} FROM current_findings WHERE {condition} ORDER BY time DESC, conversation, id"
    return map(decode_finding, database.rows(sql if limit is None else f"{sql} LIMIT {limit:d}", parameters))


def count_findings(database: Database, wanted: FindingFilter) -> Tally:
    """For any number of conversations."""
    names, tally = sorted(set(wanted.conversations)), Tally()
    step = _NAME_CHARS_PER_QUERY // max([16, *map(len, names)])
    for start in range(0, len(names) or 1, step):
        totals, parameters = totals_of(database, replace(wanted, conversations=names[start : start + step]))
        sql = f"SELECT verdict, `check`, reason, sum(findings) FROM {totals} GROUP BY ALL"
        for verdict, check, reason, count in database.rows(sql, parameters):
            tally[verdict, check, reason] += count
    return tally


def when_judged(database: Database, finding: Finding) -> Judged | None:
    """None if it has been withdrawn since it was read."""
    condition, parameters = FindingFilter(conversations=[finding.conversation], id_prefix=finding.id).to_sql()
    sql = f"SELECT toUnixTimestamp64Micro(judged_at), policy FROM current_findings WHERE {condition}"
    return next(iter([Judged(*row) for row in database.rows(sql, parameters)]), None)


def policy_of(database: Database, conversation: str) -> Policy:
    """That under which it is judged."""
    sql = """SELECT settings FROM policies
        WHERE id IN (SELECT policy FROM stored_conversations FINAL WHERE conversation = %(conversation)s)"""
    return next(
        iter([Policy.from_json(text) for (text,) in database.rows(sql, {"conversation": conversation})]), Policy()
    )


def has_conversation(database: Database, conversation: str) -> bool:
    sql = "SELECT 1 FROM current_events WHERE conversation = %(conversation)s LIMIT 1"
    return bool(list(database.rows(sql, {"conversation": conversation})))


def select_records(database: Database, conversation: str, names: Collection[str] | None = None) -> Iterator[Record]:
    """A conversation's originals, read again, in no order. `names` keeps those with one of these ids or digests."""
    condition = "conversation = %(conversation)s"
    if names is not None:
        condition += " AND (id IN %(names)s OR lower(hex(digest)) IN %(names)s)"
    parameters = {"conversation": conversation, "names": list(names or ())}
    return map(StoredOriginal.record, select_originals(database, condition, parameters))
