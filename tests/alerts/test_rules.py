import re

import pytest

from tests import builders as b
from tests.alerts.install import ASK, Install, broken, failing, sound, stuck
from tests.audit.stores import Clock
from toolwitness.alerts.rules import evaluate
from toolwitness.demo import load_week
from toolwitness.readers.records import read_record
from toolwitness.store import Store
from toolwitness.store.reads.totals import select_hours
from toolwitness.store.writes.totals import add_up

BROKEN, SOUND = broken(), sound()


@pytest.fixture
def install(database):
    return Install(database)


def test_a_new_install_catches_a_flood_but_not_three_events_and_it_passes(install):
    assert install.firing() == {}
    install.send(BROKEN, 3)
    assert list(install.firing()) == ["problem_new"]
    install.send(BROKEN, 40)
    assert install.firing()["block_spike"].summary.startswith("43 blocks in the last ")
    install.clock.advance(31 * 60)
    assert list(install.firing()) == ["problem_new"]


def test_more_traffic_with_the_same_share_of_blocks_is_no_spike(install):
    for scale in (1, 10):
        install.clock.advance(3600)
        install.send(BROKEN, 60 * scale)
        install.send(SOUND, 140 * scale)
    assert list(install.firing()) == ["problem_new"]


def test_timeouts_count_when_they_are_judged(install):
    install.send([b.call()], 40)
    install.clock.advance(3 * 3600)
    install.auditor.audit([], watermarks={0: install.clock.now})
    alert = install.firing()["unobservable_spike"]
    assert alert.labels == {"check": "pairing", "reason": "result_not_seen", "agent": "planner", "environment": ""}


def test_importing_old_files_pages_nobody_but_importing_the_last_minutes_does(install):
    install.send(BROKEN, 50, age=86_400, imported=True)
    install.auditor.audit([read_record(b"junk %d" % n, "f:1", install.clock.now) for n in range(50)], imported=True)
    assert install.firing() == {}
    install.send(BROKEN, 50, age=120, imported=True)
    assert list(install.firing()) == ["block_spike", "tool_error_spike"]


def test_a_spike_names_its_largest_problems_for_each_agent_and_environment(install):
    for number, tool in enumerate(["a", "b", "c", "d"], 1):
        install.send(broken(tool), 10 * number, environment="production")
    install.send(stuck(), 20, agent="coder", environment="staging")
    alerts = {(each.labels["agent"], each.labels["environment"]): each for each in install.alerts("block_spike")}
    assert alerts.keys() == {("planner", "production"), ("coder", "staging")}
    summary = alerts["planner", "production"].summary
    assert re.findall(r"the tool (\w) of the agent planner .*?: (\d+)", summary) == [
        ("d", "40"),
        ("c", "30"),
        ("b", "20"),
    ]
    assert summary.startswith("100 blocks") and summary.endswith("And 1 more.")


def test_a_spike_that_is_spread_thinly_over_agents_is_one_alert(install):
    agents = [f"agent{n}" for n in range(12)]
    install.auditor.audit(
        [each for name in agents for each in install.records(BROKEN, 3, agent=name, environment="eu")]
    )
    [alert] = install.alerts("block_spike")
    assert alert.labels == {"agent": "(several)", "environment": "eu"}
    assert alert.summary.startswith("36 blocks") and alert.summary.endswith("And 9 more.")
    assert "agent" not in alert.path


def test_a_tools_errors_are_compared_with_its_own_usual_rate(install):
    install.send(failing("flaky"), 100)
    for tool in "flaky", "steady":
        install.send(sound(tool), 150)
    install.clock.advance(3600)
    for tool in "flaky", "steady":
        install.send(failing(tool), 20)
        install.send(sound(tool), 30)
    [alert] = install.alerts("tool_error_spike")
    assert alert.summary.startswith("20 calls of the tool steady failed in the last ")
    assert "among 50 with a known outcome" in alert.summary


def test_conversations_that_were_mended_are_not_counted_as_stuck(install):
    install.send([*stuck(), {"type": "model.call", "request": {"messages": [ASK]}}], 30)
    assert "stuck_spike" not in install.firing()
    install.send(stuck(), 25)
    [alert] = install.alerts("stuck_spike")
    assert alert.summary.startswith("25 conversations became stuck") and "among 55 active" in alert.summary
    assert re.search("left without its result.*: 25 findings", alert.summary)


def test_an_agent_that_begins_to_name_its_environment_is_not_silent(install):
    for _ in range(20):
        install.clock.advance(60)
        install.send(SOUND, 1)
    install.clock.advance(20 * 60)
    assert list(install.firing()) == ["agent_silent"]
    install.send(SOUND, 1, environment="production")
    assert install.firing() == {}


@pytest.mark.system
def test_the_demos_spike_names_its_tool(database):
    now = Clock().now
    load_week(Store.on(database).audit, now)
    alerts = evaluate(database, now)
    add_up(database, select_hours(database))
    assert evaluate(database, now) == alerts
    [alert] = [alert for alert in alerts if alert.rule == "generic_reducer_spike"]
    assert alert.labels == {"tool": "search_tickets", "agent": "support", "environment": "production"}
    assert "too large, in the tool search_tickets of the agent support (stopped)" in alert.summary
    assert "tool=search_tickets" in alert.path
