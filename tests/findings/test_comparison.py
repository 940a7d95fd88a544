from math import comb
from random import Random

import pytest

from toolwitness.findings.comparison import ALPHA, Rate, corrected, p_value


def test_the_p_value_is_twice_the_exact_smaller_tail():
    random = Random(1)
    for _ in range(300):
        n, m = random.randint(1, 60), random.randint(1, 60)
        x, y = random.randint(0, n), random.randint(0, m)
        chances = [comb(m, k) * comb(n, x + y - k) / comb(n + m, x + y) for k in range(x + y + 1)]
        assert p_value(Rate(x, n), Rate(y, m)) == pytest.approx(min(1, 2 * sum(chances[y:]), 2 * sum(chances[: y + 1])))


def test_holm_keeps_the_order_of_the_p_values():
    assert corrected([0.04, 0.01, 0.03, 0.5]) == pytest.approx([0.09, 0.04, 0.09, 0.5])


def share_that_fails(before, after, sizes):
    random, failures = Random(7), 0
    for _ in range(200):
        pairs = [
            [
                Rate(sum(random.random() < rate for _ in range(size)), size)
                for rate, size in zip(rates, sizes, strict=True)
            ]
            for rates in zip(before, after, strict=True)
        ]
        tested = zip(pairs, corrected([p_value(*pair) for pair in pairs]), strict=True)
        failures += any(p < ALPHA and b.share.value > a.share.value for (a, b), p in tested)
    return failures / 200


@pytest.mark.parametrize("sizes", [(200, 200), (400, 20)])
def test_equal_releases_rarely_fail_and_a_true_rise_is_caught(sizes):
    rates = [0.1, 0.005, 0.02, 0.3, 0.5] * 6
    assert share_that_fails(rates, rates, sizes) <= 0.04
    assert share_that_fails(rates, [0.7, *rates[1:]], sizes) >= 0.95
