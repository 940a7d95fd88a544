"""Dimensions and problems in the store."""

import orjson

from tests import builders as b
from tests.audit.test_dimensions import REFUSED
from toolwitness.audit.auditor import Auditor
from toolwitness.findings.policy import Policy
from toolwitness.store.reads.filters import FindingFilter
from toolwitness.store.reads.findings import select_findings
from toolwitness.store.schema.migrate import migrate
from toolwitness.store.writes.audit_store import ClickHouseAuditStore


def test_findings_come_back_as_they_were_and_are_found_by_label(database):
    migrate(database)
    events = b.events_of([REFUSED | {"labels": {"user": "u1", "ten'ant": "부산", "plan": "free"}}])
    due = Auditor(ClickHouseAuditStore(database), Policy()).audit(b.records_of(events), imported=True).findings
    wanted = FindingFilter(users=["u1"], labels=[("ten'ant", "부산"), ("ten'ant", "x"), ("plan", "free")])
    assert {f.id: f for f in select_findings(database, wanted)} == {f.id: f for f in due}
    assert not list(select_findings(database, FindingFilter(labels=[("ten'ant", "부산"), ("plan", "paid")])))


def test_a_row_of_an_earlier_format_gets_the_problem_that_judging_gives(database):
    migrate(database)
    finding = b.only(b.judge(REFUSED), "pairing")
    row = {name: getattr(finding, name) for name in ("id", "check", "verdict", "reason", "agent", "tool")}
    row["evidence"] = orjson.dumps(finding.evidence).decode()
    database.insert("stored_findings", list(row), orjson.dumps(row), "JSONEachRow")
    assert list(database.rows("SELECT problem FROM findings")) == [(finding.problem,)]
