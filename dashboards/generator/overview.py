from grafana_foundation_sdk.builders import table
from grafana_foundation_sdk.builders.dashboard import Panel
from grafana_foundation_sdk.models.dashboard import Dashboard

from dashboards.generator import panels
from dashboards.generator.board import TAG, board
from dashboards.generator.links import cell, to_queue
from dashboards.generator.queries import AGENT, SHARES, TOOL, counts_over_time, over_time, shown, totals


def _firing_alerts() -> Panel:
    states = {"firing": True, "error": True, "pending": False, "noData": False, "normal": False}
    return (
        Panel()
        .type("alertlist")
        .title("Firing alerts")
        .description("The provisioned rules as they stand now, whatever the time range and the variables.")
        .options({"alertInstanceLabelFilter": f'{{source="{TAG}"}}', "stateFilter": states, "maxItems": 20})
        .span(8)
        .height(4)
    )


def _error_rates() -> table.Panel:
    outcomes = {"Errors": "error", "Successes": "ok", "Unknown": "unknown"}
    counts = ", ".join(
        f"sumIf(findings, call_outcome = '{outcome}') AS {column}" for column, outcome in outcomes.items()
    )
    calls = {"verdict": "any", "check": "pairing", "tool": cell("Tool")}
    return panels.rows(
        "Error rate by tool",
        "Of the calls whose outcome is known. It is unknown unless the tool's own result was reported.",
        f"""SELECT {TOOL}, sum(findings) AS Calls, {counts}, Errors / nullIf(Errors + Successes, 0) AS `Error rate`
            FROM {totals("`check` = 'pairing'")} GROUP BY tool ORDER BY Errors DESC, Calls DESC, tool""",
        to_queue("Calls", **calls),
        *(to_queue(column, **calls, outcome=outcome) for column, outcome in outcomes.items()),
        units={"Error rate": panels.SHARE},
    )


def build() -> Dashboard:
    return board(
        "overview",
        "Overview",
        "What was blocked, what passed, and what could not be judged.",
        panels.verdict_figures(
            "Findings", "Each share is of all findings, so the three add up to 100%.", totals(), span=16
        ),
        _firing_alerts(),
        panels.verdict_bars("Findings over time", "By the time of the first event that shows each.", totals()),
        panels.lines(
            "Shares over time",
            "Each verdict's share of all findings. Click a name in the legend to see it alone.",
            over_time(SHARES, totals()),
            unit=panels.SHARE,
        ),
        panels.verdicts_by("By check", "Click a count for its findings.", "check", "`check` AS `Check`", totals()),
        panels.verdicts_by("By agent", "Click a count for its findings.", "agent", AGENT, totals()),
        _error_rates(),
        panels.named_bars(
            "Tool errors over time",
            "Calls whose result was an error.",
            counts_over_time(shown("tool"), totals("call_outcome = 'error'")),
        ),
        panels.reasons("Why steps were blocked", "The most frequent first.", totals("verdict = 'blocked'"), span=24),
        panels.latest("Latest blocks", "Of every check.", "verdict = 'blocked'"),
    )
