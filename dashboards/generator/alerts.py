"""Grafana's form of the rules that `toolwitness alerts` evaluates."""

from grafana_foundation_sdk.builders import alerting
from grafana_foundation_sdk.models.alerting import RelativeTimeRange

from dashboards.generator.board import TAG
from dashboards.generator.queries import DATASOURCE, Target, sql_target
from toolwitness.alerts.definition import Rule
from toolwitness.alerts.rules import RULES

_EXPRESSIONS = "__expr__"
_ANY_ROW = Target(
    {
        "refId": "B",
        "datasource": {"type": _EXPRESSIONS, "uid": _EXPRESSIONS},
        "type": "threshold",
        "expression": "A",
        "conditions": [{"evaluator": {"type": "gt", "params": [0]}}],
    }
)


def _provisioned(rule: Rule) -> dict[str, object]:
    # Grafana wants one numeric column, and makes labels of the others.
    columns = ", ".join([*(f"`{label}`" for label in rule.labels), "toFloat64(firing.value) AS value"])
    sql = f"SELECT {columns} FROM ({rule.sql('$__toTime')}) AS firing"
    rows = alerting.Query("A").datasource_uid(str(DATASOURCE.uid)).model(sql_target(sql))
    subject = ", ".join(f"{label} {{{{ $labels.{label} }}}}" for label in rule.labels)
    built = (
        alerting.Rule(rule.title)
        .uid(f"{TAG}-{rule.name}")
        # Only the range's end is used: each rule has windows of its own.
        .with_query(rows.relative_time_range(RelativeTimeRange(600, 0)))
        .with_query(alerting.Query("B").datasource_uid(_EXPRESSIONS).model(_ANY_ROW))
        .condition("B")
        .for_val("0s")
        .no_data_state("OK")
        .exec_err_state("Alerting")
        .labels({"source": TAG})
        .annotations({"summary": f"{rule.title}: {subject}" if subject else rule.title, "description": rule.action})
        .build()
    )
    # The SDK models the HTTP API. In a provisioning file, these fields belong to the group instead.
    return {key: value for key, value in built.to_json().items() if key not in ("folderUID", "orgID", "ruleGroup")}


def alert_rules() -> dict[str, object]:
    group = {"orgId": 1, "name": TAG, "folder": TAG, "interval": "1m", "rules": [_provisioned(rule) for rule in RULES]}
    return {"apiVersion": 1, "groups": [group]}
