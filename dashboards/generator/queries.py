"""The ClickHouse plugin's queries, and the SQL that the dashboards share."""

from dataclasses import dataclass
from typing import Self

from grafana_foundation_sdk.cog.builder import Builder
from grafana_foundation_sdk.cog.variants import Dataquery
from grafana_foundation_sdk.models.common import DataSourceRef

from toolwitness.findings.finding import VERDICTS
from toolwitness.store.reads.filters import NONE

DATASOURCE = DataSourceRef(type_val="grafana-clickhouse-datasource", uid="toolwitness")
ALL = "all"


@dataclass(frozen=True)
class Target(Dataquery, Builder[Dataquery]):
    """A query model that the SDK has no builder for."""

    model: dict[str, object]

    def build(self) -> Self:
        return self

    def to_json(self) -> dict[str, object]:
        return self.model


def one_line(sql: str) -> str:
    return " ".join(line.strip() for line in sql.strip().splitlines())


def sql_target(sql: str, *, over_time: bool = False) -> Target:
    shape = {"queryType": "timeseries", "format": 0} if over_time else {"queryType": "table", "format": 1}
    editor = {"editorType": "sql", "pluginVersion": "4.20.0"}
    return Target({"refId": "A", "datasource": DATASOURCE, "rawSql": sql, **editor, **shape})


def shown(column: str) -> str:
    """Return SQL that shows an absent agent or tool as the review pages do, so that links from it work."""
    return f"if({column} = '', '{NONE}', {column})"


def options(column: str, source: str) -> str:
    """A variable's values, then its labels.

    A value is `x` and the name in hex. Grafana would take a name such as `All` or `$__all` for its own, and drop ''.
    """
    return f"SELECT concat('x', hex({column})) AS value, {shown(column)} AS label FROM {source} ORDER BY label"


def chosen(column: str) -> str:
    """The condition for the variable of the same name.

    Grafana's `singlequote` and `sqlstring` leave backslashes alone, so a value can end their string early.
    `percentencode` lets neither a quote, a backslash nor a macro's `$` through, whatever the address holds.
    """
    values = f"'${{{column}:percentencode}}'"
    names = f"arrayMap(v -> unhex(substring(v, 2)), extractAll(decodeURLComponent({values}), 'x[0-9A-F]*'))"
    return f"({values} = '{ALL}' OR has({names}, {column}))"


_USER, _LABEL = (f"decodeURLComponent('${{{name}:percentencode}}')" for name in ("user", "label"))
_DIMENSIONS = (
    f"{chosen('release')} AND {chosen('environment')} AND ({_USER} = '' OR user = {_USER}) "
    f"AND ({_LABEL} = '' OR labels[extract({_LABEL}, '^[^=]*')] = extract({_LABEL}, '=(.*)'))"
)
# A short range gets its bars from single findings, and totals know neither users nor labels.
_IS_SHORT = "dateDiff('hour', $__fromTime, $__toTime) <= 6"
_RANGE = "since = toInt64($__fromTime) * 1000000, until = toInt64($__toTime) * 1000000"
_TOTALS = f"totals_between({_RANGE}, singly = ({_IS_SHORT} OR {_USER} != '' OR {_LABEL} != ''))"
IN_RANGE = f"totals_between({_RANGE}, singly = false) WHERE $__timeFilter(time)"
BY_VERDICT = ", ".join(f"sumIf(findings, verdict = '{verdict}') AS {verdict}" for verdict in VERDICTS)
# Each share is of all findings, and all three are shown, so that unobservable is never counted in another verdict.
SHARES = ", ".join(
    f"sumIf(findings, verdict = '{each}') / nullIf(sum(findings), 0) AS `{each} share`" for each in VERDICTS
)
AGENT, TOOL = f"{shown('agent')} AS Agent", f"{shown('tool')} AS Tool"


def findings(condition: str = "", view: str = "findings") -> str:
    """What follows FROM, for the rows in the dashboard's time range and variables."""
    conditions = [condition, "$__timeFilter(time)", chosen("agent"), chosen("tool"), _DIMENSIONS]
    return f"{view} WHERE {' AND '.join(filter(None, conditions))}"


def totals(condition: str = "") -> str:
    """As `findings`, but each row stands for as many as its column `findings` says."""
    return findings(condition, _TOTALS)


def among_the_first(rows: int, condition: str, order: str) -> str:
    """A condition for the hours that hold the first of these findings, by time in this order. It spares the others."""
    return f"""toStartOfHour(time) IN (SELECT hour FROM (
        SELECT hour, sum(findings) AS size, sum(size) OVER (ORDER BY hour {order}) - size AS before
        FROM {totals(condition)} GROUP BY hour) WHERE before < {rows})"""


def _bucket(source: str, time: str) -> tuple[str, str]:
    """The source, and the SQL for the bucket of its rows. No bucket of totals is shorter than an hour."""
    if not source.startswith(_TOTALS):
        return source, f"$__timeInterval({time})"
    return f"(SELECT *, if({_IS_SHORT}, time, hour) AS slot FROM {source})", "$__timeInterval(slot)"


def over_time(columns: str, source: str, time: str = "time") -> str:
    # Not `AS time`: in ClickHouse the alias would replace the column in the time filter too.
    source, bucket = _bucket(source, time)
    return f"SELECT {bucket} AS bucket, {columns} FROM {source} GROUP BY bucket ORDER BY bucket"


def counts_over_time(series: str, source: str, time: str = "time") -> str:
    """The ten largest series, and the rest as one."""
    size = "sum(findings)" if source.startswith(_TOTALS) else "count()"
    source, bucket = _bucket(source, time)
    return f"""
        SELECT bucket, if(place <= 10, name, '(others)') AS series, sum(n) AS total FROM (
        SELECT *, dense_rank() OVER (ORDER BY size DESC, name) AS place FROM (
        SELECT {bucket} AS bucket, toString({series}) AS name, {size} AS n,
        sum(n) OVER (PARTITION BY name) AS size FROM {source} GROUP BY bucket, name))
        GROUP BY bucket, series ORDER BY bucket, series"""
