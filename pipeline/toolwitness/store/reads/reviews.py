"""Reading reviews."""

from collections import defaultdict
from collections.abc import Collection, Mapping

import orjson

from toolwitness.findings.finding import Finding
from toolwitness.findings.review import Review
from toolwitness.store.engine.database import Database


def judgements_of(findings: Collection[Finding]) -> dict[str, tuple[str, str]]:
    return {finding.id: (finding.verdict, finding.reason) for finding in findings}


def reviews_of(database: Database, findings: Collection[Finding]) -> dict[str, list[Review]]:
    """By finding id, oldest first. Staleness is judged against these findings, which spares the view's look-up."""
    return select_reviews(database, judgements_of(findings))


def reviews_of_withdrawn(database: Database, finding_id: str) -> list[Review]:
    return select_reviews(database, {finding_id: None}).get(finding_id, [])


def select_reviews(database: Database, standing: Mapping[str, tuple[str, str] | None]) -> dict[str, list[Review]]:
    if not standing:
        return {}
    query = """
        SELECT finding, reviewer, toUnixTimestamp64Micro(time), decision, note, seen, verdict, reason
        FROM stored_reviews FINAL WHERE finding IN %(ids)s ORDER BY time, reviewer"""
    reviews = defaultdict(list)
    for finding, reviewer, time, decision, note, seen, *judgement in database.rows(query, {"ids": list(standing)}):
        stale = standing[finding] != tuple(judgement)
        reviews[finding].append(Review(finding, reviewer, time, decision, note, orjson.loads(seen), stale))
    return dict(reviews)
