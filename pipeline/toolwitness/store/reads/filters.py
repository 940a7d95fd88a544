"""Each filter, declared once: its field, its SQL, and how the commands' flags and the addresses spell it."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal, NamedTuple, TypeAlias, get_type_hints

from toolwitness.errors import UserError
from toolwitness.events.models import Verdict
from toolwitness.events.times import HOUR, SECOND, Micros, to_micros
from toolwitness.events.values import excerpt
from toolwitness.findings.catalogue import CHECKS
from toolwitness.findings.finding import VERDICTS
from toolwitness.findings.review import OUTCOMES, ReviewOutcome
from toolwitness.readers.validation import as_time

ReviewState: TypeAlias = ReviewOutcome | Literal["unreviewed"]  # stale reviews do not count
REVIEW_STATES: tuple[ReviewState, ...] = ("unreviewed", *OUTCOMES)

NOT_MUTED = "problem NOT IN (SELECT problem FROM muted_problems)"
IS_STUCK_ON = "id IN (SELECT finding FROM stuck_conversations)"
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


class FilterError(UserError):
    """A filter's value cannot be read."""

    def __init__(self, name: str, why: str) -> None:
        super().__init__(f"{name}: {why}")
        self.name, self.why = name, why


def rarely(condition: str) -> str:
    """The same condition, for when few findings meet it: their keys spare a FINAL over all the others."""
    key = "toStartOfHour(time), conversation, id"
    return f"{condition} AND ({key}) IN (SELECT {key} FROM stored_findings WHERE {condition})"


def read_moment(text: str, now: Micros, *, ahead: bool = False) -> Micros:
    """A time, a date or an age, which with `ahead` counts forward. Raises ValueError."""
    if age := _AGE.fullmatch(text.strip().lower()):
        return max(now + (1 if ahead else -1) * int(age[1]) * _UNITS[age[2]], 0)
    if re.fullmatch("[1-9][0-9]{0,6}", text.strip()):  # as Unix seconds, it would be in 1970
        raise ValueError(f"{text.strip()} is not a whole date or an age. Give one like 2026-03-01, 12h or 7d.")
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
    return {"any": REVIEW_STATES, "reviewed": OUTCOMES, "judged": ("correct", "incorrect")}.get(text, [text])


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
    """How people give a field of FindingFilter."""

    name: str
    metavar: str | None  # None for a switch
    help: str
    read: Callable[[str, Micros], Any] = _name
    choices: Sequence[str] = ()
    repeats: bool = True  # then `read` gives a list
    alias: str | None = None
    field: str = ""


def _switch(name: str, help: str) -> Filter:
    return Filter(name, None, help, lambda *_: True, ("1",), repeats=False)


# Each of these gives the SQL for a field's value. `bind` turns a value into a parameter.
_Bind: TypeAlias = Callable[[object], str]
_Sql: TypeAlias = Callable[[Any, _Bind], str]


def _one_of(column: str) -> _Sql:
    return lambda values, bind: f"`{column}` IN {bind(list(values))}"


def _when(comparison: str) -> _Sql:
    return lambda time, bind: f"{comparison} fromUnixTimestamp64Micro(toInt64({bind(time)}), 'UTC')"


def _always(condition: str) -> _Sql:
    return lambda *_: condition


def _has_verdict(verdicts: Collection[str], bind: _Bind) -> str:
    return "1" if set(verdicts) == set(VERDICTS) else _one_of("verdict")(verdicts, bind)


def _has_prefix(prefix: str, bind: _Bind) -> str:
    return f"id = {bind(prefix)}" if len(prefix) == 32 else f"startsWith(id, {bind(prefix)})"  # only = uses the index


def _has_problem(prefixes: Collection[str], bind: _Bind) -> str:
    if all(len(each) == 16 for each in prefixes):
        return _one_of("problem")(prefixes, bind)
    return f"arrayExists(prefix -> startsWith(problem, prefix), {bind(list(prefixes))})"


def _has_labels(labels: Collection[tuple[str, str]], bind: _Bind) -> str:
    wanted = {name: [value for each, value in labels if each == name] for name, _ in labels}
    return " AND ".join(f"labels[{bind(name)}] IN {bind(values)}" for name, values in wanted.items())


def _has_review(states: Collection[str], bind: _Bind) -> str:
    if set(states) == set(REVIEW_STATES):
        return "1"
    if set(states) == {"unreviewed"}:
        return "concat(id, verdict, reason) NOT IN (SELECT concat(finding, verdict, reason) FROM stored_reviews)"
    # With `unreviewed` among them, it is simpler to say which outcomes are left out.
    operator = "NOT IN" if "unreviewed" in states else "IN"
    # One string is looked up faster than a tuple, and is as exact: all ids have one length.
    return f"""concat(id, verdict, reason) {operator} (
        SELECT concat(finding, verdict, reason) FROM review_outcomes WHERE outcome {operator} {bind(list(states))})"""


def _was_judged(times: tuple[Micros, Micros], bind: _Bind) -> str:
    return f"{_when('judged_at >=')(times[0], bind)} AND {_when('judged_at <')(times[1], bind)}"


_Names: TypeAlias = Collection[str]
_REVIEW_CHOICES = ("unreviewed", "reviewed", "judged", *OUTCOMES, "any")
_TIME = "a time, a date (UTC), or an age such as 30m, 2h or 7d"


