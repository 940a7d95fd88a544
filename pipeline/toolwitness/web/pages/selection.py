"""The filters that select a page's findings. They are kept in the URL, so that any view can be linked to."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from http import HTTPStatus
from typing import Any, Self, cast
from urllib.parse import urlencode

from toolwitness.events.models import Verdict
from toolwitness.events.times import HOUR, Micros, to_micros
from toolwitness.events.values import excerpt
from toolwitness.findings.catalogue import CHECKS
from toolwitness.findings.finding import VERDICTS
from toolwitness.findings.review import OUTCOMES
from toolwitness.readers.validation import as_time
from toolwitness.store.overview import OutcomeFilter
from toolwitness.store.queries import FindingFilter, ReviewState
from toolwitness.web.refusals import Refusal

PERIODS: dict[str, tuple[str, Micros | None]] = {
    "1h": ("Last hour", HOUR),
    "24h": ("Last 24 hours", 24 * HOUR),
    "7d": ("Last 7 days", 7 * 24 * HOUR),
    "30d": ("Last 30 days", 30 * 24 * HOUR),
    "all": ("All time", None),
}
REVIEW_STATES = ("unreviewed", "reviewed", *OUTCOMES, "any")
NONE = "(none)"  # stands for an absent agent or tool, since an empty value means any

_CHOICES = {
    "verdict": (*VERDICTS, "any"),
    "check": tuple(CHECKS),
    "period": tuple(PERIODS),
    "review": REVIEW_STATES,
    "generic": ("1",),
    "outcome": ("ok", "error", "unknown"),
}


@dataclass(frozen=True)
class Selection:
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

    @classmethod
    def of(cls, query: Mapping[str, str]) -> Self:
        given = {field.name: query[field.name] for field in fields(cls) if query.get(field.name)}
        for name, choices in _CHOICES.items():
            if name in given and given[name] not in choices:
                wrong = f"{name}={excerpt(given[name], 40)}"
                raise Refusal(HTTPStatus.BAD_REQUEST, f"The address has {wrong}, but takes only {', '.join(choices)}.")
        return cls(**given)

    def url(self, path: str = "/queue", **changes: Any) -> str:
        """Return a URL with these filters and `changes`. A name that is not a filter is added as a query parameter."""
        own = {field.name: field.default for field in fields(self)}
        values = {name: getattr(self, name) for name in own} | changes
        query = urlencode({name: value for name, value in values.items() if value and value != own.get(name)})
        return f"{path}?{query}" if query else path

    @property
    def is_narrowed(self) -> bool:
        return replace(self, verdict=Selection.verdict) != Selection()

    def wide(self) -> Self:
        """Return the selection without its agent, tool, check and reason, to count the choices for those filters."""
        return replace(self, agent="", tool="", check="", reason="")

    def to_filter(self, now: Micros) -> FindingFilter:
        length = PERIODS[self.period][1]
        outcomes = {"any": (), "reviewed": OUTCOMES}.get(self.review, (self.review,))
        return OutcomeFilter(
            verdicts=() if self.verdict == "any" else (cast(Verdict, self.verdict),),
            checks=_one(self.check),
            reasons=_one(self.reason),
            agents=_one(self.agent),
            tools=_one(self.tool),
            since=_moment(self.since) if self.since else length and now - length,
            until=_moment(self.until) if self.until else None,
            generic=bool(self.generic),
            outcome=self.outcome,
            reviews=cast(tuple[ReviewState, ...], outcomes),
        )


def _one(value: str) -> tuple[str, ...]:
    return ("" if value == NONE else value,) if value else ()


def _moment(text: str) -> Micros:
    try:
        return to_micros(as_time(text))
    except ValueError as error:
        raise Refusal(HTTPStatus.BAD_REQUEST, f"The address has a time that cannot be read: {error}.") from None
