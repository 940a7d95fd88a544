from hashlib import sha256

import pytest

from tests import builders as b
from tests.audit.stores import Clock, stored_findings
from toolwitness.audit.auditor import Auditor
from toolwitness.audit.offline import judge_all
from toolwitness.findings.policy import Policy
from toolwitness.readers.records import read_record
from toolwitness.store import Store, open_store

AWKWARD = ["it's", "back\\slash", "%(names)s", "{x:String}", "tab\tnew\nline\x00", "대화 🚢", "\\N", "'); DROP TABLE x"]


@pytest.fixture(params=["embedded", pytest.param("served", marks=pytest.mark.system)])
def store(request):
    if request.param == "embedded":
        yield Store.on(request.getfixturevalue("database"))
    else:
        with open_store(request.getfixturevalue("store_url"), create=True) as store:
            yield store


def test_any_bytes_come_back_exactly(store):
    originals = [b"\xff\xfe not text \x00", b"{" * 20_000, b'{"id": 1,  "type": "tool.call"} ']
    Auditor(store.audit, Policy()).audit([read_record(original, "f:1", 1) for original in originals])
    kept = store.database.rows("SELECT original, digest FROM events", binary=True)
    assert sorted(kept) == sorted((original, sha256(original).hexdigest().encode()) for original in originals)


def test_awkward_names_are_reloaded_and_judged_as_if_at_once(store):
    events = [b.events_of([b.call(name, tool=name), b.result(name, tokens=60_000)], name) for name in AWKWARD]
    for step in (0, 1):
        Auditor(store.audit, Policy()).audit(b.records_of(each[step] for each in events), imported=True)
    due = judge_all(b.records_of(event for each in events for event in each), Policy())
    assert stored_findings(store.audit, AWKWARD) == sorted(due, key=lambda finding: finding.id)


def test_an_original_that_is_written_twice_counts_once_from_its_first_receipt(store):
    [record] = b.records_of(b.events_of([b.call()]))
    for record.received in (Clock().now, 5_000_000, 9_000_000):
        store.audit.write_records([record])
    assert [each.received for each in store.audit.records(["trip"])] == [5_000_000]
    assert list(store.database.rows("SELECT count() FROM events")) == [(1,)]


def test_a_finding_whose_time_moves_is_counted_once(store):
    late, early = b.events_of([b.snapshot(b.QUESTION), b.snapshot(b.NUDGE, time=b.START - 86_400)])
    auditor = Auditor(store.audit, Policy())
    auditor.audit(b.records_of([late]))
    auditor.audit(b.records_of([early]))
    assert list(store.database.rows("SELECT toUnixTimestamp(time) FROM findings")) == [(early["time"],)]
