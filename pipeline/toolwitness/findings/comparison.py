"""Whether a share of conversations differs between two releases by more than chance."""

from collections.abc import Sequence
from math import exp, lgamma
from typing import NamedTuple

from toolwitness.findings.review import Share, share_correct

ALPHA = 0.05  # the chance that equal releases show any change, in either direction


class Rate(NamedTuple):
    touched: int
    conversations: int

    @property
    def share(self) -> Share:
        """With its 95% Wilson interval."""
        return share_correct(self.touched, self.conversations - self.touched) or Share(0.0, 0.0, 1.0)

    def to_json(self) -> dict[str, float]:
        rate, low, high = self.share
        return {"conversations": self.touched, "of": self.conversations, "rate": rate, "low": low, "high": high}


def p_value(a: Rate, b: Rate) -> float:
    """Fisher's exact test, two-sided by doubling the smaller tail. It holds for rare problems and small canaries."""
    if a.share.value > b.share.value:
        a, b = b, a
    touched = a.touched + b.touched
    ways = _log_choose(a.conversations + b.conversations, touched)
    tail = 0.0
    for in_b in range(b.touched, min(touched, b.conversations) + 1):
        term = exp(_log_choose(b.conversations, in_b) + _log_choose(a.conversations, touched - in_b) - ways)
        tail += term
        if term <= tail * 1e-15:  # past the most likely split the terms only fall
            break
    return min(1.0, 2 * tail)


def corrected(p_values: Sequence[float]) -> list[float]:
    """Holm's correction. Without it, one of many problems would nearly always seem to have changed."""
    adjusted, highest = [1.0] * len(p_values), 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        adjusted[index] = highest = max(highest, min(1.0, p_values[index] * (len(p_values) - rank)))
    return adjusted


def _log_choose(n: int, k: int) -> float:
    return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1)
