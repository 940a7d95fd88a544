import pytest

from toolwitness.findings.review import Review, outcome_of, share_correct


@pytest.mark.parametrize(
    ("given", "outcome"),
    [
        ([], None),
        ([("a", "correct", True)], None),
        ([("a", "correct", False), ("a", "incorrect", False)], "incorrect"),
        ([("a", "correct", False), ("b", "incorrect", False)], "disputed"),
        ([("a", "correct", True), ("b", "incorrect", False)], "incorrect"),
        ([("a", "correct", False), ("b", "unsure", False)], "correct"),
    ],
)
def test_each_reviewer_counts_once_by_their_latest_decision_that_is_not_stale(given, outcome):
    assert outcome_of(Review("f", name, 0, decision, "", {}, stale) for name, decision, stale in given) == outcome


def test_the_interval_is_wilsons():
    assert share_correct(0, 0) is None
    assert share_correct(8, 2) == pytest.approx((0.8, 0.4902, 0.9433), abs=1e-4)
    assert share_correct(1, 0) == pytest.approx((1, 0.2065, 1), abs=1e-4)
