from unittest.mock import patch

import pytest

from tests import builders as b
from tests.audit.stores import Crash, MemoryStore, stored_findings
from toolwitness.audit.auditor import Auditor
from toolwitness.findings.policy import Policy
from toolwitness.repair import apply_patch, excerpts, mend
from toolwitness.store import Store
from toolwitness.store.reads.repairs import repair_of

FAULTY, SOUND = b.request(b.QUESTION, b.asks("a"), b.NUDGE), b.request(b.QUESTION)


def audit(log, *steps):
    records = b.records_of(b.events_of(steps))
    Auditor(log, Policy()).audit(records)
    return records


def test_a_faulty_history_has_its_patch_beside_the_untouched_original(database):
    store = Store.on(database)
    faulty, sound = audit(store.audit, FAULTY, SOUND)
    repair = repair_of(database, "trip", faulty.id)
    assert [edit["action"] for edit in repair.edits] == ["add_result"]
    assert apply_patch(FAULTY["request"], repair.patch) == mend(faulty.events[0]).mended
    assert repair_of(database, "trip", sound.id) is None
    joined = "SELECT original FROM events JOIN repairs USING (conversation, digest)"
    assert list(database.rows(joined, binary=True)) == [(faulty.original,)]


@pytest.mark.parametrize("write", ["write_records", "write_repairs", "write_messages", "write_revisions"])
def test_after_any_crash_a_repair_stands_just_if_its_original_does(write):
    log = MemoryStore()
    with patch.object(log, write, side_effect=Crash), pytest.raises(Crash):
        audit(log, FAULTY)
    auditor = Auditor(log, Policy())
    auditor.adopt([0])
    auditor.audit([], watermarks={0: 1})
    assert len(log.repairs) == bool(log.messages) == (write != "write_records")
    audit(log, FAULTY)
    assert len(log.repairs) == 1


def test_only_a_faulty_history_is_repaired_and_a_failure_stops_nothing(monkeypatch, caplog):
    tried, log = [], MemoryStore()
    monkeypatch.setattr(excerpts, "mend", lambda event: tried.append(event.id) or 1 / 0)
    faulty, *_ = audit(log, FAULTY, SOUND, b.call("b"))
    assert (tried, log.repairs) == ([faulty.id], {})
    assert b.reasons(stored_findings(log, ["trip"]), "pairing")["a"] == "missing_result"
    assert "without a repair" in caplog.text
