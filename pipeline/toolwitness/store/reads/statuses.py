"""Which status a problem has, and has had."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

from toolwitness.events.times import Micros, to_rfc3339
from toolwitness.store.engine.database import Database
from toolwitness.store.reads.totals import over_totals

GivenStatus: TypeAlias = Literal["open", "acknowledged", "fixed", "muted"]
ProblemStatus: TypeAlias = GivenStatus | Literal["regressed"]

GIVEN_STATUSES: tuple[GivenStatus, ...] = ("open", "acknowledged", "fixed", "muted")
STATUSES: tuple[ProblemStatus, ...] = ("regressed", *GIVEN_STATUSES)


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


def status_changes(database: Database, problem: str) -> list[StatusChange]:
    """Oldest first."""
    query = """
        SELECT problem, status, changed_by, toUnixTimestamp64Micro(time), note, toUnixTimestamp64Micro(until)
        FROM problem_statuses WHERE problem = %(problem)s ORDER BY time, changed_by, status"""
    return [StatusChange(*row) for row in database.rows(query, {"problem": problem})]


def regression_of(database: Database, problem: str) -> Regression | None:
    query = f"""
        SELECT toUnixTimestamp64Micro(fixed_at), toUnixTimestamp64Micro(regressed_at), findings, releases
        FROM {over_totals(database, "regressions")} WHERE problem = %(problem)s"""
    return next(iter([Regression(*row) for row in database.rows(query, {"problem": problem})]), None)


def given_statuses(database: Database) -> dict[str, ProblemStatus]:
    """By problem id, the last that a person gave, unless it is a mute that has ended. No findings are read."""
    query = """
        SELECT problem, status FROM problem_statuses
        WHERE latest AND (status != 'muted' OR problem IN (SELECT problem FROM muted_problems))"""
    return dict(list(database.rows(query)))


def current_statuses(database: Database, prefixes: Collection[str] = ()) -> dict[str, ProblemStatus]:
    """By problem id, as in the `problems` view: of all, or of those that begin so. One that is left out is open."""
    chosen = tuple(prefixes) or ""
    statuses = {name: status for name, status in given_statuses(database).items() if name.startswith(chosen)}
    if "fixed" in statuses.values():
        regressed = database.rows(f"SELECT problem FROM {over_totals(database, 'regressions')}")
        statuses |= {name: "regressed" for (name,) in regressed}
    return statuses
