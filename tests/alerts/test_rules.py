import pytest

from tests import builders as b
from tests.audit.stores import Clock
from toolwitness.alerts.rules import evaluate
from toolwitness.audit.auditor import Auditor
from toolwitness.demo import load_week
from toolwitness.events.times import SECOND
from toolwitness.findings.policy import Policy
from toolwitness.readers.records import read_record
from toolwitness.store import Store

BROKEN = [b.call(arguments=b.CUT_ARGUMENTS), b.result(is_error=True)]
SOUND = [b.call(), b.result()]


class Install:
    def __init__(self, database):
        self.database, self.clock, self.sent = database, Clock(), 0
        self.auditor = Auditor(Store.on(database).audit, Policy(), clock=self.clock)

    def send(self, steps, times, *, age=0, imported=False):
        names = [f"c{self.sent + n}" for n in range(times)]
        self.sent += times
        stamped = [step | {"time": self.clock.now // SECOND - age} for step in steps]
        records = b.records_of(event for name in names for event in b.events_of(stamped, name))
        self.auditor.audit(records, imported=imported)

    def firing(self):
        return {alert.rule: alert for alert in evaluate(self.database, self.clock.now)}


@pytest.fixture
def install(database):
    return Install(database)


def test_a_new_install_catches_a_flood_but_not_three_events_and_it_passes(install):
    assert install.firing() == {}
    install.send(BROKEN, 3)
    assert install.firing() == {}
    install.send(BROKEN, 40)
    assert install.firing()["block_spike"].summary.startswith("43 blocks in the last ")
    install.clock.advance(31 * 60)
    assert install.firing() == {}


def test_more_traffic_with_the_same_share_of_blocks_is_no_spike(install):
    for scale in (1, 10):
        install.clock.advance(3600)
        install.send(BROKEN, 60 * scale)
        install.send(SOUND, 140 * scale)
    assert install.firing() == {}


def test_timeouts_count_when_they_are_judged(install):
    install.send([b.call()], 40)
    install.clock.advance(3 * 3600)
    install.auditor.audit([], watermarks={0: install.clock.now})
    alert = install.firing()["unobservable_spike"]
    assert alert.labels == {"check": "pairing", "reason": "result_not_seen"}


def test_importing_old_files_pages_nobody_but_importing_the_last_minutes_does(install):
    install.send(BROKEN, 50, age=86_400, imported=True)
    install.auditor.audit([read_record(b"junk %d" % n, "f:1", install.clock.now) for n in range(50)], imported=True)
    assert install.firing() == {}
    install.send(BROKEN, 50, age=120, imported=True)
    assert list(install.firing()) == ["block_spike"]


def test_the_demos_spike_names_its_tool(database):
    now = Clock().now
    load_week(Store.on(database).audit, now)
    [alert] = [alert for alert in evaluate(database, now) if alert.rule == "generic_reducer_spike"]
    assert alert.labels == {"tool": "search_tickets"}
    assert "search_tickets" in alert.summary
    assert "tool=search_tickets" in alert.path
