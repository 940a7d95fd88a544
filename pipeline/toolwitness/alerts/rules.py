"""The alert rules. Each is one SQL definition, which Grafana and the built-in evaluator both run."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import compress
from typing import Any
from urllib.parse import urlencode

from toolwitness.events.times import SECOND, Micros, to_rfc3339
from toolwitness.events.values import canonical, excerpt
from toolwitness.store.database import Database
from toolwitness.store.queries import IS_GENERIC

WINDOWS = (2, 10, 30)  # minutes: the short one catches a sharp spike at once, and the long one a slow rise
BASELINE_MINUTES = 24 * 60  # before the longest window
SILENCE_MINUTES = 49 * 60  # how far back the silence rule looks

_NAME_CHARS = 200


@dataclass(frozen=True)
class Alert:
    rule: str
    title: str
    labels: dict[str, str]  # the values come from agents, so they must be escaped
    summary: str
    action: str
    path: str  # into the review pages

    @property
    def key(self) -> str:
        return canonical([self.rule, self.labels]).decode()


@dataclass(frozen=True)
class Rule:
    """`figures` reads the findings up to `{now}`; `judgement` keeps the rows of `{figures}` that fire."""

    name: str
    title: str
    labels: tuple[str, ...]
    action: str
    figures: str
    judgement: str
    columns: tuple[str, ...]  # numeric, after the labels and `value`
    describe: Callable[[dict[str, Any], Micros], tuple[str, dict[str, str]]]  # a summary, and the list to look at
    precondition: str  # an aggregate over the live findings, with their `age` in minutes, without which it cannot fire

    def sql(self, now: str) -> str:
        """`now` is an SQL expression for a DateTime."""
        return self.judgement.format(figures=self.figures.format(now=f"toDateTime({now}, 'UTC')"))

    def alert(self, row: tuple[Any, ...], now: Micros) -> Alert:
        values = dict(zip((*self.labels, "value", *self.columns), row, strict=True))
        summary, filters = self.describe(values, now)
        labels = {name: values[name] for name in self.labels}
        query = urlencode({"review": "any"} | filters | {name: value or "(none)" for name, value in labels.items()})
        return Alert(self.name, self.title, labels, summary, self.action, f"/queue?{query}")


def evaluate(database: Database, now: Micros) -> list[Alert]:
    moment = str(-(-now // SECOND))  # rounded up, so that what was judged in this very second counts
    # Planning a rule's query costs more than running it on a small store, so one query first says which could fire.
    [possible] = database.rows(f"""
        WITH ({moment} - toFloat64(judged_at)) / 60 AS age
        SELECT {", ".join(rule.precondition for rule in RULES)} FROM findings
        WHERE live AND judged_at > toDateTime({moment}, 'UTC') - INTERVAL {SILENCE_MINUTES} MINUTE""")
    return [rule.alert(row, now) for rule in compress(RULES, possible) for row in database.rows(rule.sql(moment))]


# The expected count uses a prior of 5 in 200 findings, which matters until there is a baseline. The square root of a
# Poisson count has a standard deviation of about 0.5, so a difference of 2.5 is five of them.
_SPIKE = """
SELECT {labels}max(observed) AS value, argMax(minutes, observed) AS window_minutes,
    argMax(traffic, observed) AS window_traffic, round(argMax(expected, observed), 1) AS window_expected
