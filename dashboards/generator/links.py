"""Links from a table's row to the review pages."""

from typing import NamedTuple

_PAGES = "${review_url:raw}"


class Link(NamedTuple):
    column: str
    title: str
    url: str


def cell(column: str) -> str:
    return f"${{__data.fields.{column}:percentencode}}"


def to_queue(column: str, **filters: str) -> Link:
    """Within the dashboard's time range, reviewed or not unless `filters` say otherwise."""
    query = {"review": "any", "since": "${__from:date:iso}", "until": "${__to:date:iso}"} | filters
    address = "&".join(f"{name}={value}" for name, value in query.items())
    return Link(column, "Open in the review queue", f"{_PAGES}/queue?{address}")


TO_FINDING = Link("Finding", "Review this finding", f"{_PAGES}/findings/{cell('Finding')}")
TO_PROBLEM = Link("Problem", "Open the problem", f"{_PAGES}/problems/{cell('Problem')}")
TO_CONVERSATION = Link("Conversation", "Open the conversation", f"{_PAGES}/conversation?name={cell('Conversation')}")
