"""What a rule consists of, and what the rules share."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias
from urllib.parse import urlencode

from toolwitness.events.models import MAX_NAME_CHARS
from toolwitness.events.times import Micros, to_rfc3339
from toolwitness.events.values import excerpt
from toolwitness.store.engine.database import Database
from toolwitness.store.reads.filters import NONE, FindingFilter
from toolwitness.store.reads.problems import select_problems

Row: TypeAlias = Mapping[str, Any]  # of a rule's query, by column

ROUTING = ("agent", "environment")  # the labels that every rule has
SEVERAL = "(several)"  # the agent or environment of an alert that spans more than one
MOST_NAMED = 3  # problems in one summary


@dataclass(frozen=True)
class Alert:
    rule: str
    title: str
    labels: dict[str, str]  # the values come from agents, so they must be escaped
    summary: str
    action: str
    path: str  # into the review pages


class Description(NamedTuple):
    summary: str
    path: str


@dataclass(frozen=True, kw_only=True)
class Rule:
    """`figures` reads the findings up to `{now}`; `judgement` keeps the rows of `{figures}` that fire."""

    name: str
    title: str
    labels: tuple[str, ...]
    action: str
    figures: str
    judgement: str
    columns: tuple[str, ...]  # after the labels and `value`
    describe: Callable[[Database, Sequence[Row], Micros], Iterable[Description]]  # one for each row, in order
    precondition: str  # an aggregate over the live findings, with their `age` in minutes, without which it cannot fire

    def sql(self, now: str) -> str:
        """`now` is an SQL expression for a time."""
        return self.judgement.format(figures=self.figures.format(now=f"toDateTime64({now}, 6, 'UTC')"))

    def alerts(self, database: Database, now: Micros) -> list[Alert]:
        names = (*self.labels, "value", *self.columns)
        rows = [dict(zip(names, row, strict=True)) for row in database.rows(self.sql(sql_time(now)))]
        if not rows:
            return []
        return [
            Alert(self.name, self.title, {name: row[name] for name in self.labels}, summary, self.action, path)
            for row, (summary, path) in zip(rows, self.describe(database, rows, now), strict=True)
        ]


def sql_time(moment: Micros) -> str:
    return f"fromUnixTimestamp64Micro({moment:d}::Int64, 'UTC')"


def name_of(column: str) -> str:
    """SQL for a column as a label. Only findings of the first store formats can have a name that this cuts."""
    return f"leftUTF8(toString({column}), {MAX_NAME_CHARS})"


def last(length: Micros, now: Micros) -> tuple[Micros, Micros]:
    """The time up to and including `now`, as a span that leaves out its end."""
    return now + 1 - length, now + 1


def counted_in(span: tuple[Micros, Micros]) -> dict[str, str]:
    """A page's filters for the findings that the rules count in this span."""
    return {"judged": "/".join(map(to_rfc3339, span)), "alerting": "1"}


def page(path: str, row: Row, labels: Iterable[str], **filters: str) -> str:
    """The address of a page, filtered by these labels of the row too."""
    named = {name: row[name] or NONE for name in labels if row[name] != SEVERAL}
    return f"{path}?{urlencode(filters | named)}"


def problem_names(database: Database, problems: Collection[str], judged: tuple[Micros, Micros]) -> dict[str, str]:
    """A few words for each of these problems, by its id. `judged` is a span in which each has a finding."""
    names = {problem: f"problem {problem}" for problem in problems}  # for one that was erased a moment ago
    for each in select_problems(database, FindingFilter(problems=problems, judged=judged)) if problems else ():
        parts = {"({})": each.cause, "in {}": each.tool, "of {}": each.agent}
        words = (form.format(excerpt(name, 40)) for form, name in parts.items() if name)
        names[each.id] = " ".join([each.reason, *words, f"(problem {each.id})"])
    return names


def listed(named: Sequence[str], total: int) -> str:
    return "; ".join([*named, f"and {total - len(named):,} more"] if total > len(named) else named)
