"""Findings with their reviews, for other programs: whole, or a page at a time."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import orjson

from toolwitness.events.times import Micros
from toolwitness.findings.finding import FINDING_FIELDS, Finding
from toolwitness.findings.review import Review, outcome_of
from toolwitness.store.engine.database import Database
from toolwitness.store.reads.filters import FindingFilter
from toolwitness.store.reads.reviews import reviews_of
from toolwitness.store.schema.rows import SELECT_FINDING, decode_finding

# Programs read CSV and Parquet by position, so the fields that findings gained later go after the reviews' columns.
_FIRST_ADDED = FINDING_FIELDS.index("release")
FIRST_COLUMNS, LAST_COLUMNS = FINDING_FIELDS[:_FIRST_ADDED], FINDING_FIELDS[_FIRST_ADDED:]

_TYPES = dict.fromkeys(FINDING_FIELDS, "String") | {
    "enforced": "Nullable(Bool)",
    "resolved": "Bool",
    "events": "Array(String)",
    "caused_by": "Nullable(String)",
    "labels": "Map(String, String)",
    "labels_json": "String",
}
_COLUMNS = ", ".join(f"`{name}`" for name in _TYPES)
_OPTIONAL = ("agent", "tool", "provider", "model", "release", "environment", "user", "problem")
_AS_SEEN = {name: f"JSONExtract(last_seen, '{name}', '{type}')" for name, type in _TYPES.items()} | {
    "time": "parseDateTime64BestEffort(JSONExtractString(last_seen, 'time'), 6, 'UTC')",
    "evidence": "JSONExtractRaw(last_seen, 'evidence')",
    "labels_json": "JSONExtractRaw(last_seen, 'labels')",
}
# A withdrawn finding lives on only in its reviews' copies.
_WITHDRAWN = f"""
    SELECT {", ".join(f"{value} AS `{name}`" for name, value in _AS_SEEN.items())}, true AS withdrawn
    FROM (
        SELECT argMax(seen, time) AS last_seen FROM stored_reviews
        WHERE finding NOT IN (SELECT id FROM current_findings WHERE id IN (SELECT finding FROM stored_reviews))
        GROUP BY finding)"""
_REVIEW = "Tuple(reviewer String, time DateTime64(6, 'UTC'), decision String, note String, seen String, stale Bool)"
_HISTORIES = f"""
    SELECT finding AS id, CAST(
        arraySort(each -> (each.2, each.1), groupArray((reviewer, time, decision, note, seen, stale))),
        $$Array({_REVIEW})$$) AS history
    FROM reviews GROUP BY finding"""


class Reviewed(NamedTuple):
    finding: Finding
    reviews: list[Review]  # oldest first
    withdrawn: bool = False

    def to_json(self) -> dict[str, Any]:
        reviews = [review.to_json() for review in self.reviews]
        return self.finding.to_json() | {
            "withdrawn": self.withdrawn,
            "outcome": outcome_of(self.reviews),
            "reviews": reviews,
        }


def page_of(database: Database, wanted: FindingFilter, limit: int, after: tuple[Micros, str] | None) -> list[Reviewed]:
    """Newest first, from beyond a finding's time and id, so that deciding one page shifts none of the next."""
    condition, parameters = wanted.to_sql()
    if after:
        condition += " AND (toUnixTimestamp64Micro(time), id) < (%(after_time)s, %(after_id)s)"
        parameters |= {"after_time": after[0], "after_id": after[1]}
    # The keys are sorted alone, since the other columns are most of a finding's bytes.
    sql = f"SELECT id, conversation FROM current_findings WHERE {condition} ORDER BY time DESC, id DESC LIMIT {limit:d}"
    if not (keys := dict(database.rows(sql, parameters))):
        return []
    condition, parameters = FindingFilter(ids=keys.keys(), conversations=set(keys.values())).to_sql()
    sql = f"SELECT {SELECT_FINDING} FROM current_findings WHERE {condition} ORDER BY time DESC, id DESC"
    findings = [decode_finding(row) for row in database.rows(sql, parameters)]
    reviews = reviews_of(database, findings)
    return [Reviewed(finding, reviews.get(finding.id, [])) for finding in findings]


def select_reviewed(database: Database, wanted: FindingFilter) -> Iterator[Reviewed]:
    history = "arrayMap(each -> (each.1, toUnixTimestamp64Micro(each.2), each.3, each.4, each.5, each.6), history)"
    for *row, withdrawn, rows in database.rows(*_query(f"{SELECT_FINDING}, withdrawn, {history}", wanted)):
        finding = decode_finding(row)
        reviews = [
            Review(finding.id, reviewer, time, decision, note, orjson.loads(seen), stale)
            for reviewer, time, decision, note, seen, stale in rows
        ]
        yield Reviewed(finding, reviews, withdrawn)


def as_parquet(database: Database, wanted: FindingFilter) -> Iterator[bytes]:
    first, last = (
        ", ".join(f"nullIf({name}, '') AS {name}" if name in _OPTIONAL else f"`{name}`" for name in names)
        for names in (FIRST_COLUMNS, LAST_COLUMNS)
    )
    outcome = "if(withdrawn, NULL, nullIf(judgement, '')) AS outcome"
    sql, parameters = _query(f"{first}, withdrawn, {outcome}, history AS reviews, {last}", wanted)
    return database.export(sql, "Parquet", parameters)


def _query(columns: str, wanted: FindingFilter) -> tuple[str, dict[str, Any]]:
    condition, parameters = wanted.to_sql()
    matches = f"SELECT {_COLUMNS}, false AS withdrawn FROM current_findings WHERE {condition}"
    if not wanted.reviews:  # a withdrawn finding has no outcome, and waits for none
        matches += f" UNION ALL SELECT * FROM ({_WITHDRAWN}) WHERE {condition}"
    outcomes = "SELECT finding AS id, verdict, reason, outcome AS judgement FROM review_outcomes"
    joined = f"""
        SELECT * FROM (SELECT * FROM ({matches}) AS matches LEFT JOIN ({_HISTORIES}) AS histories USING (id)) AS told
        LEFT JOIN ({outcomes}) AS outcomes USING (id, verdict, reason)"""
    return f"SELECT {columns} FROM ({joined}) ORDER BY time DESC, conversation, id", parameters
