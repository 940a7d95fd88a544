"""Adding reviews, and reading them."""

import getpass
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

import orjson

from toolwitness.events.times import Micros
from toolwitness.findings.finding import Finding
from toolwitness.findings.review import MAX_NOTE_CHARS, MAX_REVIEWER_CHARS, Decision, Review, is_reviewer_name
from toolwitness.store.database import Database, insert_rows


class ReviewError(ValueError):
    """A complete message on why a review cannot be taken."""


def system_user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container may run under a number alone
        return "local"


def add_reviews(
    database: Database, findings: Sequence[Finding], *, reviewer: str, decision: Decision, note: str, now: Micros
) -> list[Review]:
    """One decision on each of the findings, in one durable insert."""
    reviewer, note = reviewer.strip(), note.strip().replace("\r\n", "\n")
    if not is_reviewer_name(reviewer):
        raise ReviewError(f"A reviewer's name must be 1 to {MAX_REVIEWER_CHARS} printable characters.")
    if len(note) > MAX_NOTE_CHARS:
        raise ReviewError(f"The note has {len(note):,} characters, and the limit is {MAX_NOTE_CHARS:,}.")
    note = note.encode(errors="replace").decode()
    reviews = [Review(finding.id, reviewer, now, decision, note, finding.to_json()) for finding in findings]
    decided = {"reviewer": reviewer, "time_us": now, "decision": decision, "note": note}
    rows = [
        decided
        | {name: getattr(finding, name) for name in ("conversation", "check", "verdict", "reason")}
        | {"finding": finding.id, "seen": orjson.dumps(review.seen).decode()}
        for finding, review in zip(findings, reviews, strict=True)
    ]
    insert_rows(database, "stored_reviews", rows)
    return reviews


def reviews_of(database: Database, findings: Collection[Finding]) -> dict[str, list[Review]]:
    """By finding id, oldest first. Staleness is judged against these findings, which spares the view's look-up."""
    standing = {finding.id: (finding.verdict, finding.reason) for finding in findings}
    return _select(database, standing) if standing else {}


def reviews_of_withdrawn(database: Database, finding_id: str) -> list[Review]:
    return _select(database, {finding_id: None}).get(finding_id, [])


def _select(database: Database, standing: Mapping[str, tuple[str, str] | None]) -> dict[str, list[Review]]:
    query = """
        SELECT finding, reviewer, toUnixTimestamp64Micro(time), decision, note, seen, verdict, reason
        FROM stored_reviews FINAL WHERE finding IN %(ids)s ORDER BY time, reviewer"""
    reviews = defaultdict(list)
    for finding, reviewer, time, decision, note, seen, *judgement in database.rows(query, {"ids": list(standing)}):
        stale = standing[finding] != tuple(judgement)
        reviews[finding].append(Review(finding, reviewer, time, decision, note, orjson.loads(seen), stale))
    return dict(reviews)
