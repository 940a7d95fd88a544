from collections import Counter
from types import SimpleNamespace

import pytest

from tests.audit.stores import Clock, MemoryStore
from toolwitness.demo import INCIDENT, WeekPresent, load_week
from toolwitness.demo.week import DAY, MINUTE, WEEK
from toolwitness.events.times import HOUR
from toolwitness.findings.catalogue import REASONS

NOW = Clock().now


@pytest.fixture(scope="module")
def week():
    log = MemoryStore()
    records = load_week(log, NOW)
    revisions = list(log.revisions({each.conversation for each in records}, {each.time // HOUR for each in records}))
    return SimpleNamespace(log=log, records=records, revisions=revisions, findings=[row.finding for row in revisions])


def test_every_reason_is_present_but_a_failure_of_our_own(week):
    assert REASONS.keys() - {(each.check, each.reason) for each in week.findings} == {("intake", "check_failed")}


def test_it_is_mostly_healthy(week):
    assert sum(each.verdict == "passed" for each in week.findings) > 0.95 * len(week.findings)


def test_it_fills_the_week_up_to_now_and_is_busier_by_day(week):
    times = [record.time for record in week.records]
    assert NOW - WEEK <= min(times) < NOW - WEEK + MINUTE
    assert NOW - MINUTE < max(times) <= NOW
    by_hour = Counter(time // HOUR % 24 for time in times if time < NOW - DAY)
    assert by_hour[14] > 2 * by_hour[2] > 0


def test_it_is_judged_as_live_traffic_and_no_wait_is_left(week):
    assert all(row.live and 0 <= row.judged_at - row.finding.time < 13 * HOUR for row in week.revisions)
    assert max(row.judged_at for row in week.revisions) == NOW
    assert list(week.log.unfinished()) == []


def test_the_incidents_400_leads_back_to_its_403(week):
    findings = {each.id: each for each in week.findings if each.conversation == INCIDENT}
    chain = [max(findings.values(), key=lambda each: each.time)]
    while chain[-1].caused_by:
        chain.append(findings[chain[-1].caused_by])
    refusal, artifact, _, denial = chain
    assert [each.reason for each in chain[:3]] == ["refused_content", "streaming_artifact", "gateway_bypassed"]
    assert (refusal.evidence["status"], denial.evidence["status"], denial.reason) == (400, 403, "model_not_allowed")
    assert refusal.time - denial.time > 2 * HOUR
    assert not artifact.resolved
    (warning,) = (each for each in findings.values() if each.reason == "fallback_not_allowed")
    assert warning.time < denial.time
    assert denial.model in warning.subject


def test_generic_reductions_of_one_tool_spike_in_the_last_half_hour(week):
    generic = [each for each in week.findings if each.check == "reduction" and each.evidence["generic"]]
    ages = [NOW - each.time for each in generic if each.tool == "search_tickets"]
    assert sum(age <= 30 * MINUTE for age in ages) > 2 * sum(age > 30 * MINUTE for age in ages) > 0


def test_nothing_is_verified_during_the_outage(week):
    during = [each for each in week.findings if 3 * HOUR < NOW - each.time < 5 * HOUR - 2 * MINUTE]
    citations = [each for each in during if each.check == "citation"]
    assert len(citations) > 30
    assert {each.reason for each in citations} == {"source_unreachable"}
    assert all(each.subject.startswith("가상") for each in citations)


def test_one_deploy_brings_a_problem_back_and_adds_another(week):
    def releases(tool):
        return {each.release for each in week.findings if each.tool == tool and each.verdict == "blocked"}

    assert [releases(tool) for tool in ("export_csv", "get_invoice", "apply_patch")] == [
        {"2.3.0"},
        {"2.3.0", "2.4.0"},
        {"2.4.0"},
    ]


def test_findings_have_environments_and_users(week):
    named = [each for each in week.findings if each.agent]
    assert {each.environment for each in named} == {"production", "staging"}
    assert len({each.user for each in named}) > 300


def test_a_second_week_is_refused(week):
    with pytest.raises(WeekPresent, match="already has"):
        load_week(week.log, NOW + DAY)


def test_an_interrupted_load_is_not_taken_for_a_whole_one():
    class FullDisk(MemoryStore):
        def write_records(self, records):
            raise OSError

    log = FullDisk()
    with pytest.raises(OSError):
        load_week(log, NOW)
    with pytest.raises(WeekPresent, match="a part of"):
        load_week(log, NOW)
