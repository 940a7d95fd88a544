"""The filters that people give: one table for the commands' flags, the API's parameters and the pages' addresses."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from toolwitness.events.times import HOUR, SECOND, Micros, to_micros
from toolwitness.events.values import excerpt
from toolwitness.findings.catalogue import CHECKS
from toolwitness.findings.finding import VERDICTS
from toolwitness.findings.review import OUTCOMES
from toolwitness.readers.validation import as_time
from toolwitness.store.reads.findings import REVIEW_STATES, FindingFilter

NONE = "(none)"  # stands for an absent name, since an empty value in an address means any
PERIODS: dict[str, tuple[str, Micros | None]] = {
    "1h": ("Last hour", HOUR),
    "24h": ("Last 24 hours", 24 * HOUR),
    "7d": ("Last 7 days", 7 * 24 * HOUR),
    "30d": ("Last 30 days", 30 * 24 * HOUR),
    "all": ("All time", None),
}
CLOCK_SKEW = 60 * SECOND  # a period ends this long after now, since an agent's clock may be a little ahead

_UNITS = {"s": SECOND, "m": 60 * SECOND, "h": HOUR, "d": 24 * HOUR, "w": 7 * 24 * HOUR}
_AGE = re.compile(rf"([0-9]{{1,9}}) *([{''.join(_UNITS)}])")


class FilterError(ValueError):
    """A filter's value cannot be read."""

    def __init__(self, name: str, why: str) -> None:
        super().__init__(f"{name}: {why}")
        self.name, self.why = name, why


def read_moment(text: str, now: Micros, *, ahead: bool = False) -> Micros:
    """A time, a date or an age, which with `ahead` counts forward. Raises ValueError."""
    if age := _AGE.fullmatch(text.strip().lower()):
        return max(now + (1 if ahead else -1) * int(age[1]) * _UNITS[age[2]], 0)
    try:
        return max(to_micros(as_time(text.strip())), 0)
    except ValueError as error:
        raise ValueError(f"{error}. An age such as 30m, 2h or 7d is read too.") from None


def _exact(text: str, now: Micros) -> list[str]:
    return [text]


def _name(text: str, now: Micros) -> list[str]:
    return ["" if text == NONE else text]


def _verdicts(text: str, now: Micros) -> Sequence[str]:
    return VERDICTS if text == "any" else [text]


def _reviews(text: str, now: Micros) -> Sequence[str]:
    return {"any": REVIEW_STATES, "reviewed": OUTCOMES}.get(text, [text])


def _label(text: str, now: Micros) -> list[tuple[str, str]]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise ValueError(f"{excerpt(text, 40)!r} is not NAME=VALUE.")
    if name in ("release", "environment", "user"):  # a finding has these apart from its labels, so none would match
        raise ValueError(f"{name} is a filter of its own.")
    return [(name, "" if value == NONE else value)]


def _problem(text: str, now: Micros) -> list[str]:
    if not re.fullmatch("[0-9a-f]{4,16}", name := text.strip().lower()):
        raise ValueError(f"{excerpt(text, 40)!r} is not a problem's id, or the first four or more characters of one.")
    return [name]


def _span(text: str, now: Micros) -> tuple[Micros, Micros]:
    start, slash, end = text.partition("/")
    if not slash:
        raise ValueError(f"{excerpt(text, 40)!r} is not FROM/TO.")
    return read_moment(start, now), read_moment(end, now)


def _muted(text: str, now: Micros) -> bool | None:
    return None if text == "any" else text == "yes"


def _period(text: str, now: Micros) -> Micros | None:
    length = PERIODS[text][1]
    return length and now - length


class Filter(NamedTuple):
    name: str
    field: str  # of FindingFilter
    metavar: str | None  # None for a switch
    help: str
    read: Callable[[str, Micros], Any] = _name
    choices: Sequence[str] = ()
    repeats: bool = True  # then `read` gives a list
    alias: str | None = None


_REVIEW_CHOICES = ("unreviewed", "reviewed", *OUTCOMES, "any")
_CALL_OUTCOMES = ("ok", "error", "unknown")
_TIME = "a time, a date (UTC), or an age such as 30m, 2h or 7d"

FILTERS = {
    each.name: each
    for each in (
        Filter("verdict", "verdicts", "VERDICT", "Only this verdict", _verdicts, (*VERDICTS, "any")),
        Filter("check", "checks", "NAME", "Only this check", choices=tuple(CHECKS)),
        Filter("reason", "reasons", "NAME", "Only this reason, such as missing_result"),
        Filter("problem", "problems", "ID", "Only this problem", _problem),
        Filter("agent", "agents", "NAME", "Only this agent"),
        Filter("tool", "tools", "NAME", "Only this tool"),
        Filter("conversation", "conversations", "NAME", "Only this conversation", _exact),
        Filter("release", "releases", "NAME", "Only this release"),
        Filter("environment", "environments", "NAME", "Only this environment"),
        Filter("user", "users", "ID", "Only this user"),
        Filter("label", "labels", "NAME=VALUE", "Only with this label. Every name must match", _label),
        Filter("review", "reviews", "STATE", "Only this state of review", _reviews, _REVIEW_CHOICES),
        Filter("muted", "muted", "STATE", "Whether its problem is muted", _muted, ("yes", "no", "any"), False),
        Filter("outcome", "outcome", "NAME", "Only calls that ended so", lambda text, _: text, _CALL_OUTCOMES, False),
        Filter("generic", "generic", None, "Only reductions by a generic reducer", lambda *_: True, ("1",), False),
        Filter(
            "stuck", "stuck", None, "Only the block that each conversation is stuck on", lambda *_: True, ("1",), False
        ),
        Filter(
            "alerting", "alerting", None, "Only what alerts count: live, and not muted", lambda *_: True, ("1",), False
        ),
        Filter("judged", "judged", "FROM/TO", "Only what got its verdict between two times", _span, repeats=False),
        Filter("period", "since", "NAME", "Only the last", _period, tuple(PERIODS), False),
        # After `period`, so that it wins.
        Filter("since", "since", "TIME", f"At or after {_TIME}", read_moment, repeats=False, alias="from"),
        Filter("until", "until", "TIME", "Before a time, a date or an age", read_moment, repeats=False, alias="to"),
    )
}


def read_filters(given: Mapping[str, Sequence[str]], now: Micros) -> FindingFilter:
    """`given` has the values of any of FILTERS, by name. Raises FilterError."""
    fields: dict[str, Any] = {}
    for name, each in FILTERS.items():
        for text in given.get(name, ()):
            if each.choices and text not in each.choices:
                raise FilterError(name, f"it takes only {', '.join(each.choices)}, not {excerpt(text, 40)!r}.")
            try:
                value = each.read(text, now)
            except ValueError as error:
                raise FilterError(name, str(error)) from None
            fields[each.field] = (*fields.get(each.field, ()), *value) if each.repeats else value
    if fields.get("since") and not given.get("since"):  # a period, which leaves out what is dated in the future
        fields.setdefault("until", now + CLOCK_SKEW)
    return FindingFilter(**fields)
