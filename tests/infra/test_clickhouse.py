"""The stack's ClickHouse accounts and settings, on ClickHouse's own listener."""

from contextlib import closing
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.cli.invoke import call, result, run, write
from tests.dashboards.grafana import PANELS, RULES, VARIABLES, Viewer
from tests.store.listener import INFRA as CONFIG
from tests.store.listener import Listener
from toolwitness.store.engine.clients import connect
from toolwitness.store.errors import StoreError

pytestmark = pytest.mark.system


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Listener(tmp_path / "clickhouse") as server:
        yield server


def account(server, name):
    return closing(connect(server.url_of(name), create=False))


def test_the_writer_can_found_and_fill_the_store_and_the_reader_can_only_read_it(server):
    run("demo", f"--store={server.url}")
    with account(server, "writer") as writer, pytest.raises(StoreError, match="ACCESS_DENIED"):
        writer.command("DROP TABLE stored_events")

    grafanas = [panel["targets"][0]["rawSql"] for panel in PANELS.values()]
    grafanas += [*RULES.values(), *(VARIABLES[name]["query"]["rawSql"] for name in ("agent", "tool"))]
    with account(server, "reader") as reader:
        assert list(reader.rows("SELECT count() > 0 FROM findings")) == [(1,)]
        for query in grafanas:
            list(reader.rows(Viewer(None, 0, 2**32 - 1).expand(query)))
        with pytest.raises(StoreError, match="ACCESS_DENIED"):
            reader.command("INSERT INTO stored_policies VALUES ('a', 'b')")


def test_the_writer_can_restore_an_earlier_format_into_a_store_from_init_and_the_reader_verifies_it(server):
    backup = Path(__file__).parents[1] / "compatibility/stores/format-7/backup.zip"
    for command in (["init"], ["restore", backup], ["verify"]):
        run(*command, f"--store={server.url}")
    run("verify", f"--store={server.url_of('reader')}")


def test_a_readers_query_that_needs_too_much_fails_alone(server, tmp_path):
    run("init", f"--store={server.url}")
    with account(server, "reader") as reader:
        with pytest.raises(StoreError, match="MEMORY_LIMIT_EXCEEDED"):
            list(reader.rows("SELECT length(groupArray(repeat('x', 100000 + number % 2))) FROM numbers(30000)"))
        with pytest.raises(StoreError, match="READONLY"):
            list(reader.rows("SELECT 1 SETTINGS max_memory_usage = 0"))
        assert list(reader.rows("SELECT 1 SETTINGS max_execution_time = 30")) == [(1,)]  # as Grafana's plugin does
    run("import", write(tmp_path / "events.jsonl", call(), result()), f"--store={server.url}")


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


def test_the_reader_may_send_queries_as_long_as_those_of_verify_and_replay(server):
    run("init", f"--store={server.url}")
    with account(server, "reader") as reader:
        settings = reader.rows("SELECT getSetting('max_query_size'), getSetting('select_sequential_consistency')")
        assert list(settings) == [(64 * 2**20, 1)]
