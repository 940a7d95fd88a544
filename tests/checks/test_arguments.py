import pytest

from tests import builders as b
from tests.builders import call, judge, only, request, result


@pytest.mark.parametrize("arguments", ["{}", "", "null", None, {"port": "Jeju"}, '{"port": "\\ud83d"}'])
def test_sound_or_absent_arguments_pass(arguments):
    assert only(judge(call(arguments=arguments)), "arguments").reason == "valid_arguments"


@pytest.mark.parametrize("arguments", [b.CUT_ARGUMENTS, "[1]", '"Busan"', [1], '{"n": NaN}'])
def test_broken_arguments_are_blocked(arguments):
    finding = only(judge(call(arguments=arguments), result(is_error=True)), "arguments")
    assert (finding.reason, finding.enforced) == ("invalid_arguments", None)


def test_a_broken_call_that_succeeded_was_guessed():
    finding = only(judge(call(arguments=b.CUT_ARGUMENTS), result()), "arguments")
    assert (finding.reason, finding.enforced) == ("invalid_call_executed", False)
    assert finding.evidence == {"arguments": b.CUT_ARGUMENTS, "also": ["invalid_arguments"]}


def test_only_the_last_call_of_a_reply_that_hit_its_limit_is_in_doubt():
    findings = judge(request(b.QUESTION, **b.replied(b.tool_use("a"), b.tool_use("b"), stop="max_tokens")))
    assert b.reasons(findings, "arguments") == {"a": "valid_arguments", "b": "truncated_arguments"}
