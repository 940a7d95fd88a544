"""What infra/projects.py writes."""

import json
from contextlib import closing

import pytest
import yaml

from infra.projects import write_stack
from tests.cli.invoke import run
from tests.store.listener import Listener
from toolwitness.store.engine.clients import connect
from toolwitness.store.errors import StoreError

VARIABLES = ["CLICKHOUSE_READER_PAYMENTS_PASSWORD", "CLICKHOUSE_READER_PEOPLE_TEAM_PASSWORD"]


@pytest.fixture
def made(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "toolwitness.toml").write_text("[projects.payments]\n[projects.people-team]\n")
    assert write_stack(tmp_path) == VARIABLES
    return tmp_path / "projects"


def test_a_projects_account_reads_its_database_and_no_other(made, monkeypatch):
    for name in VARIABLES:
        monkeypatch.setenv(name, name)
    with Listener(made / "clickhouse", more_accounts=made / "users.xml") as server:
        run("init", f"--store={server.url}")
        url = f"http://reader_people-team:{VARIABLES[1]}@{server.address}"
        assert run("sql", "--project=people-team", f"--store={url}", "SELECT count() FROM findings").stdout
        with closing(connect(f"{url}/toolwitness_people-team", create=False)) as database:
            for other in "toolwitness", "toolwitness_payments":
                with pytest.raises(StoreError, match="ACCESS_DENIED"):
                    list(database.rows(f"SELECT count() FROM {other}.findings"))


def test_a_projects_dashboards_and_rules_use_only_its_own_data_source_and_pages(made):
    [source] = yaml.safe_load((made / "provisioning/datasources/toolwitness-payments.yaml").read_text())["datasources"]
    assert (source["jsonData"]["username"], source["jsonData"]["defaultDatabase"]) == (
        "reader_payments",
        "toolwitness_payments",
    )
    assert (source["secureJsonData"]["password"], source["isDefault"]) == (f"${VARIABLES[0]}", False)
    fields, files = [], [*made.glob("dashboards/payments/*"), made / "provisioning/alerting/toolwitness-payments.json"]
    for file in files:
        json.loads(file.read_text(), object_hook=lambda each: fields.extend(each.items()))
    uids = {value for key, value in fields if key in ("uid", "datasourceUid")} - {"__expr__"}
    assert (len(files), source["uid"] in uids) == (8, True)
    assert all(uid.startswith(source["uid"]) and len(uid) <= 40 for uid in uids)
    assert all(value.startswith("${review_url:raw}/p/payments/") for key, value in fields if key == "url" and value)
    assert ("project", "payments") in fields
