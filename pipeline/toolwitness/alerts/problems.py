"""The rules that a problem is new, and that a fixed one has come back."""

from collections.abc import Iterator, Sequence

from toolwitness.alerts.definition import (
    MOST_NAMED,
    ROUTING,
    Description,
    Row,
    Rule,
    counted_in,
    last,
    listed,
    name_of,
    page,
    problem_names,
)
from toolwitness.events.times import HOUR, Micros
from toolwitness.events.values import excerpt
from toolwitness.store.engine.database import Database
from toolwitness.store.reads.filters import NOT_MUTED

NEW_FOR_HOURS = 2  # so that an hourly `alerts` command misses none
OLD_EVENT_HOURS = 6  # an older event is history, even if it arrives as live traffic
REGRESSED_FOR_HOURS = 24  # since its last finding

_FIXED = "(SELECT problem FROM problem_statuses WHERE latest AND status = 'fixed')"
# A problem has the check, reason and agent of its first cause, and not those of the blocks which that caused.
_FIRST_CAUSE = f"""argMin(({name_of("f.`check`")}, {name_of("f.reason")}, {name_of("f.agent")}),
    (f.caused_by IS NOT NULL, f.time))"""

_RECENT = f"""
    SELECT toString(f.problem) AS id, {name_of("f.environment")} AS environment, {_FIRST_CAUSE} AS kind,
        count() AS size, argMin(toString(f.release), f.time) AS first_release
    FROM current_findings AS f
    WHERE live AND verdict != 'passed' AND {NOT_MUTED} AND problem NOT IN {_FIXED}
        AND judged_at > {{now}} - INTERVAL {NEW_FOR_HOURS} HOUR AND judged_at <= {{now}}
    GROUP BY id, environment"""

# This reads the whole history, so it does without FINAL: a row that was since revised also shows that the problem was
# seen. Only findings that were stored before there were problems have no `labels_json`.
_KNOWN = f"""
    SELECT toString(problem) AS id, groupUniqArray({name_of("environment")}) AS known_in FROM stored_findings
    WHERE verdict != 'passed' AND judged_at <= {{now}} AND (
        NOT live OR labels_json = '' OR judged_at <= {{now}} - INTERVAL {NEW_FOR_HOURS} HOUR
        OR time <= {{now}} - INTERVAL {OLD_EVENT_HOURS} HOUR)
    GROUP BY id"""

# A problem that was only seen in staging is news in production. No environment stands for any.
# One fault in many tools, or a model that keeps inventing tools, makes many problems. They share an alert.
_NEW = """
SELECT kind.1 AS `check`, kind.2 AS reason, kind.3 AS agent, environment, count() AS value,
    arraySort(each -> (-each.2, each.1), groupArray((id, size, first_release))) AS problems
FROM ({figures})
WHERE empty(known_in) OR NOT (environment = '' OR hasAny(known_in, [environment, '']))
GROUP BY kind, environment"""

_RETURNED = f"""
    SELECT toString(f.problem) AS id, {name_of("f.environment")} AS environment, {_FIRST_CAUSE} AS kind,
        count() AS size, argMax(toString(f.release), f.time) AS last_release
    FROM current_findings AS f JOIN regressions AS r ON f.problem = r.problem
    WHERE live AND verdict != 'passed' AND f.time > r.fixed_at AND (f.release = '' OR has(r.releases, f.release))
        AND judged_at > {{now}} - INTERVAL {REGRESSED_FOR_HOURS} HOUR AND judged_at <= {{now}}
    GROUP BY id, environment"""


def _occurrences(findings: int, release: str) -> str:
    return f"{findings:,} finding{'s' * (findings != 1)}" + (release and f", release {excerpt(release, 40)}")


def _describe_new(database: Database, rows: Sequence[Row], now: Micros) -> Iterator[Description]:
    largest = {problem for row in rows for problem, _, _ in row["problems"][:MOST_NAMED]}
    span = last(NEW_FOR_HOURS * HOUR, now)
    names = problem_names(database, largest, span)
    for row in rows:
        ids = [problem for problem, _, _ in row["problems"]]
        named = [f"{names[problem].words}: {_occurrences(*seen)}" for problem, *seen in row["problems"][:MOST_NAMED]]
        summary = f"{listed(named, len(ids))} First seen in the last {NEW_FOR_HOURS} hours."
        several = page("/problems", row, ["check", "reason", *ROUTING], **counted_in(span))
        yield Description(summary, several if ids[1:] else f"/problems/{ids[0]}", names[ids[0]].remedy)


def _describe_regressed(database: Database, rows: Sequence[Row], now: Micros) -> Iterator[Description]:
    names = problem_names(database, {row["problem"] for row in rows}, last(REGRESSED_FOR_HOURS * HOUR, now))
    for row in rows:
        summary = (
            f"{names[row['problem']].words}. It was marked fixed, and is back. "
            f"In the last {REGRESSED_FOR_HOURS} hours: {_occurrences(row['value'], row['last_release'])}."
        )
        yield Description(summary, f"/problems/{row['problem']}", names[row["problem"]].remedy)


PROBLEM_NEW = Rule(
    name="problem_new",
    title="A problem is new",
    labels=("check", "reason", *ROUTING),
    action="Review an example, and then acknowledge the problem, or mute it if it does not matter.",
    figures=f"SELECT * FROM ({_RECENT}) AS recent LEFT JOIN ({_KNOWN}) AS known USING id",
    judgement=_NEW,
    columns=("problems",),
    describe=_describe_new,
    precondition=f"countIf(verdict != 'passed' AND age < {NEW_FOR_HOURS * 60}) > 0",
)

PROBLEM_REGRESSED = Rule(
    name="problem_regressed",
    title="A problem has regressed",
    labels=("problem", *ROUTING),
    action="See what this release changed. The alert ends once the problem is given a status.",
    figures=_RETURNED,
    judgement="SELECT id AS problem, kind.3 AS agent, environment, size AS value, last_release FROM ({figures})",
    columns=("last_release",),
    describe=_describe_regressed,
    precondition=f"countIf(problem IN {_FIXED} AND age < {REGRESSED_FOR_HOURS * 60}) > 0",
)
