"""`make dashboards`: Grafana's Go SDK reads the files, and the plugin's driver runs their queries."""

import json
import subprocess
import time
from pathlib import Path

import pytest

from tests.cli.invoke import run
from tests.dashboards.grafana import PANELS, RULES, VARIABLES, Viewer
from tests.store.listener import PASSWORDS, Listener

pytestmark = pytest.mark.slow

BOARDS = sorted((Path(__file__).parents[2] / "dashboards/json").glob("*.json"))


@pytest.fixture(scope="module")
def go(tmp_path_factory):
    program = tmp_path_factory.mktemp("go") / "main"
    subprocess.run(["go", "build", "-o", program, "."], cwd=Path(__file__).parent / "go", check=True)
    return lambda *words, input="": subprocess.run([program, *words], input=input, capture_output=True, text=True)


def test_the_strict_decoder_takes_every_dashboard_and_refuses_an_unknown_field(go, tmp_path):
    assert (len(BOARDS), go("decode", *BOARDS).stderr) == (7, "")
    (tmp_path / "wrong.json").write_text(BOARDS[0].read_text().replace('"gridPos"', '"gridPosition"', 1))
    assert "gridPosition" in go("decode", tmp_path / "wrong.json").stderr


def test_the_reader_runs_every_panel_variable_and_rule_over_the_native_port(go, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    queries = [panel["targets"][0]["rawSql"] for panel in PANELS.values()]
    queries += [*(each["query"]["rawSql"] for each in VARIABLES.values() if each["type"] == "query"), *RULES.values()]
    viewer = Viewer(None, int(time.time()) - 8 * 86_400, int(time.time()) + 3600)
    with Listener(tmp_path / "clickhouse") as server:
        run("demo", f"--store={server.url}")
        account = f"127.0.0.1:{server.native_port}", "toolwitness", "reader", PASSWORDS["reader"]
        ran = go("query", *account, input=json.dumps(list(map(viewer.expand, queries))))
    rows = list(map(int, ran.stdout.split()))
    assert (ran.stderr, len(rows)) == ("", len(queries))
    assert sum(map(bool, rows)) > len(PANELS) * 0.9
