import json

from tests import builders as b
from toolwitness.audit.offline import judge_all
from toolwitness.findings.policy import Policy
from toolwitness.readers.records import read_record


def judge_lines(*lines):
    return list(judge_all([read_record(line.encode(), f"log:{n}", 0) for n, line in enumerate(lines, 1)], Policy()))


def test_an_unreadable_event_names_its_line_and_field_and_keeps_its_id_on_any_line():
    line = json.dumps(b.events_of([{"type": "tool.call", "tool": "ferries"}])[0])
    first, moved = judge_lines(line)[0], judge_lines("junk", line)[1]
    assert (first.conversation, first.reason) == ("trip", "unreadable_event")
    assert "log:1" in first.message
    assert "call_id" in first.message
    assert first.id == moved.id


def test_other_spacing_and_key_order_is_the_same_value():
    [event] = b.events_of([b.call()])
    assert b.reasons(judge_lines(json.dumps(event), json.dumps(event, sort_keys=True, separators=",:")), "intake") == {}


def test_of_two_values_the_lower_digest_is_judged():
    events = b.events_of([b.call("a", id="same"), b.call("b", id="same")])
    lower = min(b.records_of(events), key=lambda record: record.digest).events[0].call_id
    findings = judge_lines(*(json.dumps(event, separators=",:") for event in events))
    assert b.reasons(findings, "intake") == {"same": "id_conflict"}
    assert list(b.reasons(findings, "pairing")) == [lower]


def test_numeric_ids_order_as_numbers():
    steps = [b.call(id=8), b.result(id=9), b.call(id=10), b.result(id=11)]
    findings = b.judge(*(step | {"time": b.START} for step in steps))
    assert [finding.events for finding in findings if finding.check == "pairing"] == [("8", "9"), ("10", "11")]
