"""The filters that select a page's findings. They are kept in the URL, so that any view can be linked to."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from http import HTTPStatus
from typing import Any, Self
from urllib.parse import urlencode

from toolwitness.events.times import Micros
from toolwitness.store.reads.filters import FILTERS, NONE, PERIODS, FilterError, read_filters
from toolwitness.store.reads.findings import FindingFilter
from toolwitness.web.refusals import Refusal

__all__ = ["NONE", "PERIODS", "Selection"]


@dataclass(frozen=True)
class Selection:
    """The text of each of FILTERS, which says what it means."""

    verdict: str = "blocked"
    review: str = "unreviewed"
    period: str = "all"
    since: str = ""
    until: str = ""
    agent: str = ""
    tool: str = ""
    check: str = ""
    reason: str = ""
    generic: str = ""
    outcome: str = ""  # of a tool call
    stuck: str = ""
    alerting: str = ""
    judged: str = ""
    problem: str = ""
    muted: str = ""
    conversation: str = ""
    release: str = ""
    environment: str = ""
    user: str = ""
    label: tuple[str, ...] = ()

    @classmethod
    def of(cls, query: Mapping[str, str], **defaults: str) -> Self:
        """Refuses a value that cannot be read. Only `label` counts more than once in a query."""
        given: dict[str, Any] = dict(defaults)
        for name, each in FILTERS.items():
            if values := [value for key, value in query.items() if key in (name, each.alias) and value]:
                given[name] = tuple(dict.fromkeys(values)) if name == "label" else values[0]
        selection = cls(**given)
        selection.to_filter(0)
        return selection

    def pairs(self, **changes: Any) -> list[tuple[str, Any]]:
        """Return the query's parameters, for a URL or a form's hidden fields. Defaults are left out."""
        own = {field.name: field.default for field in fields(self)}
        values = {name: getattr(self, name) for name in own} | changes
        return [
            (name, each)
            for name, value in values.items()
            if value and value != own.get(name)
            for each in _several(value)
        ]

    def url(self, path: str = "/queue", **changes: Any) -> str:
        """Return a URL with these filters and `changes`. A name that is not a filter is added as a query parameter."""
        query = urlencode(self.pairs(**changes))
        return f"{path}?{query}" if query else path

    @property
    def is_narrowed(self) -> bool:
        return replace(self, verdict=Selection.verdict) != Selection()

    @property
    def hides_muted(self) -> bool:
        """Muted problems are no part of a backlog, unless they are asked for."""
        return self.review == "unreviewed" and self.verdict != "passed" and not (self.muted or self.problem)

    def wide(self) -> Self:
        """Return the selection without its agent, tool, check and reason, to count the choices for those filters."""
        return replace(self, agent="", tool="", check="", reason="")

    def to_filter(self, now: Micros) -> FindingFilter:
        given = {name: _several(value) for name in FILTERS if (value := getattr(self, name))}
        if self.hides_muted:
            given["muted"] = ("no",)
        try:
            return read_filters(given, now)
        except FilterError as error:
            message = f"The address has a filter that cannot be read. {error}"
            raise Refusal(HTTPStatus.BAD_REQUEST, message) from None


def _several(value: Any) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, tuple | list) else (value,)
