"""The releases that findings name, and how two of them compare."""

from dataclasses import replace
from typing import Any, Literal, NamedTuple

from toolwitness.errors import UserError
from toolwitness.events.times import Micros
from toolwitness.events.values import excerpt
from toolwitness.findings.comparison import ALPHA, Rate, corrected, p_value
from toolwitness.store.engine.database import Database
from toolwitness.store.reads.filters import NONE, FindingFilter
from toolwitness.store.reads.problems import ProblemSummary, select_problems
from toolwitness.store.reads.search import count_conversations

MIN_CONVERSATIONS = 10

_MAX_RELEASES = 200
_NAMED_IN_ERROR = 10
# The filters that choose which conversations are compared.
_POPULATION = ("releases", "agents", "environments", "users", "labels", "conversations", "since", "until")
_DESCRIPTION = ("id", "status", "verdict", "check", "reason", "agent", "tool", "cause", "action")


class Release(NamedTuple):
    name: str
    conversations: int
    first_seen: Micros
    last_seen: Micros


class RateChange(NamedTuple):
    problem: ProblemSummary | None  # None stands for any block that is not muted
    a: Rate
    b: Rate
    p_value: float  # corrected
    decides: bool  # whether its rise makes the release worse

    @property
    def significant(self) -> bool:
        return self.p_value < ALPHA

    @property
    def rose(self) -> bool:
        return self.significant and self.b.share.value > self.a.share.value

    @property
    def change(self) -> Literal["new", "gone", "worse", "better", "same"]:
        if self.problem and not (self.a.touched and self.b.touched):
            return "gone" if self.a.touched else "new"
        return "worse" if self.rose else "better" if self.significant else "same"

    @property
    def in_words(self) -> str:
        if self.change == "same":
            return "no clear change"
        return self.change if self.significant else f"{self.change}, may be chance"

    def to_json(self) -> dict[str, Any]:
        described = {name: getattr(self.problem, name) for name in _DESCRIPTION} if self.problem else {}
        figures = {"a": self.a.to_json(), "b": self.b.to_json(), "p_value": self.p_value}
        told = {"change": self.change, "significant": self.significant, "worse": self.rose and self.decides}
        return described | figures | told


class ReleaseComparison(NamedTuple):
    a: str
    b: str
    blocked: RateChange
    problems: list[RateChange]  # what truly rose first, then what truly fell, each by the size of the change

    @property
    def result(self) -> Literal["worse", "not_worse", "too_few"]:
        if any(each.rose and each.decides for each in (self.blocked, *self.problems)):
            return "worse"
        fewest = min(self.blocked.a.conversations, self.blocked.b.conversations)
        return "too_few" if fewest < MIN_CONVERSATIONS else "not_worse"

    @property
    def conclusion(self) -> str:
        a, b = excerpt(self.a, 60), excerpt(self.b, 60)
        if self.result == "too_few":
            return (
                f"Too few conversations to tell: {a} has {self.blocked.a.conversations:,} and {b} has "
                f"{self.blocked.b.conversations:,}. Each needs {MIN_CONVERSATIONS}. Wait, or widen the filters."
            )
        if self.result == "not_worse":
            return f"{b} is not shown to be worse than {a}."
        rose = sum(each.rose and each.decides for each in self.problems)
        what = {0: "blocks as a whole", 1: "1 problem"}.get(rose, f"{rose:,} problems")
        return f"{b} is worse than {a}: {what} rose by more than chance explains."

    def to_json(self) -> dict[str, Any]:
        told = {"a": self.a, "b": self.b, "result": self.result, "blocked": self.blocked.to_json()}
        return told | {"problems": [each.to_json() for each in self.problems]}


def select_releases(database: Database) -> list[Release]:
    """The latest to appear first."""
    query = f"""
        SELECT release, uniqExact(sipHash64(conversation)), toUnixTimestamp64Micro(min(time)) AS first,
            toUnixTimestamp64Micro(max(time))
        FROM current_findings WHERE release != ''
        GROUP BY release ORDER BY first DESC, release DESC LIMIT {_MAX_RELEASES}"""
    return [Release(*row) for row in database.rows(query)]


def compare_releases(database: Database, a: str, b: str, wanted: FindingFilter) -> ReleaseComparison:
    """Raises UserError. Filters on whose and when choose the conversations; the others, what counts in them."""
    if a == b:
        raise UserError("Name two different releases.")
    sides = [replace(wanted, releases=["" if name == NONE else name]) for name in (a, b)]
    with database.exclusive():  # so that no count of a problem outgrows its release's total
        blocked = [_blocked(database, name, side) for name, side in zip((a, b), sides, strict=True)]
        found = [{problem.id: problem for problem in select_problems(database, side)} for side in sides]
    problems = list((found[0] | found[1]).values())
    pairs = [blocked] + [
        [
            Rate(min(side[problem.id].conversations, total) if problem.id in side else 0, total)
            for side, (_, total) in zip(found, blocked, strict=True)
        ]
        for problem in problems
    ]
    p_values = corrected([p_value(*pair) for pair in pairs])
    changes = [
        RateChange(problem, in_a, in_b, p, problem is None or _decides(problem, wanted))
        for problem, (in_a, in_b), p in zip([None, *problems], pairs, p_values, strict=True)
    ]
    return ReleaseComparison(a, b, changes[0], sorted(changes[1:], key=_interest))


def _blocked(database: Database, name: str, wanted: FindingFilter) -> Rate:
    total = count_conversations(database, FindingFilter(**{field: getattr(wanted, field) for field in _POPULATION}))
    if not total and not count_conversations(database, FindingFilter(releases=wanted.releases)):
        known = ", ".join(excerpt(each.name, 60) for each in select_releases(database)[:_NAMED_IN_ERROR])
        hint = (
            f"The latest are {known}."
            if known
            else "None names a release: set the label `release` or `service.version`, or run `toolwitness replay`."
        )
        raise UserError(f"No finding has the release {excerpt(name, 60)!r}. {hint}")
    if wanted.verdicts and "blocked" not in wanted.verdicts:
        return Rate(0, total)
    return Rate(min(count_conversations(database, replace(wanted, verdicts=["blocked"], muted=False)), total), total)


def _decides(problem: ProblemSummary, wanted: FindingFilter) -> bool:
    """What was not measured is no block, so it fails a release only for someone who asks for it."""
    return problem.status != "muted" and (problem.verdict == "blocked" or problem.verdict in wanted.verdicts)


def _interest(each: RateChange) -> tuple[bool, bool, float]:
    return not each.rose, not each.significant, -abs(each.b.share.value - each.a.share.value)
