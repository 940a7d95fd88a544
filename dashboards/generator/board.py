"""What every dashboard has: its variables, and links to the others."""

from grafana_foundation_sdk.builders import dashboard
from grafana_foundation_sdk.cog.builder import Builder
from grafana_foundation_sdk.models import dashboard as models

from dashboards.generator.queries import ALL, DATASOURCE, IN_RANGE, options

TAG = "toolwitness"
REVIEW_URL = "http://127.0.0.1:4318"


def _variable(column: str) -> dashboard.QueryVariable:
    names = f"(SELECT DISTINCT {column} FROM {IN_RANGE})"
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


def _text_box(name: str, description: str) -> dashboard.TextBoxVariable:
    """For what has too many values for a list."""
    box = dashboard.TextBoxVariable(name).label(name.capitalize()).description(description)
    return box.default_value("").current(models.VariableOption(text="", value=""))


def board(name: str, title: str, description: str, *panels: Builder[models.Panel]) -> models.Dashboard:
    pages = (
        dashboard.TextBoxVariable("review_url")
        .label("Review pages")
        .description("Where your browser reaches `toolwitness serve`, with no slash at the end.")
        .default_value(REVIEW_URL)
        .current(models.VariableOption(text=REVIEW_URL, value=REVIEW_URL))
    )
    user = _text_box("user", "One user's id, or nothing for all.")
    label = _text_box("label", "One label, as name=value, or nothing for all.")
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
        .variables([*map(_variable, ("agent", "tool", "release", "environment")), user, label, pages])
        .link(others.include_vars(True).keep_time(True))
    )
    for number, panel in enumerate(panels, 1):
        panel.build().id_val = number
        builder.with_panel(panel)
    return builder.build()
