"""The filters that select a page's findings. They are kept in the URL, so that any view can be linked to."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any, Self
from urllib.parse import urlencode

from aiohttp import web

from toolwitness.events.times import Micros
from toolwitness.services.findings import without_muted
from toolwitness.store.reads.filters import FILTERS, FilterError, FindingFilter, read_filters
from toolwitness.web.refusals import Refusal

_UNSET = dict.fromkeys(FILTERS, "") | {"verdict": "blocked", "review": "unreviewed", "period": "all", "label": ()}


class Selection:
    """The text of each of FILTERS, as an attribute. With nothing given, it is the backlog of blocks."""

    def __init__(self, **given: Any) -> None:
        self._values = _UNSET | given

    def __getattr__(self, name: str) -> Any:
        if name not in FILTERS:
            raise AttributeError(name)
        return self._values[name]

    def but(self, **changes: Any) -> Self:
        return type(self)(**self._values | changes)

    @classmethod
    def of(cls, query: Mapping[str, str], **defaults: str) -> Self:
        """Refuses a value that cannot be read. Only `label` counts more than once in a query."""
        given: dict[str, Any] = dict(defaults)
        for name, each in FILTERS.items():
            if values := [value for key, value in query.items() if key in (name, each.alias) and value]:
                given[name] = tuple(dict.fromkeys(values)) if name == "label" else values[0]
        selection = cls(**given)
        selection.to_filter(0)
        return selection.but(period="all") if selection.since or selection.until else selection

    def pairs(self, **changes: Any) -> list[tuple[str, Any]]:
        """Return the query's parameters, for a URL or a form's hidden fields. Defaults are left out."""
        values = self._values | changes
        return [
            (name, each)
            for name, value in values.items()
            if value and value != _UNSET.get(name)
            for each in _several(value)
        ]

    def url(self, path: str = "/queue", **changes: Any) -> str:
        """Return a URL with these filters and `changes`. A name that is not a filter is added as a query parameter."""
        query = urlencode(self.pairs(**changes))
        return f"{path}?{query}" if query else path

    @property
    def is_narrowed(self) -> bool:
        return bool(self.pairs(verdict=""))

    @property
    def hides_muted(self) -> bool:
        return not self.muted and self.to_filter(0).muted is False

    def wide(self) -> Self:
        """Return the selection without its agent, tool, check and reason, to count the choices for those filters."""
        return self.but(agent="", tool="", check="", reason="")

    def to_filter(self, now: Micros) -> FindingFilter:
        given = {name: _several(value) for name in FILTERS if (value := getattr(self, name))}
        try:
            wanted = read_filters(given, now)
        except FilterError as error:
            message = f"The filter {error.name} cannot be read: {error.why}"
            raise Refusal(HTTPStatus.BAD_REQUEST, message) from None
        return wanted if self.muted else without_muted(wanted)


def _several(value: Any) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, tuple | list) else (value,)


def problem_selection(request: web.Request) -> Selection:
    """Unlike the queue, a problem counts findings of either verdict, reviewed or not."""
    return Selection.of(request.query, verdict="any", review="any")
