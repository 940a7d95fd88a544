"""Adding reviews, and reading them."""

import getpass
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from hashlib import sha256

import orjson

from toolwitness.events.times import Micros
from toolwitness.findings.finding import Finding
from toolwitness.findings.review import MAX_NOTE_CHARS, MAX_REVIEWER_CHARS, Decision, Review, is_reviewer_name
from toolwitness.store.engine.database import Database, insert_rows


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
    """Record one decision on each of the findings, in one durable insert, and return their reviews.

    It is safe to repeat: a finding on which the reviewer's latest review says the same keeps that, and gets no other.
    """
    reviewer, note = reviewer.strip(), _tidy(note)
    if not is_reviewer_name(reviewer):
        raise ReviewError(f"A reviewer's name must be 1 to {MAX_REVIEWER_CHARS} printable characters.")
    if len(note) > MAX_NOTE_CHARS:
        raise ReviewError(f"The note has {len(note):,} characters, and the limit is {MAX_NOTE_CHARS:,}.")
    with database.exclusive():
        latest = _latest_by(reviewer, _select(database, _standing(findings)))
        reviews = {name: each for name, each in latest.items() if not each.stale and _says(each, decision, note)}
        if new := [finding for finding in findings if finding.id not in reviews]:
            replaced = {each.id: latest[each.id].time for each in new if each.id in latest}
            content = [reviewer, decision, note, sorted(_standing(new).items()), sorted(replaced.items())]
            # A change of mind must come after the review that it replaces, even if another clock dated that one.
            time = _agreed_time(database, content, max([now, *(each + 1 for each in replaced.values())]))
            reviews |= {each.id: Review(each.id, reviewer, time, decision, note, each.to_json()) for each in new}
            insert_rows(database, "stored_reviews", [_row(finding, reviews[finding.id]) for finding in new])
    return [reviews[finding.id] for finding in findings]


def repeated_reviews(
    database: Database, ids: Collection[str], reviewer: str, decision: Decision, note: str
) -> dict[str, tuple[str, str]]:
    """Return the findings on which the reviewer's latest review says this, with the verdict and reason that it saw."""
    latest = _latest_by(reviewer, _select(database, dict.fromkeys(ids)))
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


def _agreed_time(database: Database, content: object, proposed: Micros) -> Micros:
    """Return the time that was first proposed for this decision, by any process.

    A ClickHouse server has no lock to hold, so two processes can both find a decision new. With the same time they
    write the same rows, which count once.
    """
    values = {"digest": sha256(orjson.dumps(content)).hexdigest(), "time": proposed}
    database.command(
        """INSERT INTO stored_decision_times (decision, time_us)
        SETTINGS insert_deduplication_token = %(digest)s, async_insert = 0 VALUES (%(digest)s, %(time)s)""",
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


def _standing(findings: Collection[Finding]) -> dict[str, tuple[str, str]]:
    return {finding.id: (finding.verdict, finding.reason) for finding in findings}


def reviews_of(database: Database, findings: Collection[Finding]) -> dict[str, list[Review]]:
    """By finding id, oldest first. Staleness is judged against these findings, which spares the view's look-up."""
    return _select(database, _standing(findings))


def reviews_of_withdrawn(database: Database, finding_id: str) -> list[Review]:
    return _select(database, {finding_id: None}).get(finding_id, [])


def _select(database: Database, standing: Mapping[str, tuple[str, str] | None]) -> dict[str, list[Review]]:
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
