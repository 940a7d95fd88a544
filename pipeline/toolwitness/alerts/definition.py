"""What a rule consists of, and what the rules share."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias
from urllib.parse import urlencode

from toolwitness.events.models import MAX_NAME_CHARS
from toolwitness.events.times import Micros, to_rfc3339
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
    remedy: str = ""  # of the largest problem behind it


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
    precondition: str  # an aggregate over the live totals, with their least `age` in minutes, that holds if it can fire

    def sql(self, now: str) -> str:
        """`now` is an SQL expression for a time."""
        return self.judgement.format(figures=self.figures.format(now=f"toDateTime64({now}, 6, 'UTC')"))

    def alerts(self, database: Database, now: Micros) -> list[Alert]:
        names = (*self.labels, "value", *self.columns)
        rows = [dict(zip(names, row, strict=True)) for row in database.rows(self.sql(sql_time(now)))]
        if not rows:
            return []
        return [
            Alert(self.name, self.title, {name: row[name] for name in self.labels}, summary, action, path)
            for row, (summary, path, remedy) in zip(rows, self.describe(database, rows, now), strict=True)
            for action in [f"{remedy} {self.action}".lstrip()]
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


class Named(NamedTuple):
    words: str
    remedy: str = ""


def problem_names(database: Database, problems: Collection[str], judged: tuple[Micros, Micros]) -> dict[str, Named]:
    """By problem id. `judged` is a span in which each has a finding."""
    names = {problem: Named(f"Problem {problem}") for problem in problems}  # for one that was erased a moment ago
    for each in select_problems(database, FindingFilter(problems=problems, judged=judged)) if problems else ():
        names[each.id] = Named(f"{each.sentence} ({each.enforcement or each.verdict})", each.action)
    return names


def listed(named: Sequence[str], total: int) -> str:
    """As sentences."""
    return " ".join(f"{each}." for each in [*named, *[f"And {total - len(named):,} more"] * (total > len(named))])
