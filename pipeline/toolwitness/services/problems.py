"""Listing problems, and giving one a status."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from toolwitness.errors import NotFound, UserError
from toolwitness.services.caller import Caller
from toolwitness.store.reads.filters import FindingFilter, read_moment
from toolwitness.store.reads.problems import ProblemSummary, problem_named, select_problems, with_costs
from toolwitness.store.reads.statuses import GIVEN_STATUSES, STATUSES, StatusChange, status_changes
from toolwitness.store.writes.statuses import set_status

ORDERS: dict[str, Callable[[ProblemSummary], Any]] = {
    "harm": lambda problem: 0,  # as they come
    "conversations": lambda problem: -problem.conversations,
    "findings": lambda problem: -problem.findings,
    "cost": lambda problem: (problem.cost is None, -(problem.cost or 0), -(problem.tokens or 0)),
    "recency": lambda problem: -problem.last_seen,
}


def list_problems(
    caller: Caller, wanted: FindingFilter, statuses: tuple[str, ...] = (), order: str = "harm"
) -> list[ProblemSummary]:
    if not set(statuses) <= set(STATUSES):
        raise UserError(f"The status must be one of {', '.join(STATUSES)}.")
    if order not in ORDERS:
        raise UserError(f"Problems can be sorted by {', '.join(ORDERS)}.")
    found = [each for each in select_problems(caller.database, wanted) if each.status in (statuses or STATUSES)]
    return sorted(with_costs(caller.database, found), key=ORDERS[order])


def describe_problem(
    caller: Caller, name: str, wanted: FindingFilter
) -> tuple[ProblemSummary, list[StatusChange], dict[str, Any]]:
    """With its statuses; and all that as JSON."""
    database = caller.database
    name = problem_named(database, name)
    problems, changes = select_problems(database, replace(wanted, problems=[name])), status_changes(database, name)
    if not problems:
        last = f" It was last marked {changes[-1].status}, by {changes[-1].changed_by}." if changes else ""
        raise NotFound(f"No stored finding of the problem {name} matches.{last}")
    [problem] = with_costs(database, problems)
    return problem, changes, problem.to_json() | {"statuses": [change.to_json() for change in changes]}


def give_status(caller: Caller, name: str, status: str, note: str = "", until: str = "") -> StatusChange:
    """`until` is when a mute ends: a time, a date or a length from now."""
    if (given := next((each for each in GIVEN_STATUSES if each == status), None)) is None:
        raise UserError(f"The status must be one of {', '.join(GIVEN_STATUSES)}.")
    try:
        end = read_moment(until, caller.now, ahead=True) if until.strip() else None
    except ValueError as error:
        raise UserError(f"The end of the mute cannot be read: {error}") from None
    problem = problem_named(caller.database, name)
    return set_status(caller.database, problem, given, by=caller.name, now=caller.now, note=note, until=end)
