import json
from datetime import UTC, datetime

import pytest

from tests.cli.invoke import call, result
from toolwitness.audit.auditor import Auditor
from toolwitness.audit.offline import judge_all
from toolwitness.events.times import to_micros
from toolwitness.findings.policy import Policy
from toolwitness.readers.records import read_record
from toolwitness.store import open_store
from toolwitness.store.reads.filters import FindingFilter
from toolwitness.store.reads.findings import (
    count_findings,
    has_conversation,
    select_findings,
    select_records,
    when_judged,
)

ODD = "it's 100%s \\ {a:b}"
FRIDAY = to_micros(datetime(2026, 3, 6, tzinfo=UTC))
EVENTS = [
    call(),
    result(),
    call("c2", conversation=ODD, agent="scout", tool="mail", arguments="{", time="2026-03-06T00:00:00Z"),
]


def records():
    return [read_record(json.dumps(event).encode(), f"events.jsonl:{n}", 0) for n, event in enumerate(EVENTS, 1)]


@pytest.fixture
def stored(tmp_path):
    with open_store(str(tmp_path), create=True) as store:
        auditor = Auditor(store.audit, Policy())
        for record in records():  # one at a time, so that a finding is revised
            auditor.audit([record], imported=True)
        yield store.database


def test_findings_come_back_as_they_were_judged_newest_first(stored):
    due = sorted(judge_all(records(), Policy()), key=lambda finding: (-finding.time, finding.id))
    assert list(select_findings(stored, FindingFilter())) == due
    assert list(select_findings(stored, FindingFilter(), limit=2)) == due[:2]
    assert list(select_findings(stored, FindingFilter(id_prefix=due[3].id[:6]))) == [due[3]]
    assert when_judged(stored, due[0]).policy == Policy().id


def test_each_filter_narrows_the_list_and_the_count_alike(stored):
    later, earlier = {"invalid_arguments", "result_not_seen"}, {"paired", "valid_arguments", "within_cap"}
    for wanted, reasons in [
        (FindingFilter(verdicts=["blocked", "unobservable"]), later),
        (FindingFilter(checks=["pairing"]), {"paired", "result_not_seen"}),
        (FindingFilter(checks=["pairing"], agents=["scout"]), {"result_not_seen"}),
        (FindingFilter(reasons=["result_not_seen"], conversations=["chat"]), set()),
        (FindingFilter(tools=["mail"]), later),
        (FindingFilter(conversations=[ODD]), later),
        (FindingFilter(since=FRIDAY), later),
        (FindingFilter(since=FRIDAY + 1), set()),
        (FindingFilter(until=FRIDAY), earlier),
    ]:
        assert {finding.reason for finding in select_findings(stored, wanted)} == reasons, wanted
        assert {reason for _, _, reason in count_findings(stored, wanted)} == reasons, wanted


def test_more_conversations_are_counted_than_fit_one_query(stored):
    names = ["chat", *(f"d{n}" for n in range(6000)), ODD, "chat"]
    assert count_findings(stored, FindingFilter(conversations=names)) == count_findings(stored, FindingFilter())


def test_records_are_found_by_conversation_id_or_digest(stored):
    first, second, _ = records()
    assert has_conversation(stored, ODD)
    assert not has_conversation(stored, "cha")
    assert {record.original for record in select_records(stored, "chat")} == {first.original, second.original}
    assert [record.source for record in select_records(stored, "chat", [second.id])] == [second.source]
    assert [record.events for record in select_records(stored, "chat", [first.digest.hex()])] == [first.events]
    assert list(select_records(stored, "chat", [])) == []
