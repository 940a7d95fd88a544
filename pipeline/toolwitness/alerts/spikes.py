"""The rules that a kind of finding has become unusually frequent."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from toolwitness.alerts.definition import (
    MOST_NAMED,
    ROUTING,
    SEVERAL,
    Description,
    Row,
    Rule,
    counted_in,
    last,
    listed,
    name_of,
    page,
    problem_names,
    sql_time,
)
from toolwitness.events.times import SECOND, Micros
from toolwitness.events.values import counted, excerpt
from toolwitness.store.engine.database import Database
from toolwitness.store.reads.filters import IS_STUCK_ON, NOT_MUTED

WINDOWS = (2, 10, 30)  # minutes: the short one catches a sharp spike at once, and the long one a slow rise
BASELINE_MINUTES = 24 * 60  # before the longest window, and back to the start of that hour

_LEAST = 10
_MINUTE: Micros = 60 * SECOND

# The expected count uses a prior of 5 in 200 findings, which matters until there is a baseline. The square root of a
# Poisson count has a standard deviation of about 0.5, so a difference of 2.5 is five of them.
# A pooled row catches a spike that is spread thinly over agents. It is dropped if one of them fires by itself.
_JUDGEMENT = """
SELECT {labels}agent, environment, value, window_minutes, window_traffic, window_expected
FROM (
    SELECT *, min(pooled) OVER ({kind}) AS only_pooled
    FROM (
        SELECT {labels}agent, environment, pooled, max(observed) AS value, argMax(minutes, observed) AS window_minutes,
            argMax(traffic, observed) AS window_traffic, round(argMax(expected, observed), 1) AS window_expected
        FROM (
            SELECT {labels}agent, environment, pooled, minutes, observed, greatest(reported, observed) AS traffic,
                traffic * (baseline + 5) / (greatest(baseline_traffic, baseline) + 200) AS expected
            FROM ({{figures}})
            ARRAY JOIN {windows} AS minutes, counts AS observed, traffics AS reported
            WHERE observed >= {least} AND observed >= 3 * expected AND sqrt(observed) - sqrt(expected) >= 2.5
        )
        GROUP BY {labels}agent, environment, pooled
    )
)
WHERE pooled = only_pooled"""

_FIGURES = """
    SELECT {labels}if(length(agents) = 1, agents[1], '{several}') AS agent,
        if(length(environments) = 1, environments[1], '{several}') AS environment, pooled, counts, baseline,
        sumForEach(traffics_of_kind) OVER scope AS traffics,
        sum(baseline_traffic_of_kind) OVER scope AS baseline_traffic
    FROM (
        SELECT {labels}pooled, if(pooled, ('', ''), (agent_name, environment_name)) AS source,
            groupUniqArrayIf(2)(agent_name, own_counts[-1] > 0) AS agents,
            groupUniqArrayIf(2)(environment_name, own_counts[-1] > 0) AS environments,
            sumForEach(own_counts) AS counts, sum(own_baseline) AS baseline,
            sumForEach(own_traffics) AS traffics_of_kind, sum(own_baseline_traffic) AS baseline_traffic_of_kind
        FROM (
            SELECT {named}agent_name, environment_name, [{counts}] AS own_counts,
                sumIf(findings, hit AND age >= {longest}) AS own_baseline, [{traffics}] AS own_traffics,
                {baseline_traffic} AS own_baseline_traffic
            FROM ({findings})
            GROUP BY ALL
        )
        ARRAY JOIN [0, 1] AS pooled
        GROUP BY {labels}pooled, source
    )
    WINDOW scope AS (PARTITION BY {scope}pooled, source)"""


_ROWS = """
    SELECT {columns}, {size} AS findings, dateDiff('microsecond', judged_at, {{now}}) / 60e6 AS age FROM {view}
    WHERE live AND judged_at >= {start} AND judged_at {end}"""


def _hour_of(minutes_ago: int) -> str:
    return f"toStartOfHour({{now}} - INTERVAL {minutes_ago} MINUTE)"


@dataclass(frozen=True, kw_only=True)
class _Spike:
    """A rule that fires when the findings that match `hit` become unusually frequent."""

    name: str
    title: str
    action: str
    hit: str  # an SQL condition
    filters: Mapping[str, str]  # the same condition, for a page's address
    what: str  # the hits, in the summary
    labels: tuple[str, ...] = ()
    among: str = "findings"  # the traffic that they are compared with, in the summary
    counted: str = "true"  # the condition for that traffic
    count: str = "sumIf(findings, {})"  # and the aggregate that counts it
    wider_hit: str | None = None  # a condition that the totals can answer, if they cannot answer this rule

    @property
    def _is_of_a_tool(self) -> bool:
        return "tool" in self.labels

    def _findings(self) -> str:
        """Those of the windows one by one, and the hours before them as totals."""
        columns = "".join(f"{name_of(f'`{label}`')} AS {label}_name, " for label in (*self.labels, *ROUTING))
        columns += f"({self.hit}) AND {NOT_MUTED} AS hit, {self.counted} AS counted"
        first, recent = _hour_of(WINDOWS[-1] + BASELINE_MINUTES), _hour_of(WINDOWS[-1])
        singly = partial(_ROWS.format, size="toUInt64(1)", view="current_findings", end="<= {now}")
        if self.wider_hit:
            return singly(columns=f"{columns}, conversation", start=first)
        earlier = _ROWS.format(columns=columns, size="findings", view="totals", start=first, end=f"< {recent}")
        return f"{singly(columns=columns, start=recent)} UNION ALL {earlier}"

    def rule(self) -> Rule:
        labels = "".join(f"`{label}`, " for label in self.labels)
        figures = _FIGURES.format(
            labels=labels,
            named="".join(f"{label}_name AS `{label}`, " for label in self.labels),
            findings=self._findings(),
            counts=", ".join(f"countIf(hit AND age < {minutes})" for minutes in WINDOWS),
            traffics=", ".join(self.count.format(f"counted AND age < {minutes}") for minutes in WINDOWS),
            baseline_traffic=self.count.format(f"counted AND age >= {WINDOWS[-1]}"),
            longest=WINDOWS[-1],
            scope=labels if self._is_of_a_tool else "",
            several=SEVERAL,
        )
        kind = labels and f"PARTITION BY {labels.removesuffix(', ')}"
        return Rule(
            name=self.name,
            title=self.title,
            labels=(*self.labels, *ROUTING),
            action=self.action,
            figures=figures,
            judgement=_JUDGEMENT.format(labels=labels, kind=kind, windows=list(WINDOWS), least=_LEAST),
            columns=("window_minutes", "window_traffic", "window_expected"),
            describe=self._describe,
            precondition=f"sumIf(findings, ({self.wider_hit or self.hit}) AND age < {WINDOWS[-1]}) >= {_LEAST}",
        )

    def _describe(self, database: Database, rows: Sequence[Row], now: Micros) -> Iterator[Description]:
        behind = self._problems_behind(database, rows, now)
        largest = {problem for counts in behind for problem, _ in counts.most_common(MOST_NAMED)}
        names = problem_names(database, largest, last(WINDOWS[-1] * _MINUTE, now))
        for row, counts in zip(rows, behind, strict=True):
            what = self.what.format(**{label: excerpt(row[label], 100) or "with no name" for label in self.labels})
            summary = (
                f"{row['value']:,} {what} in the last {row['window_minutes']} minutes, among "
                f"{row['window_traffic']:,} {self.among}; about {row['window_expected']:,g} would be usual."
            )
            if counts:
                named = [
                    f"{names[problem].words}: {counted(count, 'finding')}"
                    for problem, count in counts.most_common(MOST_NAMED)
                ]
                lead = "The tool's problems in that time" if self._is_of_a_tool else "Behind it"
                summary += f" {lead}: {listed(named, len(counts))}"
            remedy = "".join(names[problem].remedy for problem, _ in counts.most_common(1) if not self._is_of_a_tool)
            remedy = remedy and "For the first: " * (len(counts) > 1) + remedy
            filters = {"review": "any", **self.filters, **counted_in(last(row["window_minutes"] * _MINUTE, now))}
            yield Description(summary, page("/queue", row, (*self.labels, *ROUTING), **filters), remedy)

    def _problems_behind(self, database: Database, rows: Sequence[Row], now: Micros) -> list[Counter[str]]:
        """For each row, the findings of each problem in its window."""
        # A reduction or a reported error passes its check, so it has no problem of its own.
        condition = "true" if self._is_of_a_tool else self.hit
        query = f"""
            SELECT [{", ".join(name_of(f"`{label}`") for label in (*self.labels, *ROUTING))}], problem,
                intDiv(dateDiff('microsecond', judged_at, {sql_time(now)}), {_MINUTE}) AS age, count() AS size
            FROM current_findings
            WHERE live AND verdict != 'passed' AND ({condition}) AND {NOT_MUTED}
                AND judged_at > {sql_time(now)} - INTERVAL {WINDOWS[-1]} MINUTE AND judged_at <= {sql_time(now)}
            GROUP BY ALL ORDER BY size DESC, problem"""
        groups = defaultdict(list)
        for (*kind, agent, environment), *figures in database.rows(query):
            for source in {(a, e) for a in (agent, SEVERAL) for e in (environment, SEVERAL)}:
                groups[*kind, *source].append(figures)
        behind: list[Counter[str]] = [Counter() for _ in rows]
        for row, counts in zip(rows, behind, strict=True):
            for problem, age, size in groups[tuple(row[label] for label in (*self.labels, *ROUTING))]:
                if age < row["window_minutes"]:
                    counts[problem] += size
        return behind


SPIKES = (
    _Spike(
        name="generic_reducer_spike",
        title="Generic reducers spike",
        action="Narrow this tool's query, or give it a reducer of its own.",
        labels=("tool",),
        hit="is_generic",
        filters={"verdict": "any", "generic": "1"},
        what="results of the tool {tool} fell to a generic reducer",
        among="of its results",
        counted="`check` = 'size'",
    ).rule(),
    _Spike(
        name="unobservable_spike",
        title="Unobservable findings spike",
        action="Restore what the check depends on. Until then, these steps are neither passed nor blocked.",
        labels=("check", "reason"),
        hit="verdict = 'unobservable'",
        filters={"verdict": "unobservable"},
        what="findings of {check} were unobservable with {reason}",
    ).rule(),
    _Spike(
        name="block_spike",
        title="Blocks spike",
        action="See what changed when the largest problem began.",
        hit="verdict = 'blocked'",
        filters={"verdict": "blocked"},
        what="blocks",
    ).rule(),
    _Spike(
        name="tool_error_spike",
        title="A tool's errors spike",
        action="Read the newest errors, and see whether the tool or what it depends on is down.",
        labels=("tool",),
        hit="call_outcome = 'error'",
        filters={"verdict": "any", "check": "pairing", "outcome": "error"},
        what="calls of the tool {tool} failed",
        among="with a known outcome",
        counted="call_outcome IN ('error', 'ok')",
    ).rule(),
    _Spike(
        name="stuck_spike",
        title="Stuck conversations rise",
        action="Each will be refused until its history is mended. Stop the cause, then use `toolwitness repair`.",
        hit=IS_STUCK_ON,
        wider_hit="verdict = 'blocked' AND NOT resolved",
        filters={"verdict": "blocked", "stuck": "1"},
        what="conversations became stuck",
        among="active ones",
        count="uniqIf(conversation, {})",
    ).rule(),
)
