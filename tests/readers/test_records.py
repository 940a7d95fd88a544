from hashlib import sha256

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.readers.samples import MESSAGES, NOW, REQUEST, TIME, encode, event, lines, read
from toolwitness.events.models import EVENT_MODELS
from toolwitness.readers.records import read_record, revive


def record_of(value):
    return read_record(value if isinstance(value, bytes) else encode(value), "f:1", NOW)


def test_an_event_keeps_its_bytes_and_reads_numbers_as_ids():
    original = encode(event(7, conversation=8, agent=None, extra=1))
    record = record_of(original)
    assert (record.original, record.digest) == (original, sha256(original).digest())
    assert (record.conversation, record.id, record.type, record.time) == ("8", "7", "tool.result", TIME)


def test_the_fingerprint_follows_the_value_and_not_the_spacing():
    spaced = record_of(encode(event(), indent=1, sort_keys=True))
    assert record_of(event()).fingerprint == spaced.fingerprint != record_of(event(content="x")).fingerprint


@pytest.mark.parametrize("content", [b"NaN", b"-Infinity", rb'"cut \ud83d"'])
def test_what_lenient_writers_produce_is_judged(content):
    assert record_of(encode(event(content=0)).replace(b": 0}", b": " + content + b"}")).events


@pytest.mark.parametrize(
    "time",
    [
        1769850000,
        1769850000000,
        "1769850000",
        "2026-01-31 09:00",
        "2026-01-31T18:00:00+09:00",
        "20260131T090000Z",
        "2026/1/31 9:00:00",
        "31.01.2026 09:00",
        "31/01/2026 10:00 +0100",
        "1/31/2026 9:00 AM",
        "January 31st, 2026 at 9:00 am",
        "Sat, 31 Jan 2026 09:00:00 GMT",
        "Sat Jan 31 09:00:00 UTC 2026",
        "Sat Jan 31 2026 10:00:00 GMT+0100 (Central European Standard Time)",
        "2026-01-31 09:00:00.000 +0000 UTC",
        " 2026-01-31T09:00:00Z ",
    ],
)
def test_a_time_that_can_mean_one_moment_is_read(time):
    record = record_of(event(time=time))
    assert (record.error, record.time) == (None, TIME)


def test_eight_digits_of_text_are_a_date_and_not_a_time_in_1970():
    assert record_of(event(time="20260131")).time == TIME - 9 * 3600 * 10**6
    assert record_of(event(time=5)).time == 5_000_000


@pytest.mark.parametrize(
    ("time", "cause"),
    [
        ("01/02/2026", "ambiguous"),
        ("31/01/26", "not a known time"),
        ("2026-01-31 09:00 CST", "not a known time"),
        (-1, "between 1970 and 2100"),
        ("2100-01-01T00:00:00Z", "between 1970 and 2100"),
        (TIME * 1000, "between 1970 and 2100"),
        (True, "between 1970 and 2100"),
    ],
)
def test_any_other_time_is_a_problem_that_says_why(time, cause):
    record = record_of(event(time=time))
    assert "`time`" in record.error.detail and cause in record.error.detail
    assert (record.conversation, record.id, record.time) == ("c", "e1", NOW)


def test_numbers_may_be_written_as_text():
    assert record_of(event(v="1", seq="2")).events == record_of(event(v=1, seq=2)).events != ()


def test_keys_types_and_words_may_be_in_another_case():
    exact = event(type="tool.reduction", reducer="R", generic=True, level="x", reason="round_total_overflow")
    exact["notice"] = {"next_action": "read_file"}
    other = {key.upper(): value for key, value in exact.items()}
    other |= {"TYPE": "Tool.Reduction", "REASON": "Round_Total_Overflow", "NOTICE": {"nextAction": "read_file"}}
    assert record_of(other).events == record_of(exact).events != ()


@pytest.mark.parametrize(
    ("change", "detail"),
    [
        ({"call_id": None}, "field `call_id` is missing"),
        ({"type": None}, "field `type` is missing"),
        ({"type": ["tool.call"]}, "field `type` is not text"),
        ({"tokens": -1}, "field `tokens`: input should be greater than or equal to 0 (got -1)"),
    ],
)
def test_an_invalid_event_names_its_field_and_stays_in_its_conversation(change, detail):
    record = record_of(event(**change))
    assert record.error == ("unreadable_event", detail)
    assert (record.conversation, record.id, record.type, record.time) == ("c", "e1", "unreadable", TIME)


