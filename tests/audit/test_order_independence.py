"""Findings are a function of a conversation's distinct events, however those arrive."""

import random

import pytest

from tests.audit import traffic
from tests.audit.stores import Clock, Crash, Crashing, MemoryStore, stored_findings
from tests.builders import declared, records_of
from toolwitness.audit.auditor import Auditor
from toolwitness.audit.cache import ConversationCache
from toolwitness.audit.offline import judge_all
from toolwitness.findings.catalogue import CHECKS
from toolwitness.findings.policy import Policy
from toolwitness.store import Store

NAMES = ["one", "two", "three"]


def at_once(events):
    return sorted(declared(judge_all(records_of(events), Policy())), key=lambda finding: finding.id)


def conversations(rng):
    return [event for name in NAMES for event in traffic.conversation(rng, name, rng.randint(1, 25))]


def deliver(log, events, rng, *, largest_batch):
    """In random batches, with redelivery, eviction, restarts and crashes; at the end every wait runs out."""
    log, clock = Crashing(log), Clock()

    def start():
        auditor = Auditor(log, Policy(), clock=clock, cache=ConversationCache(rng.choice([0, 20, 10_000])))
        auditor.adopt([0])
        return auditor

    queue = events + rng.sample(events, len(events) // 4)
    if rng.random() < 0.5:
        rng.shuffle(queue)
    else:  # mostly in order, which is the incremental path
        queue[: len(events)] = sorted(events, key=lambda event: (event["time"], event["id"]))
    auditor = start()
    while queue:
        size = rng.randint(1, largest_batch)
        clock.advance(rng.choice([0, 1, 400]))
        log.countdown = rng.randrange(5) if rng.random() < 0.15 else None
        try:
            auditor.audit(records_of(queue[:size]), imported=rng.random() < 0.1, watermarks={0: clock.now})
        except Crash:
            auditor = start()  # not acknowledged, so it comes again, with other edges
            rng.shuffle(queue) if rng.random() < 0.3 else None
            continue
        del queue[:size]
        if rng.random() < 0.05:
            auditor = start()
    log.countdown = None
    clock.advance(601)
    auditor.audit([], watermarks={0: clock.now})


@pytest.mark.parametrize("seed", range(150))
def test_any_delivery_gives_the_findings_of_judging_all_at_once(seed):
    rng, log = random.Random(seed), MemoryStore()
    events = conversations(rng)
    deliver(log, events, rng, largest_batch=rng.choice([1, 3, 12]))
    assert stored_findings(log, NAMES) == at_once(events)
    assert list(log.unfinished()) == []


@pytest.mark.parametrize("seed", range(4))
def test_the_same_holds_on_clickhouse(seed, database):
    rng, log = random.Random(seed), Store.on(database).audit
    events = conversations(rng)
    deliver(log, events, rng, largest_batch=12)
    due = at_once(events)
    assert stored_findings(log, NAMES) == due
    assert list(database.rows("SELECT id, reason FROM findings ORDER BY id")) == [(f.id, f.reason) for f in due]
    assert list(database.rows("SELECT count() FROM events")) == [(len({repr(event) for event in events}),)]


@pytest.mark.parametrize("seed", range(150))
def test_after_each_event_in_order_the_findings_are_those_of_the_events_so_far(seed):
    rng, log = random.Random(seed), MemoryStore()
    events = sorted(traffic.conversation(rng, "one", 18), key=lambda event: (event["time"], event["id"]))
    auditor = Auditor(log, Policy())
    for n, record in enumerate(records_of(events), 1):
        auditor.audit([record], imported=True)
        assert stored_findings(log, ["one"]) == at_once(events[:n])


@pytest.mark.parametrize("writes", range(1, 5))
def test_what_a_crash_left_is_judged_at_the_next_start_even_if_it_is_never_sent_again(writes):
    events, log = traffic.conversation(random.Random(1), "one", 20), Crashing(MemoryStore())
    log.countdown = writes
    with pytest.raises(Crash):
        Auditor(log, Policy()).audit(records_of(events), imported=True)
    auditor = Auditor(log, Policy())
    auditor.adopt([0])
    auditor.audit([], watermarks={0: 0})
    assert stored_findings(log, ["one"]) == (at_once(events) if writes > 2 else [])
    assert list(log.unfinished()) == []


def test_the_generated_traffic_reaches_every_check_and_no_check_fails_on_it():
    findings = [finding for seed in range(100) for finding in at_once(conversations(random.Random(seed)))]
    assert {finding.check for finding in findings if finding.verdict != "passed"} == set(CHECKS)
    assert [finding.message for finding in findings if finding.reason == "check_failed"] == []
