import tracemalloc
from codecs import BOM_UTF8
from io import BytesIO

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.readers.samples import MESSAGES, NOW, REQUEST, encode, event, lines, read
from toolwitness.events.record import MAX_EVENT_BYTES
from toolwitness.readers import scanner
from toolwitness.readers.documents import line_of, read_stream
from toolwitness.readers.errors import NothingRecognisedError, OversizeError

A, B, C = (encode(event(id)) for id in "abc")
PRETTY = encode(event("a"), indent=2)


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (A, [(1, A)]),
        (BOM_UTF8 + A + b"\r\n\r\n  \n " + B + b" \n" + BOM_UTF8 + C, [(1, A), (4, b" " + B + b" "), (5, C)]),
        (BOM_UTF8 + b"\n" + PRETTY + b"\n", [(1, b"\n" + PRETTY + b"\n")]),
        (PRETTY + b"\n" + PRETTY + b"\n", [(1, PRETTY), (8, PRETTY)]),
        (b"[" + A + b"," + B + b"]", [(1, A), (1, B)]),
        (b"[\n" + A + b",\n" + PRETTY + b",\n" + B + b"\n]\n", [(2, A), (3, PRETTY), (10, B)]),
        (lines(A, b"[" + B + b", " + C + b"]"), [(1, A), (2, B), (2, C)]),
        (A + B + b"\r" + C, [(1, A), (1, B), (1, C)]),
    ],
)
def test_each_original_is_exact_and_knows_its_line(data, expected):
    records, refusals = read(data)
    assert ([(line_of(record), record.original) for record in records], refusals) == (expected, [])
    assert all(record.events for record in records)


@pytest.mark.parametrize("bad", [b"# title", b"[INFO] up", b"{", b"[", b'{"a":', b'{"a": [', A[:-9], b"\xff\xfe", b"7"])
@pytest.mark.parametrize("place", [0, 1, 2])
def test_a_bad_line_costs_only_that_line(bad, place):
    originals = [A, B]
    originals.insert(place, bad)
    records, refusals = read(lines(*originals))
    assert ([record.original for record in records], refusals) == (originals, [])
    assert [line_of(record) for record in records if record.error] == [place + 1]


def test_a_cut_array_keeps_its_whole_elements_and_its_stump():
    records, _ = read(b"[\n" + A + b",\nnull,\n" + B + b",\n" + C[:-9])
    assert [(r.original, bool(r.events)) for r in records] == [(A, True), (b"null", False), (B, True), (C[:-9], False)]


@pytest.mark.parametrize(
    "data",
    [encode(MESSAGES), encode(MESSAGES, indent=0), lines(*MESSAGES), b"\n".join(encode(m, indent=1) for m in MESSAGES)],
)
def test_a_history_is_one_snapshot_however_it_is_laid_out(data):
    [record], _ = read(data)
    assert record.events[0].messages == MESSAGES
    assert record.conversation == read(encode(MESSAGES))[0][0].conversation


def test_a_history_that_opens_with_a_large_message_is_kept_whole():
    data = encode([{"role": "user", "content": "x" * 100_000}, *MESSAGES], indent=1)
    assert [record.original for record in read(data)[0]] == [data]


