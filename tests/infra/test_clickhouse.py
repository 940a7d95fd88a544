"""The stack's ClickHouse accounts, loaded into the real engine. chDB has one user, so each account takes its place."""

import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.dashboards.grafana import PANELS, RULES, VARIABLES, Viewer
from tests.system.cluster import toolwitness

pytestmark = pytest.mark.system

CONFIG = Path(__file__).parents[2] / "infra/clickhouse"
QUERY = "import chdb, sys; print(chdb.connect('store').query(sys.argv[1]), end='')"


def become(account, folder):
    """chDB reads the config.xml of its working directory."""
    root = ElementTree.parse(CONFIG / "users.xml").getroot()
    users, user = root.find("users"), root.find(f"users/{account}")
    users.clear()
    users.append(user)
    user.tag, user.find("password").attrib = "default", {}
    ElementTree.SubElement(root.find("profiles"), "default")
    ElementTree.SubElement(ElementTree.SubElement(root, "quotas"), "default")
    # chDB cannot be given the server setting that this one needs.
    constraint = root.find("profiles/reader/constraints/max_execution_time")
    constraint.remove(constraint.find("changeable_in_readonly"))
    ElementTree.ElementTree(root).write(folder / "users.xml")
    (folder / "config.xml").write_text(f"<clickhouse><users_config>{folder}/users.xml</users_config></clickhouse>")


def query(sql, folder):
    return subprocess.run([sys.executable, "-c", QUERY, sql], cwd=folder, capture_output=True, text=True)


def test_the_writer_can_found_and_fill_the_store_and_the_reader_can_only_read_it(tmp_path):
    become("writer", tmp_path)
    demo = toolwitness("demo", "--store=store", cwd=tmp_path)
    assert demo.returncode == 0, demo.stderr
    assert "ACCESS_DENIED" in query("DROP TABLE toolwitness.stored_events", tmp_path).stderr

    become("reader", tmp_path)
    assert int(query("SELECT count() FROM toolwitness.findings", tmp_path).stdout) > 0
    grafanas = [panel["targets"][0]["rawSql"] for panel in PANELS.values()]
    grafanas += [*RULES.values(), *(VARIABLES[name]["query"]["rawSql"] for name in ("agent", "tool"))]
    dashboards = query(Viewer(None, 0, 2**32 - 1).expand(";".join(["USE toolwitness", *grafanas])), tmp_path)
    assert (dashboards.returncode, dashboards.stderr) == (0, "")
    assert "ACCESS_DENIED" in query("INSERT INTO toolwitness.stored_policies VALUES ('a', 'b')", tmp_path).stderr


def test_the_writer_can_restore_an_earlier_format_into_a_store_from_init(tmp_path):
    become("writer", tmp_path)
    backup = Path(__file__).parents[1] / "compatibility/stores/format-7/backup.zip"
    for command in (["init"], ["restore", str(backup)], ["verify"]):
        done = toolwitness(*command, "--store=store", cwd=tmp_path)
        assert (done.returncode, "ACCESS_DENIED" in done.stderr) == (0, False), done.stderr


def test_there_is_no_account_without_a_password_from_the_environment():
    users = ElementTree.parse(CONFIG / "users.xml").find("users")
    assert "remove" in users.find("default").attrib
    assert {user.tag: user.find("password").attrib for user in users if user.tag != "default"} == {
        "writer": {"from_env": "CLICKHOUSE_WRITER_PASSWORD"},
        "reader": {"from_env": "CLICKHOUSE_READER_PASSWORD"},
    }


def test_the_servers_log_tables_are_removed_or_expire():
    logs = {log.tag: log for log in ElementTree.parse(CONFIG / "server.xml").getroot() if log.tag.endswith("_log")}
    assert logs.keys() >= {"trace_log", "text_log", "metric_log", "asynchronous_metric_log", "part_log", "query_log"}
    assert [name for name, log in logs.items() if not (log.get("remove") or log.findtext("ttl"))] == []


def test_the_reader_may_send_queries_as_long_as_those_of_verify_and_replay(tmp_path):
    become("reader", tmp_path)
    settings = query("SELECT getSetting('max_query_size'), getSetting('select_sequential_consistency')", tmp_path)
    assert settings.stdout.strip() == f"{64 * 2**20},1"
