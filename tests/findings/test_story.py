from msgspec.structs import replace

from tests import builders as b
from toolwitness.findings.story import MAX_TOLD, Links

REFUSAL = b.only(b.judge(b.request(b.QUESTION, **b.OVERFLOW)), "response")


def linked(causes):
    return [replace(REFUSAL, id=str(n), time=n, caused_by=str(cause)) for n, cause in enumerate(causes)]


def test_a_long_chain_is_cut_and_says_so():
    findings = linked(range(-1, 40))
    story = Links(findings).story(findings[20])
    assert story.causes == findings[19 : 19 - MAX_TOLD : -1]
    assert story.effects == findings[21 : 21 + MAX_TOLD]
    assert story.origin().endswith("more before that.")
    assert story.sequel().endswith("then more.")


def test_a_circle_of_causes_is_told_once():
    first, second = findings = linked([1, 0])
    story = Links(findings).story(first)
    assert story.causes == story.effects == [second]


def test_a_cause_that_was_withdrawn_ends_the_story():
    [alone] = findings = linked([7])
    story = Links(findings).story(alone)
    assert story.origin() == story.sequel() == ""
