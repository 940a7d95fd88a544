import pytest

from tests import builders as b
from tests.audit.stores import Clock, MemoryStore, stored, stored_findings
from toolwitness.audit.auditor import Auditor
from toolwitness.audit.cache import ConversationCache
from toolwitness.checks import JUDGES
from toolwitness.findings.policy import Policy
from toolwitness.ledger import calls
from toolwitness.subjects.threads import ToolInvocation


@pytest.fixture
def log():
    return MemoryStore()


@pytest.fixture
def clock():
    return Clock()


def records(*steps, conversation="trip"):
    return b.records_of(b.events_of(steps, conversation))


def pairing(log):
    return b.reasons(stored_findings(log, ["trip"]), "pairing")


def test_an_unanswered_call_has_no_verdict_until_its_wait_is_over_and_is_revised_if_the_result_comes(log, clock):
    auditor = Auditor(log, Policy(), clock=clock)
    call, result = records(b.call(), b.result())
    auditor.audit([call], watermarks={0: clock.now})
    clock.advance(599)
    auditor.audit([], watermarks={0: clock.now})
    assert pairing(log) == {}
    clock.advance(1)
    auditor.audit([], watermarks={0: clock.now})
    assert pairing(log) == {"a": "result_not_seen"}
    auditor.audit([result], watermarks={0: clock.now})
    assert pairing(log) == {"a": "paired"}


def test_a_wait_does_not_end_while_the_input_lags(log, clock):
    auditor, began = Auditor(log, Policy(), clock=clock), clock.now
    auditor.audit(records(b.call()), watermarks={0: began})
    clock.advance(7200)
    auditor.audit([], watermarks={0: began + 1})
    assert pairing(log) == {}


def test_a_fault_that_a_history_shows_never_waits(log, clock):
    Auditor(log, Policy(), clock=clock).audit(records(b.request(b.QUESTION, b.asks("a"), b.NUDGE)))
    assert pairing(log) == {"a": "missing_result"}


def test_a_silent_conversation_times_out_under_the_next_owner_of_its_lane(log, clock):
    Auditor(log, Policy(), clock=clock).audit(records(b.call()))
    clock.advance(600)
    other, owner = (Auditor(log, Policy(), clock=clock, partition_of=lambda name: 3) for _ in range(2))
    other.adopt([2])
    other.audit([], watermarks={2: clock.now})
    assert pairing(log) == {}
    owner.adopt([3])
    owner.audit([], watermarks={3: clock.now})
    assert pairing(log) == {"a": "result_not_seen"}


def test_importing_again_writes_nothing(log, clock):
    Auditor(log, Policy(), clock=clock).audit(records(b.call(), b.call("b")), imported=True)
    before = list(log.progress_rows(["trip"]))
    clock.advance(5)
    receipt = Auditor(log, Policy(), clock=clock).audit(records(b.call(), b.call("b")), imported=True)
    assert receipt[:5] == (0, 2, [], 0, [])
    assert list(log.progress_rows(["trip"])) == before


def test_judged_at_stays_while_the_verdict_does(log, clock):
    auditor, began = Auditor(log, Policy(), clock=clock), clock.now
    broken, mended = records(b.request(b.QUESTION, b.asks("a"), b.NUDGE), b.request(b.QUESTION))
    auditor.audit([broken])
    clock.advance(60)
    auditor.audit([mended])
    [revision] = [each for each in stored(log, ["trip"]) if each.finding.check == "pairing"]
    assert (revision.finding.resolved, revision.judged_at) == (True, began)


def test_a_changed_policy_applies_to_new_conversations_only(log):
    call, result = records(*b.parallel(30_000))
    Auditor(log, Policy()).audit([call])
    Auditor(log, Policy(cap=100)).audit([result, *records(*b.parallel(30_000), conversation="new")])
    assert b.only(stored_findings(log, ["trip"]), "size").reason == "within_cap"
    assert b.only(stored_findings(log, ["new"]), "size").reason == "single_result_overflow"


def test_a_writer_that_knew_less_cannot_overwrite_and_a_recheck_withdraws_what_it_added(log):
    steps = records(b.call(), b.request(b.QUESTION), b.result(), b.request(b.asks("z") | {"content": "Hm."}))
    violation = records({}, {}, {}, {}, {"type": "model.call", "status": 200})[-1]
    stale_log = MemoryStore()
    stale = Auditor(stale_log, Policy()).audit([steps[0], steps[1]], imported=True).revisions
    owner = Auditor(log, Policy())
    owner.audit([*steps, violation], imported=True)
    due = stored_findings(log, ["trip"])
    log.write_revisions(stale)
    assert stored_findings(log, ["trip"]) == due

    stray = Auditor(MemoryStore(), Policy()).audit(records(b.call("never-sent")), imported=True).revisions
    log.write_revisions(stray)
    assert stored_findings(log, ["trip"]) != due
    owner.audit([], recheck=["trip"])
    assert stored_findings(log, ["trip"]) == due


def test_what_another_writer_added_is_loaded_before_going_on(log):
    first, second = Auditor(log, Policy()), Auditor(log, Policy())
    one, call, result = records(b.call("z"), b.call(), b.result())
    first.audit([one])
    second.audit([call])
    first.audit([result])
    assert pairing(log) == {"a": "paired"}


def test_only_evicted_conversations_are_reloaded(log):
    auditor = Auditor(log, Policy(), cache=ConversationCache(10))
    for n in range(30):
        auditor.audit(records(b.call(), conversation=f"c{n}"))
    auditor.audit(records(b.call(), b.result(), conversation="c29"))
    assert log.reloads == 0
    auditor.audit(records(b.call(), b.result(), conversation="c0") + records(b.call("b"), conversation="c1"))
    assert log.reloads == 1


def test_work_for_an_event_in_order_does_not_grow_with_the_conversation(log, monkeypatch):
    judged = []
    monkeypatch.setitem(JUDGES[ToolInvocation], "arguments", lambda use, policy: judged.append(use.label))
    auditor = Auditor(log, Policy())
    steps = records(*(step for n in range(200) for step in (b.call(round=n), b.result(round=n))))
    auditor.audit(steps[:-2])
    judged.clear()
    auditor.audit(steps[-2:])
    assert judged == ["a#200"]


@pytest.mark.parametrize("stage", ["judging", "folding"])
def test_a_check_that_raises_is_reported_and_the_rest_is_judged(stage, monkeypatch):
    def broken(*arguments):
        raise KeyError("oops")

    if stage == "judging":
        monkeypatch.setitem(JUDGES[ToolInvocation], "size", broken)
    else:
        monkeypatch.setattr(calls.CallLedger, "_join_named_round", broken)
    findings = b.judge(b.call(), b.result())
    assert "KeyError" in b.only(findings, "intake").message
    assert b.only(findings, "intake").reason == "check_failed"
    assert b.only(findings, "arguments").reason == "valid_arguments"
