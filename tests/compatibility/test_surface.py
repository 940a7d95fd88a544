"""A program that follows the user docs keeps working."""

import pytest

from tests.compatibility.surface import named_in, promised, recorded, signature_lines, surface
from toolwitness.store import Store


def test_the_public_surface_is_as_recorded(database):
    current = surface(Store.on(database).database)
    if broken := sorted(recorded() - current):
        advice = "Removed or changed. Keep them or, if users gain, give the upgrade step in CHANGELOG.md and record it."
        pytest.fail("\n".join([advice, *broken]))
    if added := sorted(promised(current) - recorded()):
        advice = "The docs now promise these. If that is meant, run `python -m tests.compatibility.surface`."
        pytest.fail("\n".join([advice, *added]))


@pytest.mark.parametrize(
    ("line", "shown", "not_shown"),
    [
        ("command check --json: switch", "`toolwitness check --json`", "`toolwitness check`"),
        ("route GET /api/v1/findings/{id}", "`GET /api/v1/findings/ID`", "`GET /api/v1/findings`"),
        ("python toolwitness.Recorder.flush()", "`Recorder` has `flush()`", "`Recorder` can flush"),
        ("view events column 2 time: DateTime", "`events` has `time`", "`events` has `id`"),
    ],
)
def test_only_what_a_page_shows_as_code_is_promised(line, shown, not_shown):
    assert (named_in(shown, [line]), named_in(not_shown, [line])) == ({line}, set())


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
