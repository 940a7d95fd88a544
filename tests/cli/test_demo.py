import shlex
from pathlib import Path

from tests.cli.invoke import run
from toolwitness.demo import INCIDENT

COUNT = ("sql", "SELECT count() FROM events", "--store", ".toolwitness-demo", "--format", "TSV")


def test_the_demo_loads_one_week_outside_the_configured_store_and_its_suggestions_work(monkeypatch):
    monkeypatch.setenv("TOOLWITNESS_STORE", "real")
    lines = run("demo").stdout.splitlines()
    assert [path.name for path in Path().iterdir()] == [".toolwitness-demo"]
    events = int(run(*COUNT).stdout)
    assert f"{events:,} events" in lines[0]
    assert len(lines) < 20
    outcomes = run("sql", "SELECT DISTINCT outcome FROM review_outcomes", *COUNT[2:]).stdout.split()
    assert sorted(outcomes) == ["correct", "disputed", "incorrect", "unsure"]
    decided = "SELECT status, tool FROM problems WHERE status != 'open' ORDER BY status"
    assert run("sql", decided, *COUNT[2:]).stdout.split() == [
        *("acknowledged", "refund_order"),
        *("fixed", "export_csv"),
        *("muted", "search_logs"),
        *("regressed", "get_invoice"),
    ]

    suggested = [shlex.split(line)[1:] for line in lines if line.startswith("  ")]
    outputs = {arguments[0]: run(*arguments).output for arguments in suggested}
    assert "model_not_allowed" in outputs["show"]
    assert INCIDENT in outputs["findings"]
    assert "input_json_delta" in outputs["repair"]
    assert "single_result_overflow" in outputs["replay"]

    assert "already has the synthetic week" in run("demo").stdout
    assert int(run(*COUNT).stdout) == events
