import subprocess
from html import escape
from urllib.request import urlopen

import pytest
from confluent_kafka import Producer

from tests import builders as b
from tests.alerts.receivers import headlines, inbox
from tests.brokers import mock_cluster
from tests.cli.invoke import call, run, run_json, write
from tests.system.serving import COMMAND, serve
from toolwitness.audit.auditor import Auditor, wall_clock
from toolwitness.events.times import HOUR, to_rfc3339
from toolwitness.findings.policy import Policy
from toolwitness.store import open_store

TOOL = "<b>search</b>"


@pytest.fixture
def hook(monkeypatch, tmp_path):
    with inbox() as server:
        monkeypatch.setenv("TOOLWITNESS_ALERT_WEBHOOK", server.url)
        monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
        yield server


def flood(location=".toolwitness"):
    calls = [f"c{number}" for number in range(60)]
    steps = [
        step for each in calls for step in (b.call(each, tool=TOOL), b.result(each), b.reduction(each, generic=True))
    ]
    events = [event | {"time": to_rfc3339(wall_clock())} for event in b.events_of(steps)]
    with open_store(location, create=True) as store:
        Auditor(store.audit, Policy(call_timeout=0)).audit(b.records_of(events), watermarks={0: wall_clock() + HOUR})


def test_a_flood_exits_1_and_is_told_once(hook):
    flood()
    assert TOOL in run("alerts", exits=1).output
    told = headlines(hook)
    alerts = run_json("alerts", exits=1)
    assert TOOL in [alert["labels"].get("tool") for alert in alerts]
    assert headlines(hook) == told and len(told) == 1


def test_a_failed_delivery_exits_2_without_showing_the_url(hook):
    flood()
    hook.status = 403
    output = run("alerts", exits=2).output
    assert "HTTP 403" in output and "hush" not in output


def test_a_store_that_cannot_be_opened_is_told_once_and_resolved(hook, tmp_path):
    for _ in range(2):
        assert "There is no store" in run("alerts", exits=2).output
    run("import", write(tmp_path / "events.jsonl", call()))
    assert run("alerts").output == "No alert is firing.\n"
    assert [line.partition(":")[0] for line in headlines(hook)] == ["*Firing", "*Resolved"]


def test_a_mistyped_webhook_is_refused_unquoted(monkeypatch):
    monkeypatch.setenv("TOOLWITNESS_ALERT_WEBHOOK", "hooks.example.com/hush")
    output = run("alerts", exits=2).output
    assert "alert_webhook is not valid" in output and "hush" not in output


@pytest.mark.system
def test_serve_notifies_and_shows_what_fires_and_the_command_does_not_repeat_it(hook):
    flood()
    with serve() as process:
        assert hook.heard.wait(60)
        assert "Alerts firing" in process.stderr.readline()
        told, site = headlines(hook), f"http://127.0.0.1:{process.port}"
        assert f"<{site}/queue?" in hook.bodies[0]["text"]
        with urlopen(site, timeout=60) as response:
            page = response.read().decode()
        assert 'data-alert="generic_reducer_spike"' in page and escape(TOOL) in page and TOOL not in page
        run("alerts", exits=1)
    assert headlines(hook) == told


@pytest.mark.system
def test_serve_with_kafka_evaluates_the_workers_store(hook, store_url):
    flood(store_url)
    with mock_cluster() as broker:
        Producer({"bootstrap.servers": broker}).list_topics("toolwitness.events", timeout=10)  # which creates it
        arguments = ["serve", "--port", "0", "--kafka", broker, "--store", store_url]
        with subprocess.Popen([*COMMAND, *arguments]) as process:
            try:
                assert hook.heard.wait(60)
                process.terminate()
                assert process.wait(60) == 0
            finally:
                process.kill()
    assert headlines(hook)[0].startswith("*Firing")


def test_a_test_alert_needs_no_store_and_a_failure_is_told(hook, monkeypatch):
    assert "webhook took" in run("alerts", "--test").stdout
    assert headlines(hook) == ["*Firing: This is a test alert*"]
    monkeypatch.delenv("TOOLWITNESS_ALERT_WEBHOOK")
    assert "nobody to tell" in run("alerts", "--test", exits=2).stderr


def test_many_alerts_are_folded_into_a_few_lines_of_plain_words(hook):
    now = to_rfc3339(wall_clock())
    calls = (b.call(f"c{n}", arguments=b.CUT_ARGUMENTS, agent=f"agent-{n}", time=now) for n in range(9))
    with open_store(".toolwitness", create=True) as store:
        Auditor(store.audit, Policy()).audit(b.records_of(b.events_of(calls)))
    said = run("alerts", exits=1).stdout
    assert "A call has broken arguments, in the tool ferries of the agent agent-" in said
    assert "Do not run the call." in said and "7 more: A problem is new (agent-" in said
    assert len(said.splitlines()) < 15 and len(hook.bodies) == 1
