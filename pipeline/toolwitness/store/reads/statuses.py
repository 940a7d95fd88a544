"""Giving a problem a status, and reading which it has."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

from toolwitness.events.times import LATEST, Micros, to_rfc3339
from toolwitness.findings.review import MAX_NOTE_CHARS, MAX_REVIEWER_CHARS, is_reviewer_name
from toolwitness.store.engine.database import Database, insert_rows
from toolwitness.store.reads.filters import read_moment

GivenStatus: TypeAlias = Literal["open", "acknowledged", "fixed", "muted"]
ProblemStatus: TypeAlias = GivenStatus | Literal["regressed"]

GIVEN_STATUSES: tuple[GivenStatus, ...] = ("open", "acknowledged", "fixed", "muted")
STATUSES: tuple[ProblemStatus, ...] = ("regressed", *GIVEN_STATUSES)


class ProblemStatusError(ValueError):
    """A complete message on why a status cannot be given."""


@dataclass(frozen=True, slots=True)
class StatusChange:
    problem: str
    status: GivenStatus
    changed_by: str
    time: Micros
    note: str = ""
    until: Micros | None = None  # when a mute ends

    def to_json(self) -> dict[str, Any]:
        times = {"time": to_rfc3339(self.time), "until": self.until and to_rfc3339(self.until)}
        return {name: getattr(self, name) for name in self.__slots__} | times


class Regression(NamedTuple):
    """What has happened since a fix that should not have."""

    fixed_at: Micros
    regressed_at: Micros
    findings: int
    releases: list[str]


def read_mute_end(text: str, now: Micros) -> Micros | None:
    """A time, a date or a length from now. Raises ProblemStatusError."""
    try:
        return read_moment(text, now, ahead=True) if text.strip() else None
    except ValueError as error:
        raise ProblemStatusError(f"The end of the mute cannot be read: {error}") from None


def set_status(
    database: Database, problem: str, status: GivenStatus, *, by: str, now: Micros, note: str = "",
    until: Micros | None = None,
) -> StatusChange:  # fmt: skip
    """Append a status, durably. Raises ProblemStatusError."""
    by, note = by.strip(), note.strip().replace("\r\n", "\n").encode(errors="replace").decode()
    if not is_reviewer_name(by):
        raise ProblemStatusError(f"A name must be 1 to {MAX_REVIEWER_CHARS} printable characters.")
    if len(note) > MAX_NOTE_CHARS:
        raise ProblemStatusError(f"The note has {len(note):,} characters, and the limit is {MAX_NOTE_CHARS:,}.")
    if until is not None and status != "muted":
        raise ProblemStatusError(f"Only a mute can have an end. Leave the date out to mark the problem {status}.")
    if until is not None and not now < until < LATEST:
        raise ProblemStatusError("A mute must end in the future, and before 2100. Leave the date out to mute for good.")
    seen_in = []
    if status == "fixed":
        query = """SELECT DISTINCT sipHash64(release) FROM findings
            WHERE problem = %(problem)s AND release != ''
                AND toUnixTimestamp64Micro(least(time, judged_at)) <= %(now)s"""
        seen_in = [release for (release,) in database.rows(query, {"problem": problem, "now": now})]
    row = {"problem": problem, "time_us": now, "changed_by": by, "status": status, "note": note, "until_us": until}
    insert_rows(database, "stored_problem_statuses", [row | {"release_hashes": seen_in}])
    return StatusChange(problem, status, by, now, note, until)


def status_changes(database: Database, problem: str) -> list[StatusChange]:
    """Oldest first."""
    query = """
        SELECT problem, status, changed_by, toUnixTimestamp64Micro(time), note, toUnixTimestamp64Micro(until)
        FROM problem_statuses WHERE problem = %(problem)s ORDER BY time, changed_by, status"""
    return [StatusChange(*row) for row in database.rows(query, {"problem": problem})]


def regression_of(database: Database, problem: str) -> Regression | None:
    query = """
        SELECT toUnixTimestamp64Micro(fixed_at), toUnixTimestamp64Micro(regressed_at), findings, releases
        FROM regressions WHERE problem = %(problem)s"""
    return next(iter([Regression(*row) for row in database.rows(query, {"problem": problem})]), None)


def given_statuses(database: Database) -> dict[str, ProblemStatus]:
    """By problem id, the last that a person gave, unless it is a mute that has ended. No findings are read."""
    query = """
        SELECT problem, status FROM problem_statuses
        WHERE latest AND (status != 'muted' OR problem IN (SELECT problem FROM muted_problems))"""
    return dict(list(database.rows(query)))


def current_statuses(database: Database, among: Collection[str]) -> dict[str, ProblemStatus]:
    """By problem id, as in the `problems` view, for those `among`. A problem that is left out is open."""
    statuses = {name: status for name, status in given_statuses(database).items() if name in among}
    if "fixed" in statuses.values():
        statuses |= {name: "regressed" for (name,) in database.rows("SELECT problem FROM regressions") if name in among}
    return statuses
