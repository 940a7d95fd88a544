"""A span that names no conversation ends in that of its trace, however the trace arrives."""

from copy import deepcopy
from itertools import count
from random import Random

import pytest

from tests.audit import traces as t
from tests.audit.stores import Crash, Crashing, MemoryStore, stored_findings
from tests.readers.otlp.spans import TRACE
from toolwitness.audit.auditor import Auditor
from toolwitness.findings.policy import Policy

TRACES = [f"{n:032x}" for n in (1, 2)]
NAMES = ["a", "b", "c", "main", "sub", TRACE, *TRACES]


def spans_by_conversation(records):
    found = {}
    for conversation, name in t.homes(records):
        found.setdefault(conversation, []).append(int(name[-16:], 16))
    return found


def assert_holds(store, records):
    assert sorted((record.conversation, record.id) for record in store.records(NAMES)) == t.homes(records)
    standing = [each.finding for each in store._revisions.values() if not each.withdrawn]
    assert sorted(standing, key=lambda finding: finding.id) == t.findings(records)
    assert not store.misfiled()


def test_a_sub_agents_spans_go_to_its_conversation_however_deep_they_lie():
    assert spans_by_conversation(t.with_sub_agent()) == {"main": [2, 3, 4], "sub": [6, 7, 8]}


def test_a_link_names_the_conversation_and_is_no_event():
    assert spans_by_conversation([t.tool(3, parent=2), t.link(1, "a")]) == {"a": [3]}
    store = MemoryStore()
    receipt = Auditor(store, Policy()).audit([t.link(1, "a")])
    assert (receipt.new, receipt.known, list(store.progress_rows(["a"]))) == (0, 0, [])


def test_a_trace_that_names_nothing_is_its_own_conversation_even_if_its_parents_loop():
    assert spans_by_conversation([t.tool(1, parent=2), t.tool(2, parent=1)]) == {TRACE: [1, 2]}


def test_a_named_parent_counts_before_a_named_sibling():
    records = [t.link(1, "a"), t.model(2, "b", parent=1), t.tool(3, parent=1)]
    assert spans_by_conversation(records) == {"a": [3], "b": [2]}


@pytest.mark.parametrize("seed", range(60))
def test_order_batches_redelivery_and_restarts_change_nothing(seed):
    rng, store = Random(seed), MemoryStore()
    records = [record for trace in TRACES for record in t.at_random(rng, trace)]
    arriving = [deepcopy(each) for each in records + rng.sample(records, 3)]
    rng.shuffle(arriving)
    auditor = Auditor(store, Policy())
    while arriving:
        auditor = Auditor(store, Policy()) if rng.random() < 0.2 else auditor
        auditor.audit([arriving.pop() for _ in range(min(len(arriving), rng.randint(1, 3)))], imported=True)
    assert_holds(store, records)


@pytest.mark.parametrize("order", [(5, 4, 2, 1, 0, 3), (1, 2, 5, 3, 4, 0)])
def test_a_crash_before_any_write_loses_and_doubles_nothing(order):
    records = t.with_sub_agent()
    for countdown in count():
        store = MemoryStore()
        crashing = Crashing(store)
        crashing.countdown, auditor = countdown, Auditor(crashing, Policy())
        for number in order:
            try:
                auditor.audit([deepcopy(records[number])], imported=True)
            except Crash:
                auditor = Auditor(store, Policy())
                auditor.adopt([0])
                auditor.audit([deepcopy(records[number])], imported=True)
        assert_holds(store, records)
        if crashing.countdown is not None:
            break
    assert countdown > 30


def test_a_move_that_has_begun_is_finished_on_restart_with_no_more_input():
    records = [t.tool(2, parent=1), t.link(1, "a")]
    for countdown in count(3):  # after the link's own writes
        store = MemoryStore()
        Auditor(store, Policy()).audit([deepcopy(records[0])], imported=True)
        crashing = Crashing(store)
        crashing.countdown = countdown
        try:
            Auditor(crashing, Policy()).audit([records[1]])
        except Crash:
            auditor = Auditor(store, Policy())
            auditor.adopt([0])
            auditor.audit([], watermarks={0: 1})
        assert_holds(store, records)
        if crashing.countdown is not None:
            break


def test_what_an_earlier_format_filed_under_a_trace_stays_there_once():
    store, old = MemoryStore(), t.tool(2, parent=1)
    Auditor(store, Policy()).audit([deepcopy(old)], imported=True)
    store.entries.clear()
    before = stored_findings(store, NAMES)
    Auditor(store, Policy()).audit([old, t.link(1, "a")], imported=True)
    assert [record.conversation for record in store.records(NAMES)] == [TRACE]
    assert stored_findings(store, NAMES) == before
