from hypothesis import given, settings
from hypothesis import strategies as st

from toolwitness.web.pages.diffs import best_match, compare
from toolwitness.web.pages.passages import quote_in, readable, reduced

WORDS = st.lists(st.sampled_from(["a ", "b ", "c\n", "가 ", "船", ", "]), max_size=400).map("".join)


def marks(sides):
    return [[span.text.strip() for span in side.spans if span.tag and span.skips_to is None] for side in sides]


@settings(derandomize=True, deadline=None, max_examples=60)
@given(WORDS, WORDS, WORDS, st.sampled_from([0, 12]))
def test_a_comparison_loses_nothing_and_calls_only_equal_words_the_same(old, new, shared, shortest):
    old, new = old + shared + new, new + shared
    stretches = compare(old, new, shortest=shortest)
    assert ("".join(each.old for each in stretches), "".join(each.new for each in stretches)) == (old, new)
    assert all("".join(each.old.split()) == "".join(each.new.split()) for each in stretches if each.same)


def test_words_that_a_quote_leaves_out_are_marked_wherever_they_stand():
    source = "Rent is due monthly. The tenant is not ever liable for wear. Notice is in writing."
    assert marks(quote_in(source, "The tenant is liable")) == [[], ["not ever"]]
    assert marks(quote_in(source, "The tenant is not liable for wear.")) == [[], ["ever"]]
    assert marks(quote_in(source, "A tenant is not ever liable for damage")) == [["A", "damage"], ["The", "wear."]]


def test_a_quote_is_found_at_the_end_of_a_source_of_megabytes():
    source = "The harbour is open by day. " * 150_000 + "Pilots must board outside the bar at night."
    start, end = best_match(source, "Pilots may board outside the bar at night.")
    assert "Pilots must board outside the bar at night." in source[start:end]
    assert end - start < 200


def test_texts_of_megabytes_that_repeat_themselves_give_a_short_comparison():
    sides = reduced("a b " * 500_000, "b a a " * 300_000)
    assert sum(len(span.text) for side in sides for span in side.spans) < 40_000


def test_formatting_json_changes_only_its_spaces():
    text = '{"n":1.10,"n":123456789012345678901234567890}'
    assert readable(text) == '{\n  "n": 1.10,\n  "n": 123456789012345678901234567890\n}'


def test_lines_that_a_reduction_kept_of_a_long_log_are_all_found():
    lines = [f"12:00:{n % 60:02} INFO worker {n % 7} finished request {n} in {n % 90} ms\n" for n in range(5000)]
    kept = "".join(lines[n] for n in (3, 1200, 1201, 4990))
    assert not "".join(each.new for each in compare("".join(lines), kept, shortest=12) if not each.same)


def test_a_long_log_in_a_string_of_json_is_compared_by_its_lines():
    lines = [f"{n:06} ferry {n % 97} left berth {n % 13} at the usual time, all being well" for n in range(9000)]
    sides = reduced({"log": "\n".join(lines)}, {"log": "\n".join([lines[0], lines[5000], lines[-1]])})
    assert sides[1].note == "nothing added"