@dataclass(frozen=True, kw_only=True)
class FindingFilter:
    """A finding matches if it has one of the values of each field that has any."""

    verdicts: Annotated[
        Collection[Verdict],
        _has_verdict,
        Filter("verdict", "VERDICT", "Only this verdict", _verdicts, (*VERDICTS, "any")),
    ] = ()
    checks: Annotated[_Names, _one_of("check"), Filter("check", "NAME", "Only this check", choices=tuple(CHECKS))] = ()
    reasons: Annotated[
        _Names, _one_of("reason"), Filter("reason", "NAME", "Only this reason, such as missing_result")
    ] = ()
    problems: Annotated[_Names, _has_problem, Filter("problem", "ID", "Only this problem", _problem)] = ()
    agents: Annotated[_Names, _one_of("agent"), Filter("agent", "NAME", "Only this agent")] = ()
    tools: Annotated[_Names, _one_of("tool"), Filter("tool", "NAME", "Only this tool")] = ()
    conversations: Annotated[
        _Names, _one_of("conversation"), Filter("conversation", "NAME", "Only this conversation", _exact)
    ] = ()
    releases: Annotated[_Names, _one_of("release"), Filter("release", "NAME", "Only this release")] = ()
    environments: Annotated[_Names, _one_of("environment"), Filter("environment", "NAME", "Only this environment")] = ()
    users: Annotated[_Names, _one_of("user"), Filter("user", "ID", "Only this user")] = ()
    labels: Annotated[
        Collection[tuple[str, str]],
        _has_labels,
        Filter("label", "NAME=VALUE", "Only with this label. Every name must match", _label),
    ] = ()
    reviews: Annotated[
        Collection[ReviewState],
        _has_review,
        Filter("review", "STATE", "Only this state of review", _reviews, _REVIEW_CHOICES),
    ] = ()
    muted: Annotated[
        bool | None,
        lambda muted, _: f"NOT ({NOT_MUTED})" if muted else NOT_MUTED,
        Filter("muted", "STATE", "Whether its problem is muted", _muted, ("yes", "no", "any"), repeats=False),
    ] = None
    outcome: Annotated[
        str,
        lambda outcome, bind: f"call_outcome = {bind(outcome)}",
        Filter("outcome", "NAME", "Only calls that ended so", lambda text, _: text, ("ok", "error", "unknown"), False),
    ] = ""
    generic: Annotated[bool, _always("is_generic"), _switch("generic", "Only reductions by a generic reducer")] = False
    stuck: Annotated[
        bool, _always(IS_STUCK_ON), _switch("stuck", "Only the block that each conversation is stuck on")
    ] = False
    alerting: Annotated[
        bool, _always(f"live AND {NOT_MUTED}"), _switch("alerting", "Only what alerts count: live, and not muted")
    ] = False
    judged: Annotated[
        tuple[Micros, Micros] | None,
        _was_judged,
        Filter("judged", "FROM/TO", "Only what got its verdict between two times", _span, repeats=False),
    ] = None
    since: Annotated[
        Micros | None,
        _when("time >="),
        Filter("period", "NAME", "Only the last", _period, tuple(PERIODS), repeats=False),
        Filter("since", "TIME", f"At or after {_TIME}", read_moment, repeats=False, alias="from"),
    ] = None
    until: Annotated[
        Micros | None,
        _when("time <"),
        Filter("until", "TIME", "Before a time, a date or an age", read_moment, repeats=False, alias="to"),
    ] = None
    ids: Annotated[_Names, _one_of("id")] = ()
    id_prefix: Annotated[str | None, _has_prefix] = None

    def to_sql(self) -> tuple[str, dict[str, Any]]:
        """A condition on `current_findings`, and its parameters."""
        return self._condition({})

    def to_sql_on_totals(self) -> tuple[str, dict[str, Any]]:
        """The same for `counted_findings`, and for totals if `fits_totals`."""
        return self._condition({"reviews": _one_of("review")})

    @property
    def fits_totals(self) -> bool:
        return not any(getattr(self, field) for field in _NOT_IN_TOTALS)

    def _condition(self, instead: Mapping[str, _Sql]) -> tuple[str, dict[str, Any]]:
        parameters: dict[str, Any] = {}

        def bind(value: object) -> str:
            parameters[name := f"filter{len(parameters)}"] = value
            return f"%({name})s"

        conditions = []
        for field, (sql, *_) in _DECLARED.items():
            value, default = getattr(self, field), getattr(FindingFilter, field)
            if value or (default is None and value is not None):
                conditions.append(instead.get(field, sql)(value, bind))
        return " AND ".join(conditions) or "1", parameters


_NOT_IN_TOTALS = ("conversations", "users", "labels", "stuck", "judged", "ids", "id_prefix")
_DECLARED = {name: hint.__metadata__ for name, hint in get_type_hints(FindingFilter, include_extras=True).items()}
FILTERS: dict[str, Filter] = {
    each.name: each._replace(field=field) for field, (_, *given) in _DECLARED.items() for each in given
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
            if name != "period" or not (given.get("since") or given.get("until")):  # a date wins over a period
                fields[each.field] = (*fields.get(each.field, ()), *value) if each.repeats else value
    if fields.get("since") and not given.get("since"):  # a period, which leaves out what is dated in the future
        fields.setdefault("until", now + CLOCK_SKEW)
    return FindingFilter(**fields)
