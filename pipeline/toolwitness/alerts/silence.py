"""The rule that an agent has stopped reporting."""

from collections.abc import Iterator, Sequence

from toolwitness.alerts.definition import ROUTING, Description, Row, Rule, name_of, page
from toolwitness.events.times import Micros
from toolwitness.events.values import excerpt
from toolwitness.store.engine.database import Database

SILENCE_MINUTES = 49 * 60  # how far back it looks

# An agent that begins to name its environment has not gone silent in the one that had no name.
_ACTIVITY = f"""
    SELECT agent, environment, intDiv(toInt64(toUnixTimestamp({{now}})), 60) AS minute, active
    FROM (
        SELECT *, maxIf(arrayMax(active), environment != '') OVER (PARTITION BY agent) AS last_named
        FROM (
            SELECT {name_of("f.agent")} AS agent, {name_of("f.environment")} AS environment,
                groupUniqArrayArray(arrayFilter(each -> each <= intDiv(toInt64(toUnixTimestamp({{now}})), 60),
                    arrayMap(each -> intDiv(toInt64(judged_hour), 60) + each, judged_minutes))) AS active
            FROM totals AS f
            WHERE live AND last_judged_at > {{now}} - INTERVAL {SILENCE_MINUTES} MINUTE AND judged_at <= {{now}}
            GROUP BY agent, environment
        )
    )
    WHERE environment != '' OR arrayMax(active) > last_named"""

# Activity is counted in active minutes, since findings come in bursts. An agent that was also quiet at this time
# yesterday, such as at night, is not reported.
_SILENCE = """
SELECT agent, environment, silent AS value, round(expected) AS expected_minutes
FROM (
    SELECT agent, environment, arrayMin(active) AS first, arrayMax(active) AS last, minute - last AS silent,
        arrayCount(each -> each > last - 180, active) AS lately,
        arrayCount(each -> each > last - 1440 AND each <= minute - 1440, active) AS yesterday,
        toFloat64(if(first <= last - 1440, toInt64(yesterday), silent)) AS at_most,
        least(silent * lately / least(180, last - first + 1), at_most) AS expected
    FROM ({figures})
)
WHERE silent < 1440 AND lately >= 15 AND expected >= 15"""


def _describe(database: Database, rows: Sequence[Row], now: Micros) -> Iterator[Description]:
    for row in rows:
        summary = (
            f"The agent {excerpt(row['agent']) or 'with no name'} has reported nothing for {row['value']:,} minutes; "
            f"it would usually have been active in {row['expected_minutes']:,g} of them."
        )
        yield Description(summary, page("/queue", row, ROUTING, review="any", verdict="any"))


AGENT_SILENT = Rule(
    name="agent_silent",
    title="An agent has gone silent",
    labels=ROUTING,
    action="See whether the agent is down, or its events no longer reach toolwitness.",
    figures=_ACTIVITY,
    judgement=_SILENCE,
    columns=("expected_minutes",),
    describe=_describe,
    precondition="uniqExactArray(arrayMap(each -> (judged_hour, each), judged_minutes)) >= 15",
)
