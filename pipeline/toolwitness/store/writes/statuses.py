"""Giving a problem a status."""

import re
from dataclasses import replace
from datetime import datetime

from toolwitness.errors import UserError
from toolwitness.events.times import LATEST, SECOND, Micros
from toolwitness.findings.review import MAX_NOTE_CHARS, MAX_REVIEWER_CHARS, is_reviewer_name
from toolwitness.store.engine.database import Database, insert_rows
from toolwitness.store.reads.statuses import GivenStatus, StatusChange, regression_of, status_changes
from toolwitness.store.writes.reviews import agreed_time

_REPEAT_WITHIN: Micros = 10 * SECOND
_VERSION = re.compile(r"v?[0-9]{1,9}(\.[0-9]{1,9})+")


def set_status(
    database: Database, problem: str, status: GivenStatus, *, by: str, now: Micros, note: str = "",
    until: Micros | None = None,
) -> StatusChange:  # fmt: skip
    """Append a status, durably. Sending it twice at once adds one. Raises UserError."""
    by, note = by.strip(), note.strip().replace("\r\n", "\n").encode(errors="replace").decode()
    if not is_reviewer_name(by):
        raise UserError(f"A name must be 1 to {MAX_REVIEWER_CHARS} printable characters.")
    if len(note) > MAX_NOTE_CHARS:
        raise UserError(f"The note has {len(note):,} characters, and the limit is {MAX_NOTE_CHARS:,}.")
    if until is not None and status != "muted":
        raise UserError(f"Only a mute can have an end. Leave the date out to mark the problem {status}.")
    if until is not None and not now < until < LATEST:
        raise UserError("A mute must end in the future, and before 2100. Leave the date out to mute for good.")
    with database.exclusive():
        change, earlier = StatusChange(problem, status, by, now, note, until), status_changes(database, problem)
        if earlier and _repeats(database, earlier[-1], change):
            return earlier[-1]
        content = [problem, status, by, note, until, len(earlier)]
        time = agreed_time(database, content, now)
        row = {"problem": problem, "time_us": time, "changed_by": by, "status": status, "note": note, "until_us": until}
        releases = _from_before_the_fix(database, problem, time) if status == "fixed" else []
        insert_rows(database, "stored_problem_statuses", [row | {"release_hashes": releases}])
    return replace(change, time=time)


def _repeats(database: Database, last: StatusChange, change: StatusChange) -> bool:
    """As a double click does."""
    is_alike = replace(change, time=last.time) == last and change.time - last.time < _REPEAT_WITHIN
    return is_alike and not regression_of(database, change.problem)


def _from_before_the_fix(database: Database, problem: str, now: Micros) -> list[int]:
    """The hashes of the releases that had the problem, and of its agents' releases that are older than one of those."""
    query = """
        SELECT toString(release), sipHash64(release), min(time), max(problem = %(problem)s) FROM current_findings
        WHERE release != '' AND toUnixTimestamp64Micro(least(time, judged_at)) <= %(now)s
            AND agent IN (SELECT agent FROM current_findings WHERE problem = %(problem)s)
        GROUP BY release"""
    releases = list(database.rows(query, {"problem": problem, "now": now}))
    faulty = [(name, began) for name, _, began, had_it in releases if had_it]
    return [key for name, key, began, _ in releases if any(_is_no_newer((name, began), each) for each in faulty)]


def _is_no_newer(one: tuple[str, datetime], other: tuple[str, datetime]) -> bool:
    """By their numbers if both are like 1.10.2, and else by when each first ran."""
    if _VERSION.fullmatch(one[0]) and _VERSION.fullmatch(other[0]):
        ours, theirs = ([*map(int, re.findall("[0-9]+", name))] for name, _ in (one, other))
        return ours <= theirs
    return one[1] <= other[1]
