"""What findings are told apart and grouped by."""

from tests import builders as b
from tests.audit.stores import MemoryStore, stored_findings
from tests.readers.otlp import spans
from toolwitness.audit.auditor import Auditor
from toolwitness.findings.policy import Policy

REFUSED = b.request(b.QUESTION, b.asks("a"), b.NUDGE, **b.UNPAIRED)


def test_an_events_labels_are_the_dimensions_of_its_findings():
    labels = {"release": 1.2, "environment": "staging", "user": "u1", "tenant": "north", "nested": {"a": 1}}
    [found] = {(f.release, f.environment, f.user, *f.labels.items()) for f in b.judge(REFUSED | {"labels": labels})}
    assert found == ("1.2", "staging", "u1", ("tenant", "north"))


def test_a_span_has_the_user_of_the_span_around_it():
    own = {"service.version": "7", "metadata": '{"tenant": "north", "langgraph_step": 3}'}
    findings = spans.judge(spans.tool(2, "a", own, inside=1), spans.agent(1, "planner", 3, {"user.id": "u1"}))
    assert {(f.release, f.user, *f.labels.items()) for f in findings if f.tool} == {("7", "u1", ("tenant", "north"))}


def test_a_block_counts_under_its_first_cause_and_a_pass_under_nothing():
    findings = b.judge(REFUSED)
    assert b.only(findings, "response").problem == b.only(findings, "pairing").problem is not None
    assert {f.problem for f in findings if f.verdict == "passed"} == {None}


def test_a_block_follows_its_cause_to_another_problem():
    store, records = MemoryStore(), b.records_of(b.events_of([b.call(), b.result(), REFUSED]))
    auditor, problems = Auditor(store, Policy()), []
    for batch in (records[2:], records[:2]):
        auditor.audit(batch, imported=True)
        [problem] = {f.problem for f in stored_findings(store, ["trip"]) if f.verdict == "blocked"}
        problems.append(problem)
    assert problems[0] != problems[1]
