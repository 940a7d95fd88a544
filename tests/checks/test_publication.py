import pytest

from tests.builders import citation, decision, judge, only

LISTED = {"citations": ["Harbour  Act s. 4"]}


@pytest.mark.parametrize(
    ("steps", "reason"),
    [
        ([citation(), decision(**LISTED)], "published"),
        ([citation("not_found"), citation(), decision()], "published"),
        ([citation(), citation("not_found"), decision()], "published_blocked_citation"),
        ([citation("unreachable"), decision()], "published_unverified"),
        ([citation(draft="d0"), decision(**LISTED)], "published_unverified"),
        ([decision(**LISTED), citation()], "published_unverified"),
        ([citation(), decision(patched=True)], "draft_patched"),
        ([decision("stopped")], "stopped_by_gate"),
        ([citation("unreachable"), decision("held")], "held"),
        ([decision("regenerated", cause="duplicate")], "regenerated"),
        ([decision("regenerated")], "regenerated_without_cause"),
    ],
)
def test_a_decision_is_judged_by_each_citations_latest_check_before_it(steps, reason):
    assert only(judge(*steps), "publication").reason == reason


def test_the_policy_says_what_a_draft_may_be_regenerated_for():
    findings = judge(decision("regenerated", cause="format"), regenerate_on=("format",))
    assert only(findings, "publication").reason == "regenerated"


def test_a_hold_says_whether_waiting_can_help():
    holds = [[citation("unreachable")], [citation("mismatch")], []]
    down, misquoted, unexplained = (only(judge(*steps, decision("held")), "publication") for steps in holds)
    assert ["source is back" in each.action for each in (down, misquoted, unexplained)] == [True, False, False]
    assert "over a blocked citation" in misquoted.message


def test_a_decision_rests_on_each_faulty_citation_and_counts_those_beyond_ten():
    checks = [citation("not_found", citation=f"s. {n}") for n in range(12)]
    finding = only(judge(*checks, decision("stopped")), "publication")
    assert (len(finding.events), finding.evidence["more_faulty"]) == (11, 2)


def test_a_stop_is_caused_by_its_citation():
    findings = judge(citation("not_found"), decision("stopped"))
    assert only(findings, "publication").caused_by == only(findings, "citation").id
