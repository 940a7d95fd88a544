"""What every dashboard has: its variables, and links to the others."""

from grafana_foundation_sdk.builders import dashboard
from grafana_foundation_sdk.cog.builder import Builder
from grafana_foundation_sdk.models import dashboard as models

from dashboards.generator.queries import ALL, DATASOURCE, options

TAG = "toolwitness"
REVIEW_URL = "http://127.0.0.1:4318"


def _variable(column: str) -> dashboard.QueryVariable:
    # Read without FINAL, which is costly. At worst, an outdated row adds one more name to the list.
    names = f"(SELECT DISTINCT {column} FROM stored_findings WHERE $__timeFilter(time))"
    return (
        dashboard.QueryVariable(column)
        .label(column.capitalize())
        .description(f"(none) stands for findings that name no {column}.")
        .datasource(DATASOURCE)
        .query({"refId": column, "editorType": "sql", "rawSql": options(column, names)})
        .refresh(models.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .multi(True)
        .allow_custom_value(False)
        .include_all(True)
        .all_value(ALL)
        .current(models.VariableOption(text=["All"], value=["$__all"]))
    )


def board(name: str, title: str, description: str, *panels: Builder[models.Panel]) -> models.Dashboard:
    pages = (
        dashboard.TextBoxVariable("review_url")
        .label("Review pages")
        .description("Where your browser reaches `toolwitness serve`, with no slash at the end.")
        .default_value(REVIEW_URL)
        .current(models.VariableOption(text=REVIEW_URL, value=REVIEW_URL))
    )
    others = dashboard.DashboardLink("Dashboards").type(models.DashboardLinkType.DASHBOARDS).tags([TAG])
    others.build().placement = None  # type: ignore[assignment]  # the SDK's only value hides them in a menu
    builder = (
        dashboard.Dashboard(title)
        .uid(f"{TAG}-{name}")
        .description(description)
        .tags([TAG])
        .readonly()
        .time("now-24h", "now")
        .refresh("5m")
        .tooltip(models.DashboardCursorSync.CROSSHAIR)
        .variables([_variable("agent"), _variable("tool"), pages])
        .link(others.include_vars(True).keep_time(True))
    )
    for number, panel in enumerate(panels, 1):
        panel.build().id_val = number
        builder.with_panel(panel)
    return builder.build()
