import pytest

from tests.builders import QUESTION, config, judge, only, request


@pytest.mark.parametrize(
    ("allowed", "reason"),
    [
        (["small"], "fallback_not_allowed"),
        (None, "allow_list_unknown"),
        ([], "fallback_allowed"),
        (["l*"], "fallback_allowed"),
    ],
)
def test_each_fallback_is_held_to_the_keys_models(allowed, reason):
    finding = only(judge(config(allowed)), "routing")
    assert (finding.reason, finding.subject) == (reason, "small → large")


@pytest.mark.parametrize(("key", "resolved"), [("dock", True), ("other", False)])
def test_only_a_later_pass_for_the_same_key_resolves_it(key, resolved):
    assert judge(config(["small"], key="dock"), config([], key=key))[0].resolved is resolved


def test_a_gateway_is_required_only_by_policy():
    assert only(judge(request(QUESTION), require_gateway=True), "routing").reason == "gateway_required"
    for findings in (judge(request(QUESTION)), judge(request(QUESTION, gateway="litellm"), require_gateway=True)):
        assert [finding.check for finding in findings] == ["history"]
