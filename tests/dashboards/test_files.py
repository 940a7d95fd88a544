"""The committed dashboards and rules, as files."""

import re

import pytest
import yaml

from dashboards.generator.files import generated_files
from tests.dashboards.grafana import BOARDS, FOLDER, GROUP, PANELS, overrides
from toolwitness.alerts.rules import RULES


def test_the_committed_files_are_a_fresh_generation():
    committed = {path.relative_to(FOLDER).as_posix(): path.read_text() for path in FOLDER.rglob("*.json")}
    assert committed == generated_files(), "Run: python -m dashboards.generator"


@pytest.mark.parametrize("name", BOARDS)
def test_a_dashboard_has_the_variables_and_carries_them_to_the_others(name):
    board = BOARDS[name]
    assert board["templating"] == BOARDS["overview"]["templating"]
    names = [variable["name"] for variable in board["templating"]["list"]]
    assert names == ["agent", "tool", "release", "environment", "user", "label", "review_url"]
    [link] = board["links"]
    assert (link["tags"], link["includeVars"], link["keepTime"]) == (board["tags"], True, True)


@pytest.mark.parametrize("name", BOARDS)
def test_panels_fill_the_grid_without_overlap(name):
    cells = [
        (x, y)
        for place in (panel["gridPos"] for panel in BOARDS[name]["panels"])
        for x in range(place["x"], place["x"] + place["w"])
        for y in range(place["y"], place["y"] + place["h"])
    ]
    assert sorted(cells) == [(x, y) for x in range(24) for y in range(len(cells) // 24)]
    assert len({panel["id"] for panel in BOARDS[name]["panels"]}) == len(BOARDS[name]["panels"])


def test_every_panel_is_described_and_reads_the_provisioned_datasource():
    [source] = yaml.safe_load((FOLDER / "provisioning/datasources/toolwitness.yaml").read_text())["datasources"]
    for panel in PANELS.values():
        assert panel["description"] and panel["fieldConfig"]["defaults"]["unit"]
        assert panel["datasource"] == {"type": source["type"], "uid": source["uid"]}


def test_each_verdict_has_one_colour_of_its_own():
    used = {
        (matcher, colour["fixedColor"])
        for panel in PANELS.values()
        for matcher, colour in overrides(panel, "color").items()
    }
    verdicts = {"blocked": "red", "unobservable": "yellow", "passed": "green"}
    assert {(matcher, colour) for matcher, colour in used if colour in verdicts.values() or "/" in matcher} == {
        (f"/^{verdict}( share)?$/", colour) for verdict, colour in verdicts.items()
    }


def test_tables_show_text_as_text():
    for panel in (panel for panel in PANELS.values() if panel["type"] == "table"):
        cells = [panel["fieldConfig"]["defaults"]["custom"]["cellOptions"]]
        cells += overrides(panel, "custom.cellOptions").values()
        assert {cell["type"] for cell in cells} <= {"auto", "color-text"}
        assert overrides(panel, "unit")["string"] == "string"


def test_no_query_has_settings_of_its_own_or_reads_originals():
    for name, panel in PANELS.items():
        sql = panel["targets"][0]["rawSql"]
        assert "SETTINGS" not in sql
        assert not re.search(r"\boriginal\b", sql) or "FROM repair_actions" in sql, name


def test_every_rule_is_evaluated_each_minute_and_alerts_on_an_error_but_not_on_no_data():
    assert GROUP["interval"] == "1m"
    assert [rule["title"] for rule in GROUP["rules"]] == [rule.title for rule in RULES]
    for provisioned, rule in zip(GROUP["rules"], RULES, strict=True):
        assert (provisioned["noDataState"], provisioned["execErrState"]) == ("OK", "Alerting")
        assert re.fullmatch(r"[\w-]{1,40}", provisioned["uid"])
        assert rule.sql("$__toTime") in provisioned["data"][0]["model"]["rawSql"]
