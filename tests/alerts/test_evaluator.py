import asyncio
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.alerts.install import Install, broken, incident
from tests.alerts.receivers import SITE, Scene, headlines, inbox, spike
from toolwitness.alerts import delivery, evaluator
from toolwitness.alerts.alertmanager import Alertmanager
from toolwitness.alerts.webhook import Webhook
from toolwitness.store.writes.alerts import claim_turn
from toolwitness.stream.background import BackgroundJob
from toolwitness.stream.processor import TimedApp

FIRING, RESOLVED = "*Firing: Spike* (tool search)", "*Resolved: Spike* (tool search)"
OUTAGE = [f"*{state}: The alert rules cannot be evaluated*" for state in ("Firing", "Resolved")]


@pytest.fixture
def hook():
    with inbox() as server:
        yield server


@pytest.fixture
def manager():
    with inbox() as server:
        yield server


@pytest.fixture
def scene(database, tmp_path, hook, manager):
    return Scene(database, tmp_path, Webhook(hook.url, SITE), Alertmanager(manager.url, SITE))


def test_a_figure_at_the_threshold_is_told_once_on_firing_and_once_on_resolving(scene, hook, database):
    for _ in range(2):
        scene.evaluate(spike())
        scene.evaluate()
        assert scene.evaluate().firing
    assert scene.clear() == ([], [])
    assert headlines(hook) == [FIRING, RESOLVED]
    assert hook.bodies[0]["text"].splitlines()[1:] == [
        "40 results of search.",
        "Narrow it.",
        f"<{SITE}/queue?tool=x&amp;generic=1|Open in toolwitness>",
    ]
    told = {"webhook": "resolved", "alertmanager": "resolved"}
    assert list(database.rows("SELECT state, labels, told FROM alerts")) == [("resolved", {"tool": "search"}, told)]


def test_alertmanager_is_refreshed_with_the_same_start_and_a_later_end(scene, manager):
    scene.evaluate(spike())
    scene.evaluate(spike())
    [first], [second] = manager.bodies
    assert first["startsAt"] == second["startsAt"] < first["endsAt"] < second["endsAt"]


def test_failed_deliveries_arrive_later_in_order_and_the_other_receiver_gets_no_repeat(scene, hook, manager):
    hook.status = 404
    [failure] = scene.evaluate(spike()).failures
    assert "HTTP 404" in failure and "hush" not in failure
    scene.clear()
    manager.bodies.clear()
    hook.status = 200
    scene.evaluate()
    assert manager.bodies == []
    scene.evaluate(spike())
    assert headlines(hook) == [FIRING, RESOLVED, FIRING]


@pytest.mark.parametrize(("status", "attempts"), [(503, 2), (307, 1)])
def test_a_busy_receiver_is_asked_again_and_a_redirect_is_not_followed(hook, status, attempts):
    hook.status = status
    with pytest.raises(delivery.DeliveryError, match=str(status)):
        delivery.post(hook.url, {})
    assert hook.attempts == attempts


def test_delivery_goes_through_the_proxy_of_the_environment(monkeypatch):
    for name in "http_proxy", "https_proxy", "no_proxy", "NO_PROXY":
        monkeypatch.delenv(name, raising=False)
    with inbox() as proxy:
        for name in "HTTP_PROXY", "HTTPS_PROXY":
            monkeypatch.setenv(name, f"http://127.0.0.1:{proxy.server_port}")
        delivery.post("http://hook.invalid/x", {})  # the proxy forwards nothing
        with pytest.raises(delivery.DeliveryError, match="Proxy"):
            delivery.post("https://hook.invalid/x", {})
        assert proxy.targets == ["http://hook.invalid/x", "hook.invalid:443"]


def test_one_incident_is_a_few_messages_that_leave_no_alert_out(scene, hook, database):
    install = Install(database)
    for _ in incident(install):
        scene.follow(install)
    assert len(hook.bodies) == 2
    install.send(broken(), 1, environment="staging")
    scene.follow(install)
    assert "environment staging" in headlines(hook)[2]  # it does not wait for production's
    for minutes in 2, 21, 2, 2, 2, 2, 2, 5, 120, 5:
        install.clock.advance(minutes * 60)
        scene.follow(install)
    [(alerts, told)] = database.rows("SELECT count(), countIf(told['webhook'] = 'resolved') FROM alerts")
    assert alerts == told == 4 * (5 + 2) + 1
    assert len(hook.bodies) <= 6
    assert not any("Resolved: A problem is new" in body["text"] for body in hook.bodies)


def test_a_receiver_that_never_answers_is_given_up_on(monkeypatch):
    monkeypatch.setattr(delivery, "TIMEOUT_SECONDS", 0.05)
    with socket.create_server(("127.0.0.1", 0)) as mute, pytest.raises(delivery.DeliveryError, match="not answer"):
        delivery.post(f"http://127.0.0.1:{mute.getsockname()[1]}", {})


def test_an_outage_is_told_once_and_resolves_nothing_else(scene, hook, manager, database):
    scene.evaluate(spike())
    scene.down = True
    for _ in range(3):
        assert scene.evaluate(after=10).failures == ["The store is down."]
    assert {alert["labels"]["alertname"] for alert in manager.bodies[-1]} == {"spike", "rules_not_evaluated"}
    scene.down = False
    assert [episode.rule for episode in scene.evaluate().firing] == ["spike"]
    scene.evaluate()
    assert headlines(hook) == [FIRING, *OUTAGE]
    assert list(database.rows("SELECT rule FROM alerts WHERE state = 'resolved'")) == [("rules_not_evaluated",)]


def test_evaluators_on_different_machines_send_one_message_between_them(scene, hook, tmp_path):
    with ThreadPoolExecutor() as threads:
        outcomes = list(threads.map(lambda name: scene.evaluate(spike(), file=tmp_path / name), "abc"))
    assert [outcome.failures for outcome in outcomes] == [[], [], []]
    assert headlines(hook) == [FIRING]


def test_nothing_is_sent_in_another_evaluators_turn(scene, hook, database, monkeypatch):
    monkeypatch.setattr(evaluator, "PATIENCE_SECONDS", 0)
    assert claim_turn(database, "another")
    assert "still under way" in scene.evaluate(spike()).failures[0]
    assert hook.bodies == []


def test_a_burst_is_one_short_message(scene, hook, manager):
    scene.evaluate(*(spike(f"tool{number}") for number in range(600)))
    [body] = hook.bodies
    assert "598 more firing: Spike" in body["text"] and len(body["text"]) < 2000
    assert [len(body) for body in manager.bodies] == [500, 100]


def test_the_timer_evaluates_again_after_a_crash():
    async def run():
        watch, calls, again, loop = BackgroundJob("alerts", 0.01), [], asyncio.Event(), asyncio.get_running_loop()

        def evaluate():
            calls.append(None)
            if len(calls) == 1:
                raise RuntimeError
            loop.call_soon_threadsafe(again.set)

        with watch.running(evaluate):
            async with TimedApp([watch.timer]).running():
                await asyncio.wait_for(again.wait(), 30)
        return len(calls)

    assert asyncio.run(run()) >= 2
