"""Adding reviews."""

from collections.abc import Collection, Mapping, Sequence
from hashlib import sha256

import orjson

from toolwitness.errors import UserError
from toolwitness.events.times import Micros
from toolwitness.findings.finding import Finding
from toolwitness.findings.review import MAX_NOTE_CHARS, MAX_REVIEWER_CHARS, Decision, Review, is_reviewer_name
from toolwitness.store.engine.database import Database, insert_rows
from toolwitness.store.reads.reviews import judgements_of, select_reviews


def add_reviews(
    database: Database, findings: Sequence[Finding], *, reviewer: str, decision: Decision, note: str, now: Micros
) -> list[Review]:
    """Record one decision on each of the findings, in one durable insert, and return their reviews.

    It is safe to repeat: a finding on which the reviewer's latest review says the same keeps that, and gets no other.
    """
    reviewer, note = reviewer.strip(), _tidy(note)
    if not is_reviewer_name(reviewer):
        raise UserError(f"A reviewer's name must be 1 to {MAX_REVIEWER_CHARS} printable characters.")
    if len(note) > MAX_NOTE_CHARS:
        raise UserError(f"The note has {len(note):,} characters, and the limit is {MAX_NOTE_CHARS:,}.")
    with database.exclusive():
        latest = _latest_by(reviewer, select_reviews(database, judgements_of(findings)))
        reviews = {name: each for name, each in latest.items() if not each.stale and _says(each, decision, note)}
        if new := [finding for finding in findings if finding.id not in reviews]:
            replaced = {each.id: latest[each.id].time for each in new if each.id in latest}
            content = [reviewer, decision, note, sorted(judgements_of(new).items()), sorted(replaced.items())]
            # A change of mind must come after the review that it replaces, even if another clock dated that one.
            time = agreed_time(database, content, max([now, *(each + 1 for each in replaced.values())]))
            reviews |= {each.id: Review(each.id, reviewer, time, decision, note, each.to_json()) for each in new}
            insert_rows(database, "stored_reviews", [_row(finding, reviews[finding.id]) for finding in new])
    return [reviews[finding.id] for finding in findings]


def repeated_reviews(
    database: Database, ids: Collection[str], reviewer: str, decision: Decision, note: str
) -> dict[str, tuple[str, str]]:
    """Return the findings on which the reviewer's latest review says this, with the verdict and reason that it saw."""
    latest = _latest_by(reviewer, select_reviews(database, dict.fromkeys(ids)))
    return {
        name: (review.seen["verdict"], review.seen["reason"])
        for name, review in latest.items()
        if _says(review, decision, _tidy(note))
    }


def _tidy(note: str) -> str:
    return note.strip().replace("\r\n", "\n").encode(errors="replace").decode()


def _says(review: Review, decision: Decision, note: str) -> bool:
    return (review.decision, review.note) == (decision, note)


def _latest_by(reviewer: str, reviews: Mapping[str, list[Review]]) -> dict[str, Review]:
    return {name: each for name, several in reviews.items() for each in several if each.reviewer == reviewer}


def agreed_time(database: Database, content: object, proposed: Micros) -> Micros:
    """Return the time that was first proposed for this decision, by any process.

    A ClickHouse server has no lock to hold, so two processes can both find a decision new. With the same time they
    write the same rows, which count once.
    """
    values = {"digest": sha256(orjson.dumps(content)).hexdigest(), "time": proposed}
    database.command(
        """INSERT INTO stored_decision_times (decision, time_us)
        SETTINGS insert_deduplicate = 1, insert_deduplication_token = %(digest)s, async_insert = 0
        VALUES (%(digest)s, %(time)s)""",
        values,
    )
    found = database.rows("SELECT time_us FROM stored_decision_times WHERE decision = %(digest)s", values)
    return min((time for (time,) in found), default=proposed)  # the row of an attempt long ago has expired


def _row(finding: Finding, review: Review) -> dict[str, object]:
    return (
        {name: getattr(review, name) for name in ("finding", "reviewer", "decision", "note")}
        | {name: getattr(finding, name) for name in ("conversation", "check", "verdict", "reason")}
        | {"time_us": review.time, "seen": orjson.dumps(review.seen).decode()}
    )
