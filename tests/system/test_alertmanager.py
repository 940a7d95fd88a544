"""Against the real Alertmanager, which passes what it is told on to a webhook."""

import json
import re
import shutil
import subprocess
from urllib.request import urlopen

import pytest

from tests.alerts.install import Install, broken, incident
from tests.alerts.receivers import SITE, Scene, inbox, spike
from tests.brokers import unavailable
from toolwitness.alerts.alertmanager import Alertmanager
from toolwitness.audit.auditor import wall_clock
from toolwitness.events.times import HOUR

pytestmark = pytest.mark.system


@pytest.fixture
def pager():
    with inbox() as server:
        yield server


@pytest.fixture
def alertmanager(request, tmp_path, pager):
    if not (program := shutil.which("prometheus-alertmanager")):
        unavailable(request, "prometheus-alertmanager")
    route = {"receiver": "pager", "group_wait": "0s", "group_interval": "200ms", "group_by": ["environment"]}
    route["routes"] = [{"matchers": ['environment="staging"', 'agent="planner"'], "receiver": "team"}]
    receivers = [{"name": name, "webhook_configs": [{"url": pager.url}]} for name in ("pager", "team")]
    config = tmp_path / "alertmanager.yml"
    config.write_text(json.dumps({"route": route, "receivers": receivers}))
    flags = [f"--config.file={config}", f"--storage.path={tmp_path / 'data'}"]
    flags += ["--web.listen-address=127.0.0.1:0", "--cluster.listen-address="]
    with subprocess.Popen([program, *flags], stderr=subprocess.PIPE, text=True) as process:
        try:
            said = ""
            while not (listening := re.search(r"Listening on.*(127\.0\.0\.1:\d+)", said)):
                line = process.stderr.readline()
                assert line, f"Alertmanager did not start:\n{said}"
                said += line
            yield f"http://{listening[1]}"
        finally:
            process.kill()


def active(url):
    with urlopen(f"{url}/api/v2/alerts", timeout=30) as response:
        return json.load(response)


def test_an_alert_reaches_alertmanager_and_resolves(alertmanager, pager, database, tmp_path):
    scene = Scene(database, tmp_path, Alertmanager(alertmanager, SITE))
    scene.now -= HOUR  # so that it resolves in Alertmanager's past
    for _ in range(2):
        assert scene.evaluate(spike()).failures == []
    [alert] = active(alertmanager)
    assert alert["labels"] == {"alertname": "spike", "service": "toolwitness", "tool": "search"}
    assert alert["annotations"] == {"summary": "Spike", "description": "40 results of search.", "action": "Narrow it."}
    assert alert["generatorURL"] == f"{SITE}/queue?tool=x&generic=1"
    assert pager.heard.wait(30)
    pager.heard.clear()

    assert scene.clear() == ([], [])
    assert active(alertmanager) == []
    assert pager.heard.wait(30)
    assert [body["status"] for body in pager.bodies] == ["firing", "resolved"]


def test_an_incident_is_one_group_and_another_environment_is_routed_apart(alertmanager, pager, database, tmp_path):
    scene, install = Scene(database, tmp_path, Alertmanager(alertmanager, SITE)), Install(database)
    install.clock.now = wall_clock() - HOUR
    for _ in incident(install):
        pass
    install.send(broken(), 1, environment="staging")
    assert scene.follow(install).failures == []
    while sum(map(len, (latest := {body["receiver"]: body["alerts"] for body in pager.bodies}).values())) < 29:
        assert pager.heard.wait(30)
        pager.heard.clear()
    assert {name: len(alerts) for name, alerts in latest.items()} == {"pager": 28, "team": 1}
    # With no group_wait, the first notification can leave while Alertmanager is still taking the alerts in.
    assert len(pager.bodies) <= 3
    assert len({body["groupKey"] for body in pager.bodies}) == 2
