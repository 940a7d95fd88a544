"""A conversation's weight, by which the auditor bounds its memory, is close to what it really holds."""

import pytest

from tests.benchmarks.histories import bytes_per_weight, sent
from tests.history.runs import SHAPES
from toolwitness.ledger.conversation import WEIGHT_BYTES


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("form", ["events", "spans"])
def test_a_unit_of_weight_stands_for_about_its_bytes(shape, form):
    assert 0.75 < bytes_per_weight(sent(120, form, shape=shape), form) / WEIGHT_BYTES < 1.1