def test_an_unknown_type_is_told_from_an_unreadable_event():
    record = record_of(event(type="tool.wish"))
    assert (record.error.reason, record.type, record.events) == ("unknown_event_type", "tool.wish", ())


@pytest.mark.parametrize(
    ("original", "cause"),
    [
        (encode(event(content="long text"))[:-5], "cut off"),
        (encode(event(content="café"), ensure_ascii=False).replace("é".encode(), b"\xe9"), "not UTF-8"),
        (encode(event())[:-1] + b", oops}", "at column"),
    ],
)
def test_a_damaged_line_is_filed_by_what_can_still_be_read(original, cause):
    record = record_of(original)
    assert cause in record.error.detail
    assert (record.conversation, record.id, record.time) == ("c", "e1", TIME)


def test_a_cut_number_is_not_taken_for_the_id():
    original = b'{"type": "tool.call", "id": 12'
    record = record_of(original)
    assert record.id == record.conversation == f"unreadable-{sha256(original).hexdigest()[:16]}"


@pytest.mark.parametrize(("depth", "judged"), [(200, True), (201, False), (900, False), (100_000, False)])
def test_nesting_is_limited_to_200_levels(depth, judged):
    record = record_of(encode(event())[:-1] + b', "content": ' + b"[" * (depth - 1) + b"]" * (depth - 1) + b"}")
    assert (record.conversation, bool(record.events)) == ("c", judged)
    assert judged or "limit of 200 levels" in record.error.detail


def test_brackets_in_text_or_side_by_side_are_not_nesting():
    assert record_of(event(content=["[" * 500, *[[]] * 500])).events


@pytest.mark.parametrize(
    ("value", "form", "fields"),
    [
        (REQUEST, "request", {"request": REQUEST}),
        ({"input": "Hi", "url": "/v1/responses"}, "request", {"url": "/v1/responses"}),
        ({"source": "s", "id": 1, "request": REQUEST, "status": 400}, "exchange", {"request": REQUEST, "status": 400}),
        ({"request": REQUEST, "response": "data:", "agent": "a"}, "exchange", {"response": "data:", "agent": "a"}),
        (MESSAGES, "messages", {"messages": MESSAGES}),
        ({"messages": MESSAGES, "model": None}, "messages", {"messages": MESSAGES}),
        ({"model": "m", "traj": MESSAGES, "agent": {}, "steps": [{"a": 1}]}, "messages", {"messages": MESSAGES}),
        ({"conversation": MESSAGES}, "messages", {"messages": MESSAGES}),
        ({"state": {"values": {"history": MESSAGES}}}, "messages", {"messages": MESSAGES}),
    ],
)
def test_other_records_are_their_own_conversation_whatever_their_spacing(value, form, fields):
    record = record_of(value)
    assert (record.form, record.time) == (form, NOW)
    assert {name: getattr(record.events[0], name) for name in fields} == fields
    assert record.id == record.conversation == record_of(encode(value, indent=2, sort_keys=True)).conversation


def test_a_record_may_name_its_conversation_and_time():
    first, second = (record_of({"request": REQUEST, "status": s, "conversation": 5, "time": 9}) for s in (200, 500))
    assert (first.conversation, first.time) == (second.conversation, second.time) == ("5", 9_000_000)
    assert first.id != second.id


def test_two_different_histories_in_one_record_are_not_chosen_between():
    assert "`chosen`, `rejected`" in record_of({"chosen": MESSAGES, "rejected": MESSAGES[:1]}).error.detail


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=4), inner, max_size=3),
    max_leaves=5,
)
KEYS = st.sampled_from(
    sorted({name for model in EVENT_MODELS.values() for name in model.model_fields} | {"ID", "role"})
)
BASES = [event(), event(type="x.y"), REQUEST, {"request": REQUEST, "status": 200}, {"traj": MESSAGES}, MESSAGES[0], {}]
SOUND = st.builds(
    lambda base, more: encode(base | more), st.sampled_from(BASES), st.dictionaries(KEYS, JSON, max_size=2)
)
CUT = st.builds(lambda text, size: text[:size], SOUND, st.integers(0, 150))


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(SOUND | CUT | st.binary(max_size=12) | st.just(encode(MESSAGES)), max_size=4))
def test_whatever_is_read_can_be_revived(originals):
    for record in read(lines(*originals), events_only=True)[0] + [record_of(original) for original in originals]:
        assert bool(record.events) != bool(record.error)
        kept = {name: getattr(record, name) for name in ("form", "conversation", "id", "time", "source")}
        assert revive(record.original, **kept) == record
