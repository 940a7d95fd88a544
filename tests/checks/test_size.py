import pytest

from tests import builders as b
from tests.builders import QUESTION, TIMETABLE, asks, call, judge, only, parallel, reasons, request, result, tells

FITS, SINGLE, ROUND, UNKNOWN = "within_cap", "single_result_overflow", "round_total_overflow", "token_count_unavailable"


@pytest.mark.parametrize(
    ("steps", "due"),
    [
        (parallel(50_000), [FITS]),
        (parallel(50_001), [SINGLE]),
        (parallel(20_000, 31_000), [FITS, ROUND]),
        (parallel(45_000, 44_000, 43_000), [ROUND, ROUND, FITS]),
        (parallel(70_000, 45_000), [SINGLE, FITS]),
        ([*parallel(70_000, 45_000), b.reduction(before=70_000, tokens_after=9_000)], [SINGLE, ROUND]),
        ([*parallel(20_000, 31_000), b.reduction(before=20_000, reason=ROUND)], [ROUND, FITS]),
        ([*parallel(9_000), b.reduction(before=9_000, cap=8_000)], [SINGLE]),
        ([call(), result(tokens=40_000), call("b"), result("b", tokens=40_000)], [FITS, FITS]),
        ([call(), result(content="x" * 50_000)], [FITS]),
        ([call(), result(content="항" * 17_000)], [UNKNOWN]),
        ([call(), result(content=None)], [UNKNOWN]),
        ([*parallel(30_000), call("b", round=1), result("b", round=1, content="x" * 25_000)], [FITS, UNKNOWN]),
        ([request(QUESTION, asks("a", "b"), tells("a", "b", content="x" * 30_000))], [UNKNOWN, FITS]),
    ],
)
def test_one_cap_holds_for_a_result_and_for_its_round(steps, due):
    assert [reason for _, reason in sorted(reasons(judge(*steps), "size").items())] == due


def test_a_history_gives_results_the_round_that_their_events_lack():
    steps = [call(), result(tokens=30_000), call("b"), result("b", tokens=40_000)]
    assert reasons(judge(*steps, request(QUESTION, asks("a", "b"), tells("a", "b"))), "size") == {"a": FITS, "b": ROUND}


def test_an_agent_can_have_its_own_cap():
    assert only(judge(*parallel(60_000), agent_caps={"planner": 70_000}), "size").reason == FITS


def test_media_is_not_counted_as_text():
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "A" * 90_000}}
    assert only(judge(call(), result(content=[image])), "size").reason == FITS


def test_a_frameworks_marker_shows_an_overflow_that_was_stopped():
    finding = only(judge(call(), result(content="Sailings\n... [4000 characters truncated] ...\nend")), "size")
    assert (finding.reason, finding.enforced, finding.evidence["generic"]) == (SINGLE, True, True)


@pytest.mark.parametrize(
    ("after", "enforced", "resolved"),
    [
        ([], None, False),
        ([b.reduction()], True, False),
        ([request(QUESTION, asks("a"), tells("a", content=TIMETABLE), status=200)], False, False),
        ([request(QUESTION, asks("a"), tells("a", content=TIMETABLE), **b.OVERFLOW)], True, False),
        ([request(QUESTION, asks("a"), tells("a", content="shortened"), status=200)], None, True),
    ],
)
def test_an_overflow_follows_what_the_model_was_sent(after, enforced, resolved):
    finding = only(judge(*parallel(90_000), *after), "size")
    assert (finding.enforced, finding.resolved) == (enforced, resolved)