@pytest.mark.parametrize("join", [encode, lambda values: lines(*values)])
def test_records_with_no_time_keep_their_order(join):
    records, _ = read(join([MESSAGES, REQUEST, {"traj": MESSAGES}]))
    assert [(r.form, r.time - NOW) for r in records] == [("messages", 0), ("request", 1), ("messages", 2)]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "it is empty"),
        (b" [ ]\n", "it is empty"),
        (b"a,b\n1,2\n", "line 1: not JSON"),
        (lines({"a": 1}, {"a": 2}), "not an event"),
        (A.decode().encode("utf-16"), "not UTF-8"),
        (A.decode().encode("utf-16-le"), "not UTF-8"),
        (encode(REQUEST, indent=1)[:-20], "cut off"),
        (encode(REQUEST, indent=1).replace(b'",\n', b'"\n', 1), "its line 3, column 2"),
        (encode(REQUEST, indent=1).replace(b"[\n  {", b"", 1), "not JSON"),
        (b"[" * 100_000, "limit of 200 levels"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_stream_with_nothing_recognised_is_refused_with_the_cause(data, cause):
    records, [refusal] = read(data)
    assert (records, type(refusal)) == ([], NothingRecognisedError)
    assert cause in str(refusal) and "Expected JSON" in str(refusal)


def test_a_stream_of_invalid_events_is_kept():
    records, refusals = read(lines(event(call_id=None), A[:-9]))
    assert ([record.type for record in records], refusals) == (["unreadable"] * 2, [])


def test_what_was_sent_as_events_is_kept_even_if_nothing_is_recognised():
    records, refusals = read(b"hello\n{}\n", events_only=True)
    assert ([(line_of(r), r.type) for r in records], refusals) == ([(1, "unreadable"), (2, "unreadable")], [])


def test_any_amount_of_junk_before_the_first_event_is_kept():
    data = lines(*[b"junk %d " % n * 500 for n in range(500)], A)
    assert read(data) == read(data, events_only=True)
    assert len(read(data)[0]) == 501


def sized(size):
    return encode(event(content="x" * (size - len(encode(event(content=""))))))


def test_an_event_of_exactly_the_limit_is_read():
    [record], refusals = read(BOM_UTF8 + sized(MAX_EVENT_BYTES) + b"\r\n")
    assert record.events and not refusals


@pytest.mark.parametrize(
    ("layout", "line"), [(b"%b\n" + A + b"\n" + B, 1), (A + b"\n%b\n" + B, 2), (b"[" + A + b",\n%b,\n" + B + b"]", 2)]
)
@pytest.mark.parametrize("excess", [1, 2**20])
def test_an_event_over_the_limit_is_refused_and_the_rest_is_read(layout, line, excess):
    records, [refusal] = read(layout % sized(MAX_EVENT_BYTES + excess))
    assert [(record.id, line_of(record)) for record in records] == [("a", 3 - line), ("b", 3)]
    assert (type(refusal), refusal.line) == (OversizeError, line)
    assert f"f:{line}" in str(refusal) and "32 MiB" in str(refusal)


def test_a_history_is_partial_without_its_oversize_message():
    records, refusals = read(lines(MESSAGES[0], sized(MAX_EVENT_BYTES + 1), MESSAGES[2]))
    assert ([record.events[0].partial for record in records], [refusal.line for refusal in refusals]) == ([True], [2])


@pytest.mark.parametrize("layout", [(b"", b"\n", b""), (b"[\n", b",\n", b"]")])
def test_a_long_stream_is_not_held_in_memory(layout):
    start, between, end = layout
    stream = BytesIO(start + between.join([sized(10_000)] * 2000) + end)
    tracemalloc.start()
    try:
        count = sum(1 for _ in read_stream(stream, "f", now=NOW, refuse=pytest.fail))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert count == 2000 and peak < 5_000_000


TEXT = st.text('[]{}",\\\n é', max_size=30)
VALUES = st.recursive(TEXT | st.integers(), lambda inner: st.lists(inner) | st.dictionaries(TEXT, inner), max_leaves=6)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(VALUES, max_size=5), st.sampled_from([None, 1]), st.integers(1, 9), st.integers(5, 80))
def test_elements_are_found_wherever_reads_end_and_whatever_is_skipped(values, indent, chunk, limit):
    texts = [encode(value, indent=indent) for value in values]
    starts = [1 + sum(text.count(b"\n") + 1 for text in texts[:n]) for n in range(len(texts))]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(scanner, "_CHUNK", chunk)
        patch.setattr(scanner, "MAX_EVENT_BYTES", limit)
        found = list(scanner.Scanner(b"[", BytesIO(b",\n".join(texts) + b"]")).elements())
    assert found == [(line, text if len(text) <= limit else None) for line, text in zip(starts, texts, strict=True)]