FROM (
    SELECT {labels}minutes, observed, traffic, traffic * (baseline + 5) / (baseline_traffic + 200) AS expected
    FROM ({{figures}})
    ARRAY JOIN {windows} AS minutes, counts AS observed, traffics AS traffic
    WHERE observed >= 10 AND observed >= 3 * expected AND sqrt(observed) - sqrt(expected) >= 2.5
)
{grouping} HAVING count() > 0"""

_SPIKE_FIGURES = """
    SELECT {labels}counts, baseline, sumForEach(own_traffics) OVER scope AS traffics,
        sum(own_baseline_traffic) OVER scope AS baseline_traffic
    FROM (
        SELECT {named}[{counts}] AS counts, countIf(hit AND age >= {longest}) AS baseline,
            [{traffics}] AS own_traffics, countIf(counted AND age >= {longest}) AS own_baseline_traffic
        FROM (
            SELECT {cut}{hit} AS hit, {counted} AS counted, (toFloat64({{now}}) - toFloat64(judged_at)) / 60 AS age
            FROM findings WHERE live AND judged_at > {{now}} - INTERVAL {reach} MINUTE AND judged_at <= {{now}}
        )
        GROUP BY ALL
    )
    WINDOW scope AS ({scope})"""


def _spike(
    name: str,
    title: str,
    action: str,
    *,
    labels: tuple[str, ...],
    hit: str,
    what: str,
    filters: dict[str, str],
    among: tuple[str, str, str] = ("true", "", "findings"),
) -> Rule:
    """Build a rule that fires when findings that match `hit` become unusually frequent.

    `among` is the traffic to compare with: an SQL condition, the labels to group it by, and its name in the summary.
    """
    counted, scope, noun = among
    listed = "".join(f"`{label}`, " for label in labels)
    figures = _SPIKE_FIGURES.format(
        labels=listed,
        named="".join(f"{label}_name AS `{label}`, " for label in labels),
        cut="".join(f"leftUTF8(toString(`{label}`), {_NAME_CHARS}) AS {label}_name, " for label in labels),
        counts=", ".join(f"countIf(hit AND age < {minutes})" for minutes in WINDOWS),
        traffics=", ".join(f"countIf(counted AND age < {minutes})" for minutes in WINDOWS),
        longest=WINDOWS[-1],
        reach=WINDOWS[-1] + BASELINE_MINUTES,
        hit=hit,
        counted=counted,
        scope=scope and f"PARTITION BY {scope}",
    )
    judgement = _SPIKE.format(labels=listed, windows=list(WINDOWS), grouping=listed and f"GROUP BY {listed[:-2]}")

    def describe(row: dict[str, Any], now: Micros) -> tuple[str, dict[str, str]]:
        summary = (
            f"{row['value']:,} {what.format(**row)} in the last {row['window_minutes']} minutes, among "
            f"{row['window_traffic']:,} {noun}; about {row['window_expected']:,g} would be usual."
        )
        return summary, filters | {"since": to_rfc3339((now // SECOND - 2 * 3600) * SECOND)}

    columns = ("window_minutes", "window_traffic", "window_expected")
    return Rule(
        name,
        title,
        labels,
        action,
        figures,
        judgement,
        columns,
        describe,
        f"countIf(({hit}) AND age < {WINDOWS[-1]}) >= 10",
    )


_ACTIVITY = f"""
    SELECT leftUTF8(toString(f.agent), {_NAME_CHARS}) AS agent, intDiv(toInt64(toUnixTimestamp({{now}})), 60) AS minute,
        groupUniqArray(intDiv(toInt64(toUnixTimestamp(judged_at)), 60)) AS active
    FROM findings AS f
    WHERE live AND judged_at > {{now}} - INTERVAL {SILENCE_MINUTES} MINUTE AND judged_at <= {{now}}
    GROUP BY agent"""

# Activity is counted in active minutes, since findings come in bursts. An agent that was also quiet at this time
# yesterday, such as at night, is not reported.
_SILENCE = """
SELECT agent, silent AS value, round(expected) AS expected_minutes
FROM (
    SELECT agent, arrayMin(active) AS first, arrayMax(active) AS last, minute - last AS silent,
        arrayCount(each -> each > last - 180, active) AS lately,
        arrayCount(each -> each > last - 1440 AND each <= minute - 1440, active) AS yesterday,
        toFloat64(if(first <= last - 1440, toInt64(yesterday), silent)) AS at_most,
        least(silent * lately / least(180, last - first + 1), at_most) AS expected
    FROM ({figures})
)
WHERE silent < 1440 AND lately >= 15 AND expected >= 15"""


def _describe_silence(row: dict[str, Any], now: Micros) -> tuple[str, dict[str, str]]:
    summary = (
        f"The agent {excerpt(row['agent']) or 'with no name'} has reported nothing for {row['value']:,} minutes; "
        f"it would usually have been active in {row['expected_minutes']:,g} of them."
    )
    return summary, {"verdict": "any"}


RULES: tuple[Rule, ...] = (
    _spike(
        "generic_reducer_spike",
        "Generic reducers spike",
        "Narrow this tool's query, or give it a reducer of its own.",
        labels=("tool",),
        hit=IS_GENERIC,
        what="results of the tool {tool} fell to a generic reducer",
        filters={"verdict": "any", "generic": "1"},
        among=("`check` = 'size'", "tool", "of its results"),
    ),
    _spike(
        "unobservable_spike",
        "Unobservable findings spike",
        "Restore what the check depends on. Until then, these steps are neither passed nor blocked.",
        labels=("check", "reason"),
        hit="verdict = 'unobservable'",
        what="findings of {check} were unobservable with {reason}",
        filters={"verdict": "unobservable"},
    ),
    _spike(
        "block_spike",
        "Blocks spike",
        "Open the newest blocks, and see which agent, tool or reason they share.",
        labels=(),
        hit="verdict = 'blocked'",
        what="blocks",
        filters={},
    ),
    Rule(
        "agent_silent",
        "An agent has gone silent",
        ("agent",),
        "See whether the agent is down, or its events no longer reach toolwitness.",
        _ACTIVITY,
        _SILENCE,
        ("expected_minutes",),
        _describe_silence,
        "uniqExact(toStartOfMinute(judged_at)) >= 15",
    ),
)
