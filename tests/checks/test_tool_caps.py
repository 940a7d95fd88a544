from tests import builders as b
from toolwitness.findings.caps import suggest_caps
from toolwitness.findings.policy import Policy

FITS, ALONE, ROUND = "within_cap", "single_result_overflow", "round_total_overflow"


def sizes(ferries, tides, **policy):
    steps = b.parallel(ferries, tides)
    steps[1]["tool"] = "tides"
    return list(b.reasons(b.judge(*steps, **policy), "size").values())


def blocks(*tokens):
    return [b.only(b.judge(*b.parallel(each)), "size") for each in tokens]


def test_a_tools_cap_comes_before_its_agents_and_a_round_has_the_largest():
    policy = {"agent_caps": {"planner": 10_000}, "tool_caps": {"ferries": 80_000}}
    assert sizes(70_000, 9_000, **policy) == [FITS, FITS]
    assert sizes(60_000, 11_000, **policy) == [FITS, ALONE]
    assert sizes(75_000, 9_000, **policy) == [ROUND, FITS]


def test_an_uncounted_result_is_not_passed_by_its_rounds_larger_cap():
    assert sizes(10, None, cap=900_000, tool_caps={"tides": 40_000}) == [FITS, "token_count_unavailable"]


def test_a_policy_without_tool_caps_keeps_its_id():
    assert Policy().id == "37f537c0e41a4009" != Policy(tool_caps={"a": 1}).id


def test_a_suggestion_says_what_it_would_have_done():
    agent, tool = suggest_caps(blocks(70_000, 200_000, 210_000), blocks(*range(73_500, 80_000, 1000), 300_000))
    assert (agent.name, tool.name, tool.cap) == ("planner", "ferries", 80_000)
    assert tool.message == (
        "80,000 would have avoided 7 of 8 blocks judged incorrect, and let through 1 of 3 judged correct."
    )


def test_few_reviews_and_correct_blocks_give_no_suggestion():
    assert suggest_caps([], blocks(60_000))[0].message.startswith("Too few reviews")
    assert suggest_caps(blocks(*[60_000] * 10), blocks(61_000))[0].message.startswith("Keep 50,000")
