"""Spans that move, in ClickHouse: what the views show afterwards, and what an erasure leaves."""

import re
from copy import deepcopy
from io import BytesIO
from zipfile import ZipFile

import pytest

from tests.audit import traces as t
from tests.readers.otlp import spans as s
from toolwitness.audit.auditor import Auditor, wall_clock
from toolwitness.events.times import HOUR
from toolwitness.findings.policy import Policy
from toolwitness.store import Store
from toolwitness.store.engine.journal import JournaledDatabase
from toolwitness.store.maintenance.backup import Backup, write_backup
from toolwitness.store.maintenance.conversations import conversation_batches
from toolwitness.store.maintenance.verification import verify
from toolwitness.store.reads.findings import has_conversation
from toolwitness.store.writes.erasures import TABLES, erase, expire
from toolwitness.store.writes.journaled_audit_store import JournaledAuditStore

VIEWS = {
    "events": "conversation, id, original",
    "messages": "*",
    "repairs": "*",
    "findings": "conversation, id, verdict, reason, events",
}
SECRET = "Forty euros."
BROKEN = t.model(9, parent=5, history=[s.ASK, s.calls("lost"), s.ASK])
STORY = [*t.with_sub_agent(secret=SECRET), BROKEN]
SUB_AGENT_LAST = [STORY[number] for number in (6, 5, 4, 2, 1, 0, 3)]  # its spans move twice


def send(store, *batches):
    auditor = Auditor(store, Policy())
    return [auditor.audit(deepcopy(batch), imported=True) for batch in batches]


def one_by_one(store, records):
    return send(store, *([record] for record in records))


def shown(database):
    return {view: sorted(database.rows(f"SELECT {columns} FROM {view}")) for view, columns in VIEWS.items()}


def faults(database):
    return [fault for batch in verify(database) for fault in batch.faults]


def everything_stored(database):
    return b"".join(chunk for table in TABLES for chunk in database.export(f"SELECT * FROM {table}", "TSV"))


@pytest.fixture
def store(database, tmp_path):
    """As `serve` has it. The tests of erasure use one with no journal."""
    Store.on(database)
    journaled = JournaledDatabase(database, tmp_path / "journal")
    return Store(journaled, JournaledAuditStore(journaled))


def test_every_view_is_as_if_the_trace_had_come_whole_and_survives_a_backup(store, new_database):
    whole, restored, file = Store.on(new_database()), new_database(), BytesIO()
    send(whole.audit, STORY)
    one_by_one(store.audit, SUB_AGENT_LAST)
    assert send(store.audit, STORY)[0][:3] == (0, len(STORY), [])
    assert shown(store.database) == shown(whole.database)
    assert all(shown(whole.database).values())
    assert list(conversation_batches(store.database)) == [["main", "sub"]]
    assert not has_conversation(store.database, s.TRACE)
    assert faults(store.database) == []
    assert write_backup(store.database, file).rows["stored_moves"] == 8
    Backup(ZipFile(file), "backup").restore(restored)
    assert shown(restored) == shown(whole.database)


def test_a_span_can_come_back_to_a_conversation_that_it_has_left(store, new_database):
    span = t.tool(4, parent=3, result="Long. " * 2000)
    records = [t.model(1, "a"), span, t.model(5, "b", parent=3), t.model(3, "a")]
    whole = Store.on(new_database())
    send(whole.audit, records)
    assert [set(each.moved_to) for each in one_by_one(store.audit, records)] == [set(), set(), {"b"}, {"a"}]
    assert shown(store.database) == shown(whole.database)
    assert faults(store.database) == []


def test_erasing_leaves_nothing_where_spans_were_before_and_they_do_not_come_back(database):
    store = Store.on(database)
    one_by_one(store.audit, SUB_AGENT_LAST)
    others = {view: [row for row in rows if row[0] == "main"] for view, rows in shown(database).items()}
    assert erase(database, ["sub"], by="test", now=2 * s.NOW) == (1, 4)
    for redelivered in [], SUB_AGENT_LAST:
        one_by_one(store.audit, redelivered)
        assert shown(database) == others
        stored = everything_stored(database).decode(errors="replace")
        assert re.findall(rf"{SECRET}|\blost9?\b|\bsub\t|\tc7\t", stored) == []
    assert faults(database) == []


def test_retention_counts_no_emptied_conversation_and_leaves_no_name(database):
    store = Store.on(database)
    one_by_one(store.audit, [t.tool(2, parent=1, result=SECRET), t.link(1, "harbour-chat")])
    send(store.audit, [t.link(1, "harbour-visit", trace="f" * 32)])
    assert expire(database, 1, wall_clock() + 48 * HOUR) == (1, 1)
    assert b"harbour" not in everything_stored(database)
    assert SECRET.encode() not in everything_stored(database)
