"""What words and the provider's counts prove of a result that has no token count."""

import pytest

from tests import builders as b

DENSE = "x" * 300_000  # one word, so only the provider's counts can settle it


def size_of(content, *counts, **fields):
    """The finding for one round, given the input tokens of the requests before and after it."""
    before, after = (b.replied(input_tokens=count) for count in counts)
    before["response"] |= {"content": [b.tool_use()], "usage": {"input_tokens": counts[0], "output_tokens": 20}}
    second = b.request(b.QUESTION, b.asks("a"), b.tells("a", content=content), **after)
    second["request"] |= fields
    return b.only(b.judge(b.request(b.QUESTION, **before), second), "size")


def test_more_words_than_the_cap_are_over_it():
    finding = b.only(b.judge(b.call(), b.result(content="sea " * 50_001)), "size")
    assert (finding.reason, finding.evidence["counted_by"]) == ("single_result_overflow", "words")
    assert (finding.evidence["tokens_at_least"], "tokens" in finding.evidence) == (50_001, False)
    assert b.only(b.judge(b.call(), b.result(content="sea " * 50_000)), "size").reason == "token_count_unavailable"


def test_words_prove_that_a_round_is_over_the_cap():
    steps = [step for n in "abc" for step in (b.call(n, round=1), b.result(n, round=1, content="a " * 20_000))]
    assert "round_total_overflow" in b.reasons(b.judge(*steps), "size").values()


@pytest.mark.parametrize(
    ("counts", "reason", "counted_by"),
    [
        ((100, 90_000), "single_result_overflow", "provider"),
        ((100, 40_000), "within_cap", "provider"),
        ((150_000, 190_000), "within_cap", "provider"),
        ((100, 50_200), "token_count_unavailable", "bytes"),
        ((100, 900_000), "token_count_unavailable", "bytes"),  # more tokens than it has bytes
    ],
)
def test_the_growth_of_the_providers_count_bounds_a_result(counts, reason, counted_by):
    finding = size_of(DENSE, *counts)
    assert (finding.reason, finding.evidence["counted_by"]) == (reason, counted_by)


@pytest.mark.parametrize("change", [{"system": "A long prompt."}, {"model": "claude-haiku-4-5"}])
def test_growth_proves_nothing_when_something_else_changed(change):
    assert size_of(DENSE, 100, 90_000, **change).reason == "token_count_unavailable"


def test_a_count_below_the_words_passes_nothing():
    assert size_of("sea " * 30_000, 100, 4096).reason == "token_count_unavailable"
