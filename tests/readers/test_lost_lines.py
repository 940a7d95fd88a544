import pytest

from tests.readers.samples import MESSAGES, NOW, event, lines, read
from toolwitness.readers.records import read_form
from toolwitness.readers.scanner import Scanner

CUT = b'{"role": "assistant", "tool_ca'


@pytest.mark.parametrize(
    ("values", "partial"),
    [
        ([MESSAGES[0], CUT, MESSAGES[2]], True),
        ([CUT, *MESSAGES], True),
        ([MESSAGES[0], {"rol": "assistant"}, MESSAGES[2]], True),
        ([*MESSAGES, CUT], None),
        ([{"title": "Tides"}, *MESSAGES], None),
    ],
)
def test_a_history_that_goes_on_past_a_bad_line_is_partial_and_stays_so_when_read_again(values, partial):
    [bad, history], refusals = read(lines(*values))
    again = read_form(history.original, history.form, history.source, NOW)
    assert bad.error and not refusals
    assert history.events[0].partial is again.events[0].partial is partial


@pytest.mark.parametrize("record", [{}, {"model": "gpt-4o"}, {"request": {}, "status": 200}])
@pytest.mark.parametrize(("said", "partial"), [(True, True), (0.5, None)])
def test_any_record_can_say_that_it_is_partial(record, said, partial):
    [read_back], _ = read(lines({"messages": MESSAGES, "partial": said, **record}))
    assert read_back.events[0].partial is partial


def test_hopeless_nesting_ends_with_its_line():
    deep, sound = b'[{"a":' * 20_000, lines(event()).strip()
    assert list(Scanner(deep + b"\n" + sound).values()) == [(1, deep), (2, sound)]
