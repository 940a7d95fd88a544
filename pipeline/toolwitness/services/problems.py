"""Listing problems, and giving one a status."""

from dataclasses import replace
from typing import Any

from toolwitness.errors import NotFound, UserError
from toolwitness.services.caller import Caller
from toolwitness.store.reads.filters import FindingFilter, read_moment
from toolwitness.store.reads.problems import ORDERS, Census, ProblemList, ProblemSummary, problem_named
from toolwitness.store.reads.statuses import GIVEN_STATUSES, STATUSES, StatusChange, status_changes
from toolwitness.store.writes.statuses import set_status


def list_problems(
    caller: Caller, wanted: FindingFilter, statuses: tuple[str, ...] = (), order: str = "harm"
) -> list[ProblemSummary]:
    _check(statuses, order)
    return ProblemList(caller.database, wanted).select(statuses, order, costs=True)


def page_problems(
    caller: Caller, wanted: FindingFilter, statuses: tuple[str, ...], order: str, page: int, rows: int
) -> tuple[Census, int, int, list[ProblemSummary]]:
    """The census of all statuses; the page, which is the last if there are fewer; how many there are; its problems."""
    _check(statuses, order)
    census = (problems := ProblemList(caller.database, wanted)).census()
    pages = max(1, -(-sum(census.problems[status] for status in statuses or STATUSES) // rows))
    page = min(max(page, 1), pages)
    return census, page, pages, problems.select(statuses, order, limit=rows, offset=(page - 1) * rows, costs=True)


def _check(statuses: tuple[str, ...], order: str) -> None:
    if not set(statuses) <= set(STATUSES):
        raise UserError(f"The status must be one of {', '.join(STATUSES)}.")
    if order not in ORDERS:
        raise UserError(f"Problems can be sorted by {', '.join(ORDERS)}.")


def describe_problem(
    caller: Caller, name: str, wanted: FindingFilter
) -> tuple[ProblemSummary, list[StatusChange], dict[str, Any]]:
    """With its statuses; and all that as JSON."""
    database = caller.database
    name = problem_named(database, name)
    problems, changes = list_problems(caller, replace(wanted, problems=[name])), status_changes(database, name)
    if not problems:
        last = f" It was last marked {changes[-1].status}, by {changes[-1].changed_by}." if changes else ""
        raise NotFound(f"No stored finding of the problem {name} matches.{last}")
    [problem] = problems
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
