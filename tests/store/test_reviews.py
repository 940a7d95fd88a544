from random import Random

import pytest
from msgspec.structs import replace

from tests.store.reviewed import store_blocks
from toolwitness.errors import UserError
from toolwitness.findings.review import DECISIONS, outcome_of
from toolwitness.store.reads.exports import select_reviewed
from toolwitness.store.reads.filters import FindingFilter
from toolwitness.store.reads.findings import select_findings
from toolwitness.store.reads.reviews import reviews_of
from toolwitness.store.writes.reviews import add_reviews


def test_the_views_agree_with_outcome_of_whatever_was_decided(database):
    blocks, random = store_blocks(database, 60), Random(1)
    for now in range(20):
        seen = [replace(each, reason="earlier") if random.random() < 0.3 else each for each in random.sample(blocks, 8)]
        add_reviews(database, seen, reviewer=random.choice("abc"), decision=random.choice(DECISIONS), note="", now=now)
    reviews = reviews_of(database, blocks)
    for state in ["unreviewed", *DECISIONS, "disputed"]:
        due = {each.id for each in blocks if (outcome_of(reviews.get(each.id, [])) or "unreviewed") == state}
        wanted = FindingFilter(verdicts=["blocked"], reviews=[state])
        assert due and {each.id for each in select_findings(database, wanted)} == due
    exported = {each.finding.id: each.reviews for each in select_reviewed(database, FindingFilter()) if each.reviews}
    assert exported == reviews


def test_a_withdrawn_finding_is_exported_as_it_was_seen(database):
    gone = replace(store_blocks(database, 1)[0], id="0" * 32, time=1_000_001)
    add_reviews(database, [gone], reviewer="a", decision="correct", note="kept", now=1)
    [(finding, [review], _)] = [each for each in select_reviewed(database, FindingFilter()) if each.withdrawn]
    assert (finding, review.note, review.stale) == (gone, "kept", True)
    assert list(select_reviewed(database, FindingFilter(reviews=["correct"]))) == []
    assert list(select_reviewed(database, FindingFilter(tools=["other"]))) == []


@pytest.mark.parametrize(("reviewer", "note"), [(" ", ""), ("a\nb", ""), ("a" * 101, ""), ("a", "x" * 10_001)])
def test_an_unfit_name_or_note_is_refused(reviewer, note):
    with pytest.raises(UserError):
        add_reviews(None, [], reviewer=reviewer, decision="correct", note=note, now=1)


def test_a_repeat_adds_nothing_and_a_change_of_mind_wins_whatever_the_clocks_say(database):
    blocks = store_blocks(database, 2)
    add_reviews(database, blocks[:1], reviewer="a", decision="correct", note="x", now=100)
    again = add_reviews(database, blocks, reviewer="a", decision="correct", note="x ", now=200)
    assert [each.time for each in again] == [100, 200]
    for decision, now in ("incorrect", 50), ("correct", 40):
        add_reviews(database, blocks[:1], reviewer="a", decision=decision, note="x", now=now)
    reviews = reviews_of(database, blocks)
    assert [each.decision for each in reviews[blocks[0].id]] == ["correct", "incorrect", "correct"]
    assert len(reviews[blocks[1].id]) == 1


def test_two_processes_that_both_find_a_decision_new_write_one_review(database, monkeypatch):
    blocks = store_blocks(database, 2)
    # Each reads before the other writes.
    monkeypatch.setattr("toolwitness.store.writes.reviews.select_reviews", lambda *_: {})
    for now in 200, 100:
        add_reviews(database, blocks, reviewer="a", decision="correct", note="", now=now)
    assert list(database.rows("SELECT toUnixTimestamp64Micro(time) FROM reviews")) == [(200,), (200,)]
