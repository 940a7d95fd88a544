"""Giving a problem a status."""

from toolwitness.errors import UserError
from toolwitness.events.times import LATEST, Micros
from toolwitness.findings.review import MAX_NOTE_CHARS, MAX_REVIEWER_CHARS, is_reviewer_name
from toolwitness.store.engine.database import Database, insert_rows
from toolwitness.store.reads.statuses import GivenStatus, StatusChange


def set_status(
    database: Database, problem: str, status: GivenStatus, *, by: str, now: Micros, note: str = "",
    until: Micros | None = None,
) -> StatusChange:  # fmt: skip
    """Append a status, durably. Raises UserError."""
    by, note = by.strip(), note.strip().replace("\r\n", "\n").encode(errors="replace").decode()
    if not is_reviewer_name(by):
        raise UserError(f"A name must be 1 to {MAX_REVIEWER_CHARS} printable characters.")
    if len(note) > MAX_NOTE_CHARS:
        raise UserError(f"The note has {len(note):,} characters, and the limit is {MAX_NOTE_CHARS:,}.")
    if until is not None and status != "muted":
        raise UserError(f"Only a mute can have an end. Leave the date out to mark the problem {status}.")
    if until is not None and not now < until < LATEST:
        raise UserError("A mute must end in the future, and before 2100. Leave the date out to mute for good.")
    seen_in = []
    if status == "fixed":
        query = """SELECT DISTINCT sipHash64(release) FROM current_findings
            WHERE problem = %(problem)s AND release != ''
                AND toUnixTimestamp64Micro(least(time, judged_at)) <= %(now)s"""
        seen_in = [release for (release,) in database.rows(query, {"problem": problem, "now": now})]
    row = {"problem": problem, "time_us": now, "changed_by": by, "status": status, "note": note, "until_us": until}
    insert_rows(database, "stored_problem_statuses", [row | {"release_hashes": seen_in}])
    return StatusChange(problem, status, by, now, note, until)
