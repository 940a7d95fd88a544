"""A program written against a release keeps working."""

import pytest

from tests.compatibility.surface import recorded, signature_lines, surface
from toolwitness.store import Store


def test_the_public_surface_is_as_recorded(database):
    current = surface(Store.on(database).database)
    if broken := sorted(recorded() - current):
        pytest.fail("\n".join(["Breaking: these were removed or changed. Keep them working.", *broken]))
    if added := sorted(current - recorded()):
        advice = "New, and to be kept for good. If that is meant, run `python -m tests.compatibility.surface`."
        pytest.fail("\n".join([advice, *added]))


@pytest.mark.parametrize(
    ("changed", "breaks"),
    [
        (lambda a, b=1, c=2, *, d=3: None, False),
        (lambda a, b=1, *, c: None, True),
        (lambda a, c=2, b=1: None, True),
        (lambda a, *, b=1: None, True),
        (lambda a, b=2: None, True),
        (lambda z, b=1: None, True),
        (lambda a: None, True),
    ],
)
def test_only_an_optional_parameter_at_the_end_counts_as_an_addition(changed, breaks):
    assert bool(set(signature_lines("f", lambda a, b=1: None)) - set(signature_lines("f", changed))) == breaks
