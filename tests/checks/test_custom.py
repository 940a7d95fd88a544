from tests.builders import judge, only, own_check


def test_an_own_check_keeps_its_verdict_and_reason_even_one_of_ours():
    finding = only(judge(own_check("blocked", reason="paired", detail={"score": 3})), "custom")
    assert (finding.verdict, finding.reason, finding.subject) == ("blocked", "paired", "reply")
    assert finding.evidence == {"name": "tone", "detail": '{"score":3}'}
    assert finding.action


def test_only_a_later_pass_of_the_same_check_and_subject_resolves_it():
    others = [own_check("passed", name="length"), own_check("passed", subject="title")]
    assert not judge(own_check("blocked"), *others)[0].resolved
    assert judge(own_check("blocked"), own_check("passed"))[0].resolved
