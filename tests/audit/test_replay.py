import random

import pytest

from tests import builders as b
from tests.audit import traffic
from tests.audit.stores import Clock, Crash, Crashing, MemoryStore, stored_findings
from toolwitness.audit.auditor import Auditor
from toolwitness.audit.offline import judge_all
from toolwitness.audit.replay import Replay
from toolwitness.findings.policy import Policy


def filled(seed, policy):
    events, log = traffic.conversation(random.Random(seed), "trip", 30), MemoryStore()
    Auditor(log, policy).audit(b.records_of(events), imported=True)
    return log, events


def due(events, policy):
    return sorted(judge_all(b.records_of(events), policy), key=lambda finding: finding.id)


@pytest.mark.parametrize("seed", range(20))
def test_an_unchanged_policy_gives_no_difference_and_a_changed_one_gives_its_own_findings(seed):
    log, events = filled(seed, Policy(cap=70_000))
    before = list(log.progress_rows(["trip"]))
    assert Replay(log, {}).run(["trip"], apply=True) == []
    changes = {"cap": 100, "require_gateway": True}
    preview = Replay(log, changes).run(["trip"], apply=False)
    assert (list(log.progress_rows(["trip"])), stored_findings(log, ["trip"])) == (
        before,
        due(events, Policy(cap=70_000)),
    )
    assert Replay(log, changes).run(["trip"], apply=True) == preview != []
    assert stored_findings(log, ["trip"]) == due(events, Policy(**changes))
    Replay(log, {"cap": 70_000, "require_gateway": False}).run(["trip"], apply=True)
    assert stored_findings(log, ["trip"]) == due(events, Policy(cap=70_000))


@pytest.mark.parametrize("writes", range(4))
def test_an_interrupted_replay_can_be_run_again(writes):
    log, events = filled(1, Policy())
    crashing = Crashing(log)
    crashing.countdown = writes
    with pytest.raises(Crash):
        Replay(crashing, {"cap": 100}).run(["trip"], apply=True)
    Replay(log, {"cap": 100}).run(["trip"], apply=True)
    assert stored_findings(log, ["trip"]) == due(events, Policy(cap=100))
    assert list(log.unfinished()) == []


def test_a_running_auditor_goes_on_under_the_replayed_policy_and_open_waits_stay_open():
    log, clock = MemoryStore(), Clock()
    call, result = b.records_of(b.events_of(b.parallel(30_000)))
    auditor = Auditor(log, Policy(), clock=clock)
    auditor.audit([call])
    assert Replay(log, {"cap": 100}, clock=clock).run(["trip"], apply=True) == []
    auditor.audit([result])
    assert b.only(stored_findings(log, ["trip"]), "size").reason == "single_result_overflow"


def test_a_finding_that_would_wait_only_under_the_new_policy_is_given_at_once():
    log, clock = MemoryStore(), Clock()
    steps = [*b.parallel(40_000, 20_000), b.reduction("a", before=40_000, reason="round_total_overflow", cap=None)]
    Auditor(log, Policy(cap=50_000), clock=clock).audit(b.records_of(b.events_of(steps)))
    assert list(log.unfinished()) == []
    Replay(log, {"cap": 65_000}, clock=clock).run(["trip"], apply=True)
    assert b.only(stored_findings(log, ["trip"]), "reduction").reason == "needless_reduction"
    assert list(log.unfinished()) == []
