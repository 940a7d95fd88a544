"""The kinds of panel, so that all dashboards look and behave alike."""

from collections.abc import Mapping
from typing import TypeVar

from grafana_foundation_sdk.builders import common, dashboard, stat, table, timeseries
from grafana_foundation_sdk.models import common as styles
from grafana_foundation_sdk.models.dashboard import DynamicConfigValue as Property
from grafana_foundation_sdk.models.dashboard import FieldColorModeId

from dashboards.generator.links import TO_CONVERSATION, TO_FINDING, Link, cell, to_queue
from dashboards.generator.queries import (
    AGENT,
    BY_VERDICT,
    DATASOURCE,
    SHARES,
    TOOL,
    among_the_first,
    findings,
    one_line,
    over_time,
    sql_target,
)
from toolwitness.findings.catalogue import REASONS
from toolwitness.findings.finding import VERDICTS

COLOURS = {"blocked": "red", "unobservable": "yellow", "passed": "green"}
COUNT, SHARE, SECONDS = "short", "percentunit", "s"
ROWS = 100

# Green, yellow and red are the verdicts' own.
_OTHER_SERIES = ("blue", "purple", "light-blue")
_Panel = TypeVar("_Panel", stat.Panel, table.Panel, timeseries.Panel)


def _fixed(colour: str) -> Property:
    return Property("color", {"mode": "fixed", "fixedColor": colour})


def _described(panel: _Panel, title: str, description: str, sql: str, unit: str, span: int, height: int) -> _Panel:
    target = sql_target(one_line(sql), over_time=isinstance(panel, timeseries.Panel))
    panel.title(title).description(description).datasource(DATASOURCE).with_target(target)
    panel.unit(unit).span(span).height(height)
    for verdict, colour in COLOURS.items():
        panel.override_by_regexp(f"/^{verdict}( share)?$/", [_fixed(colour)])
    return panel.override_by_regexp("/ share$/", [Property("unit", SHARE), Property("decimals", 1)])


def figures(title: str, description: str, sql: str, *, unit: str = COUNT, span: int = 12) -> stat.Panel:
    """One row of numbers, each under its column's name."""
    return (
        _described(stat.Panel(), title, description, sql, unit, span, 4)
        .color_scheme(dashboard.FieldColor().mode(FieldColorModeId.FIXED).fixed_color("text"))
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
        .text_mode(styles.BigValueTextMode.VALUE_AND_NAME)
        .graph_mode(styles.BigValueGraphMode.NONE)
        .no_value("none")
    )


def lines(
    title: str, description: str, sql: str, *, unit: str = COUNT, span: int = 12, series: tuple[str, ...] = ()
) -> timeseries.Panel:
    """A line for each column. `series` names those that are not verdicts."""
    panel = (
        _described(timeseries.Panel(), title, description, sql, unit, span, 9)
        .legend(common.VizLegendOptions().show_legend(True).placement(styles.LegendPlacement.BOTTOM))
        .tooltip(common.VizTooltipOptions().mode(styles.TooltipDisplayMode.MULTI))
        .interval("1m")
        .max_data_points(150)
        .axis_soft_min(0)
    )
    for name, colour in zip(series, _OTHER_SERIES, strict=False):
        panel.override_by_name(name, [_fixed(colour)])
    return panel


def bars(title: str, description: str, sql: str, *, span: int = 12, series: tuple[str, ...] = ()) -> timeseries.Panel:
    """Stacked counts. A line would bridge the intervals in which nothing happened."""
    return (
        lines(title, description, sql, span=span, series=series)
        .draw_style(styles.GraphDrawStyle.BARS)
        .bar_alignment(styles.BarAlignment.AFTER)
        .fill_opacity(80)
        .stacking(common.StackingConfig().mode(styles.StackingMode.NORMAL))
    )


def named_bars(title: str, description: str, sql: str, *, span: int = 12) -> timeseries.Panel:
    """For a query made by `counts_over_time`."""
    return bars(title, description, sql, span=span).display_name("${__field.labels.series}")


def verdict_bars(title: str, description: str, source: str) -> timeseries.Panel:
    return bars(title, description, over_time(BY_VERDICT, source))


def verdict_figures(title: str, description: str, source: str, *, span: int = 12) -> stat.Panel:
    return figures(title, description, f"SELECT {BY_VERDICT}, {SHARES} FROM {source}", span=span)


def rows(
    title: str, description: str, sql: str, *links: Link, units: Mapping[str, str] | None = None, span: int = 12
) -> table.Panel:
    panel = (
        _described(table.Panel(), title, description, f"{sql} LIMIT {ROWS}", COUNT, span, 9)
        .cell_options(styles.TableAutoCellOptions())
        .inspect(True)
        # Without this unit, a name such as 007 is shown, and linked to, as a number.
        .override_by_field_type("string", [Property("unit", "string")])
        .override_by_field_type("time", [Property("unit", "dateTimeAsIso")])
        .override_by_regexp(f"/^({'|'.join(COLOURS)})$/", [Property("custom.cellOptions", {"type": "color-text"})])
    )
    if "AS Verdict" in sql:
        words = {verdict: {"color": colour} for verdict, colour in COLOURS.items()}
        mapping = Property("mappings", [{"type": "value", "options": words}])
        panel.override_by_name("Verdict", [mapping, Property("custom.cellOptions", {"type": "color-text"})])
    for column, unit in (units or {}).items():
        panel.override_by_name(column, [Property("unit", unit)])
    for column, label, url in links:
        panel.override_by_name(column, [Property("links", [{"title": label, "url": url, "targetBlank": True}])])
    return panel


def verdicts_by(title: str, description: str, column: str, expression: str, source: str, **filters: str) -> table.Panel:
    """Each count leads to its findings. `column` and `filters` are the queue's."""
    name = column.capitalize()
    sql = f"SELECT {expression}, {BY_VERDICT}, {SHARES} FROM {source} GROUP BY {name} ORDER BY blocked DESC, {name}"
    links = [to_queue(verdict, verdict=verdict, **{column: cell(name)}, **filters) for verdict in VERDICTS]
    return rows(title, description, sql, *links)


def reasons(title: str, description: str, source: str, *, span: int = 12) -> table.Panel:
    sql = f"""
        SELECT `check` AS `Check`, reason AS Reason, verdict AS Verdict, sum(findings) AS Findings,
        any(action) AS Action FROM {source}
        GROUP BY `check`, reason, verdict ORDER BY Findings DESC, `check`, reason, verdict"""
    link = to_queue("Reason", verdict=cell("Verdict"), check=cell("Check"), reason=cell("Reason"))
    return rows(title, description, sql, link, span=span)


def latest(title: str, description: str, condition: str) -> table.Panel:
    source = findings(f"{condition} AND {among_the_first(ROWS, condition, 'DESC')}")
    sql = f"""
        SELECT time AS Time, id AS Finding, conversation AS Conversation, {AGENT}, {TOOL}, verdict AS Verdict,
        reason AS Reason, message AS Message FROM {source} ORDER BY time DESC, id"""
    return rows(title, f"{description} The newest {ROWS}.", sql, TO_FINDING, TO_CONVERSATION, span=24)


def explained(check: str, *names: str) -> str:
    return " ".join(f"`{name}`: {REASONS[check, name].explanation}" for name in names)
