"""What the commands and pages ask of the store."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, TypeAlias

from toolwitness.events.models import Verdict
from toolwitness.events.record import Record
from toolwitness.events.times import Micros
from toolwitness.findings.finding import VERDICTS, Finding
from toolwitness.findings.review import OUTCOMES, ReviewOutcome
from toolwitness.store.engine.database import Database
from toolwitness.store.reads.originals import StoredOriginal, select_originals
from toolwitness.store.schema.rows import SELECT_FINDING, decode_finding

Tally: TypeAlias = Counter[tuple[Verdict, str, str]]  # by verdict, check and reason
ReviewState: TypeAlias = ReviewOutcome | Literal["unreviewed"]  # stale reviews do not count
REVIEW_STATES: tuple[ReviewState, ...] = ("unreviewed", *OUTCOMES)

# Several times cheaper than parsing, and as exact: within a string of the evidence, a quote is escaped.
IS_GENERIC = """position(evidence, '"generic":true') > 0"""
# As in the `tool_calls` view. It is empty for a finding that stands for no call.
CALL_OUTCOME = """multiIf(`check` != 'pairing', '', position(evidence, '"answer":"error"') > 0, 'error',
    position(evidence, '"answer":"ok"') > 0, 'ok', 'unknown')"""
NOT_MUTED = "problem NOT IN (SELECT problem FROM muted_problems)"
IS_STUCK_ON = "id IN (SELECT finding FROM stuck_conversations)"

_NAME_CHARS_PER_QUERY = 4_000_000  # each query is a pass over the findings, so they are few and large
_ID_LENGTH = 32
_PROBLEM_ID_LENGTH = 16


@dataclass(frozen=True)
class FindingFilter:
    """A finding matches if it has one of the values of each field that has any."""

    verdicts: Collection[Verdict] = ()
    checks: Collection[str] = ()
    reasons: Collection[str] = ()
    agents: Collection[str] = ()
    tools: Collection[str] = ()
    conversations: Collection[str] = ()
    since: Micros | None = None  # inclusive
    until: Micros | None = None  # exclusive
    id_prefix: str | None = None
    ids: Collection[str] = ()
    generic: bool = False  # only reductions by a generic reducer, and cuts by a framework
    reviews: Collection[ReviewState] = ()
    releases: Collection[str] = ()
    environments: Collection[str] = ()
    users: Collection[str] = ()
    labels: Collection[tuple[str, str]] = ()  # names and values; it must match every name
    muted: bool | None = None  # whether its problem is muted; None for either
    problems: Collection[str] = ()  # their ids, or how those begin
    outcome: str = ""  # only the calls that a tool's error rate counts as this
    judged: tuple[Micros, Micros] | None = None  # when it got its verdict; the end is left out
    alerting: bool = False  # only what the alert rules count
    stuck: bool = False  # only the oldest block in the way of each stuck conversation

    def to_sql(self) -> tuple[str, dict[str, Any]]:
        """A condition on the `findings` view, and its parameters."""
        choices = {
            "verdict": () if set(self.verdicts) == set(VERDICTS) else self.verdicts,
            "check": self.checks,
            "reason": self.reasons,
            "agent": self.agents,
            "tool": self.tools,
            "conversation": self.conversations,
            "id": self.ids,
            "release": self.releases,
            "environment": self.environments,
            "user": self.users,
        }
        parameters: dict[str, Any] = {column: list(values) for column, values in choices.items() if values}
        conditions = [f"`{column}` IN %({column})s" for column in parameters]
        whole_id = len(self.id_prefix or "") == _ID_LENGTH  # only equality can use the index
        for name, value, condition in [
            ("since", self.since, "time >= fromUnixTimestamp64Micro(toInt64(%(since)s), 'UTC')"),
            ("until", self.until, "time < fromUnixTimestamp64Micro(toInt64(%(until)s), 'UTC')"),
            ("prefix", self.id_prefix, "id = %(prefix)s" if whole_id else "startsWith(id, %(prefix)s)"),
        ]:
            if value is not None:
                parameters[name] = value
                conditions.append(condition)
        for n, label in enumerate(sorted({label for label, _ in self.labels})):
            conditions.append(f"labels[%(label{n})s] IN %(values{n})s")
            parameters |= {f"label{n}": label, f"values{n}": [value for each, value in self.labels if each == label]}
        if self.muted is not None:
            conditions.append(f"problem {'IN' if self.muted else 'NOT IN'} (SELECT problem FROM muted_problems)")
        if self.problems:
            is_whole = all(len(name) == _PROBLEM_ID_LENGTH for name in self.problems)
            by_prefix = "arrayExists(prefix -> startsWith(problem, prefix), %(problem)s)"
            conditions.append("problem IN %(problem)s" if is_whole else by_prefix)
            parameters["problem"] = list(self.problems)
        if self.outcome:
            conditions.append(f"{CALL_OUTCOME} = %(call_outcome)s")
            parameters["call_outcome"] = self.outcome
        if self.judged:
            conditions.append("""judged_at >= fromUnixTimestamp64Micro(toInt64(%(judged_since)s), 'UTC')
                AND judged_at < fromUnixTimestamp64Micro(toInt64(%(judged_until)s), 'UTC')""")
            parameters["judged_since"], parameters["judged_until"] = self.judged
        if self.alerting:
            conditions.append(f"live AND {NOT_MUTED}")
        if self.stuck:
            conditions.append(IS_STUCK_ON)
        if self.generic:
            conditions.append(IS_GENERIC)
        if self.reviews and set(self.reviews) != set(REVIEW_STATES):
            # With `unreviewed` among them, it is simpler to say which outcomes are left out.
            operator = "NOT IN" if "unreviewed" in self.reviews else "IN"
            # One string is looked up faster than a tuple, and is as exact: all ids have one length.
            conditions.append(f"""concat(id, verdict, reason) {operator} (
                SELECT concat(finding, verdict, reason) FROM review_outcomes WHERE outcome {operator} %(reviews)s)""")
            parameters["reviews"] = list(self.reviews)
        return " AND ".join(conditions) or "1", parameters


class Judged(NamedTuple):
    """When a finding got its verdict, and under which policy."""

    at: Micros
    policy: str


def select_findings(database: Database, wanted: FindingFilter, *, limit: int | None = None) -> Iterator[Finding]:
    """Newest first."""
    condition, parameters = wanted.to_sql()
    sql = f"SELECT {SELECT_FINDING} FROM findings WHERE {condition} ORDER BY time DESC, conversation, id"
    return map(decode_finding, database.rows(sql if limit is None else f"{sql} LIMIT {limit:d}", parameters))


def count_findings(database: Database, wanted: FindingFilter) -> Tally:
    """For any number of conversations."""
    names, tally = sorted(set(wanted.conversations)), Tally()
    step = _NAME_CHARS_PER_QUERY // max([16, *map(len, names)])
    for start in range(0, len(names) or 1, step):
        condition, parameters = replace(wanted, conversations=names[start : start + step]).to_sql()
        sql = f"SELECT verdict, `check`, reason, count() FROM findings WHERE {condition} GROUP BY ALL"
        for verdict, check, reason, count in database.rows(sql, parameters):
            tally[verdict, check, reason] += count
    return tally


def when_judged(database: Database, finding: Finding) -> Judged | None:
    """None if it has been withdrawn since it was read."""
    condition, parameters = FindingFilter(conversations=[finding.conversation], id_prefix=finding.id).to_sql()
    sql = f"SELECT toUnixTimestamp64Micro(judged_at), policy FROM findings WHERE {condition}"
    return next(iter([Judged(*row) for row in database.rows(sql, parameters)]), None)


def has_conversation(database: Database, conversation: str) -> bool:
    sql = "SELECT 1 FROM stored_events FINAL WHERE conversation = %(conversation)s AND NOT moved LIMIT 1"
    return bool(list(database.rows(sql, {"conversation": conversation})))


def select_records(database: Database, conversation: str, names: Collection[str] | None = None) -> Iterator[Record]:
    """A conversation's originals, read again, in no order. `names` keeps those with one of these ids or digests."""
    condition = "conversation = %(conversation)s"
    if names is not None:
        condition += " AND (id IN %(names)s OR lower(hex(digest)) IN %(names)s)"
    parameters = {"conversation": conversation, "names": list(names or ())}
    return map(StoredOriginal.record, select_originals(database, condition, parameters))
