"""What the auditor relies on, asked of the tests' store in memory and of the real one, embedded and served."""

from copy import deepcopy

import pytest
from msgspec.structs import replace

from tests import builders as b
from tests.audit import traces as t
from tests.audit.stores import Clock, MemoryStore, stored_findings
from toolwitness.audit.auditor import Auditor
from toolwitness.audit.offline import judge_all
from toolwitness.audit.store import Move, Progress, Revision
from toolwitness.audit.traces import TraceEntry
from toolwitness.events.times import HOUR
from toolwitness.findings.policy import Policy
from toolwitness.history.pieces import Piece
from toolwitness.store import Store, open_store

NOW = Clock().now


@pytest.fixture(
    params=[
        "memory",
        pytest.param("embedded", marks=pytest.mark.store),
        pytest.param("served", marks=pytest.mark.system),
    ]
)
def store(request):
    if request.param == "memory":
        yield MemoryStore()
    elif request.param == "embedded":
        yield Store.on(request.getfixturevalue("database")).audit
    else:
        with open_store(request.getfixturevalue("store_url"), create=True) as store:
            yield store.audit


def records(name, *steps):
    made = b.records_of(b.events_of(steps, name))
    for record in made:
        record.received = NOW
    return made


def held(store, *names):
    return sorted((each.conversation, each.id, each.original) for each in store.records(names))


def test_policies_and_the_highest_revision_of_each_progress_row_come_back(store):
    store.write_policy(policy := Policy(call_timeout=7))
    assert store.policy(policy.id) == policy
    done, waiting, crashed = (Progress(name, policy.id, 0, events=2, revision=5) for name in "abc")
    waiting, crashed = waiting._replace(deadline=NOW), crashed._replace(judged=False)
    store.write_progress([done._replace(revision=4, deadline=NOW)])
    store.write_progress([done, waiting, crashed])
    store.write_progress([done._replace(revision=3, judged=False)])  # from a worker that no longer owns it
    assert list(store.progress_rows(["a", "unknown"])) == [done]
    assert store.look_up(["a", "b", "unknown"]) == ({"a": done, "b": waiting}, {})
    assert sorted(store.unfinished()) == [waiting, crashed]
    store.write_progress([crashed._replace(judged=True)])  # of equal revisions, the later counts
    assert list(store.unfinished()) == [waiting]


def test_records_and_pieces_count_once_however_often_they_are_written(store):
    ours, theirs = records("a", b.call(), b.result()), records("b", b.call())
    for _ in range(2):
        store.write_records([*ours, *theirs])
        store.write_pieces([Piece("a", b"k" * 16, b"text"), Piece("b", b"l" * 16, b"other")])
    assert held(store, "a") == sorted(("a", each.id, each.original) for each in ours)
    assert store.sizes(["b"])["b"] >= len(theirs[0].original)
    assert [(name, set(keys)) for name, keys in store.piece_keys(["a", "unknown"])] == [("a", {b"k" * 16})]


def test_a_findings_highest_version_counts_within_its_hour(store):
    finding, *_ = judge_all(records("a", b.call()), Policy())
    first, hours = Revision(finding, 10, Policy().id, NOW, live=True), [finding.time // HOUR]
    store.write_revisions([first])
    store.write_revisions([replace(first, version=9, withdrawn=True)])
    assert (list(store.revisions(["a"], hours)), list(store.withdrawals(["a"]))) == ([first], [])
    assert list(store.revisions(["b"], hours)) == list(store.revisions(["a"], [hours[0] + 1])) == []
    store.write_revisions([withdrawn := replace(first, version=11, withdrawn=True)])
    assert (list(store.revisions(["a"], hours)), list(store.withdrawals(["a"]))) == ([], [withdrawn])


def test_a_trace_entry_takes_its_latest_state(store):
    named, unnamed = TraceEntry("t1", "s1", "", NOW, "a", True), TraceEntry("t1", "s2", "s1", NOW, "t1", False)
    store.write_trace_entries([named, unnamed, settled := TraceEntry("t2", "s1", "", NOW, "b", True)])
    assert sorted(store.trace_entries(["t1", "t2"])) == [named, unnamed, settled]
    assert sorted(store.trace_entries(["t1", "t2"], only_with_unnamed=True)) == [named, unnamed]
    assert (store.unnamed_entries(["t1", "a"]), store.misfiled()) == ([unnamed], [])
    store.write_trace_entries([unnamed._replace(state="leaving")])
    assert store.misfiled() == ["t1"]
    store.write_trace_entries([gone := unnamed._replace(state="gone")])
    assert (store.unnamed_entries(["t1"]), store.misfiled()) == ([gone], [])


def test_a_record_that_moved_cannot_come_back_until_its_conversation_is_swept(store):
    [record] = records("a", b.call())
    store.write_records([record])
    store.write_moves([Move(record, "b")])
    store.write_records([record])
    assert held(store, "a") == []
    store.sweep(["a"])
    store.write_records([record])
    assert held(store, "a") == [("a", record.id, record.original)]


def test_auditors_that_take_turns_on_it_file_and_judge_as_if_at_once(store):
    spans = t.with_sub_agent()
    for span in reversed(spans):
        Auditor(store, Policy()).audit([deepcopy(span)], imported=True)
    names = ["main", "sub", spans[0].place.trace]
    assert [each[:2] for each in held(store, *names)] == t.homes(spans)
    assert stored_findings(store, names) == t.findings(spans)
