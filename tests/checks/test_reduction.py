import pytest

from tests import builders as b
from tests.builders import TIMETABLE, call, judge, only, parallel, reduction, result

ROUND = "round_total_overflow"
HUGE = parallel(90_000)
WHOLE_AGAIN = b.request(b.QUESTION, b.asks("a"), b.tells("a", content=TIMETABLE))


@pytest.mark.parametrize(
    ("steps", "reason"),
    [
        ([*HUGE, reduction()], "reduced"),
        ([*HUGE, reduction(content=TIMETABLE + " ")], "not_smaller"),
        ([*HUGE, reduction(tokens_after=50_001)], "still_over_cap"),
        ([*HUGE, reduction(tokens_after=60_000), reduction(level="skeleton")], "reduced"),
        ([*HUGE, reduction(content=TIMETABLE[:90])], "broken_json"),
        ([*HUGE, reduction(content="[Shortened] 300 sailings")], "reduced"),
        ([call(), result(content="x" * 99, tokens=90_000), reduction(content='{"x')], "reduced"),
        ([call(), result(content=TIMETABLE, count_error="down"), reduction(before=None)], "reduced_without_count"),
        ([*parallel(900), reduction(before=900)], "needless_reduction"),
        ([*parallel(900, 900), reduction(before=900, reason=ROUND)], "needless_reduction"),
        ([*parallel(900), call("b", round=1), reduction(before=900, reason=ROUND)], "reduced"),
        ([*HUGE, reduction(reason=ROUND)], "wrong_reason"),
        ([*parallel(40_000, 30_000), reduction(before=40_000)], "wrong_reason"),
        ([*parallel(30_000, 40_000), reduction(before=30_000, reason=ROUND)], "smaller_reduced_first"),
        ([*parallel(30_000, 30_000), reduction(before=30_000, reason=ROUND)], "reduced"),
        ([*HUGE, reduction(notice=None)], "silent_reduction"),
        ([*HUGE, reduction(notice="Shortened.")], "silent_reduction"),
        ([*HUGE, reduction(next_action=None)], "silent_reduction"),
        ([HUGE[0], HUGE[1] | {"source_truncated": True}, reduction(source_truncated=False)], "source_flag_changed"),
        ([*HUGE, reduction(spill=None)], "impossible_next_action"),
        ([*HUGE, reduction(next_action="narrow_query")], "impossible_next_action"),
        ([*HUGE, reduction(next_action="narrow_query", can_read_files=False)], "reduced"),
        ([*HUGE, reduction(stage="before_send")], "reduced_after_store"),
        ([*HUGE, reduction(), WHOLE_AGAIN], "reduced_after_store"),
        ([*HUGE, WHOLE_AGAIN, reduction()], "reduced"),
        ([call(), reduction()], "original_not_seen"),
    ],
)
def test_a_reduction_is_judged_by_its_figures(steps, reason):
    assert only(judge(*steps), "reduction").reason == reason


def test_further_faults_and_the_reducer_are_in_the_evidence():
    evidence = only(judge(*HUGE, reduction(generic=True, notice=None, stage="before_send")), "reduction").evidence
    assert (evidence["also"], evidence["reducer"], evidence["generic"]) == (["reduced_after_store"], "rows", True)
