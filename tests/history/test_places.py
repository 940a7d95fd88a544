"""A transcript knows a message by its place in the conversation."""

import random

import pytest

from toolwitness.history.transcript.places import Places


def shown(requests, **options):
    """What a reader sees, given each request's history and reply."""
    places, keys = Places(), {}
    for history, reply in requests:
        keys |= dict.fromkeys(places.of(history, reply, **options))
    return [content for content, _ in keys]


def requests_of(said, window, pinned=0, replies=True):
    for end in range(1, len(said), 2):
        yield said[:pinned] + said[max(pinned, end - window) : end], [said[end]] * replies


@pytest.mark.parametrize("pinned", [0, 1])
@pytest.mark.parametrize("window", [5, 9, 1000])
def test_a_sliding_window_shows_every_message_once(window, pinned):
    for seed in range(30):
        rng = random.Random(seed)
        said = [each for turn in range(20) for each in (rng.choice([1, 1, 1, 2]), 100 + turn)]
        assert shown(requests_of(said, window, pinned)) == said
        assert shown(requests_of(said, window, pinned, replies=False)) == said[:-1]


def test_the_same_question_and_answer_ten_times_are_shown_ten_times():
    assert shown(requests_of([1, 2] * 10, 9)) == [1, 2] * 10


def test_a_retry_and_a_second_report_add_only_what_is_new():
    assert shown([([1, 2, 1], []), ([1, 2, 1], [3]), ([1, 2, 1], [3]), ([1, 2, 1], [4])]) == [1, 2, 1, 3, 4]


def test_a_compaction_and_a_return_to_the_whole_history_repeat_nothing():
    assert shown([([1, 2, 3], [4]), ([9, 4, 5], [6]), ([1, 2, 3, 4, 5, 6, 7], [8])]) == [1, 2, 3, 4, 9, 5, 6, 7, 8]


def test_a_request_that_continues_on_the_server_is_all_new():
    assert shown([([1], [2]), ([1], [3]), ([1], [3])], continues=True) == [1, 2, 1, 3]


def test_a_window_that_moves_on_to_repeated_turns_has_its_new_ones_at_the_end():
    places, (start, question, yes) = Places(), range(3)
    before = places.of([start, *[question, yes] * 4], [])
    after = places.of([yes, *[question, yes] * 4], [])
    assert after == [*before[2:], (question, 5), (yes, 5)]
