import asyncio
import gzip
import json
import zlib
from io import BytesIO

import pytest

from tests.cli.invoke import call, result
from tests.web.compressors import zstd
from tests.web.serving import serving
from toolwitness.events.record import MAX_EVENT_BYTES
from toolwitness.stream.intake import Busy
from toolwitness.web.intake.bodies import MIB, HeldBodies, Limits

CALL, RESULT = json.dumps(call()).encode(), json.dumps(result()).encode()
LINES = CALL + b"\n" + RESULT + b"\n"


@pytest.mark.parametrize(
    ("body", "encoding"),
    [
        (LINES, "identity"),
        (b"\xef\xbb\xbf" + LINES.replace(b"\n", b"\r\n\r\n"), "identity"),
        (b"[%s,\n %s]" % (CALL, RESULT), "identity"),
        (gzip.compress(LINES, mtime=0), "GZIP"),
        (gzip.compress(CALL + b"\n", mtime=0) + gzip.compress(RESULT, mtime=0), "gzip"),
    ],
    ids=["lines", "as windows saves them", "array", "gzip", "two gzip members"],
)
@serving()
async def test_every_framing_gives_the_same_originals(served, body, encoding):
    answer = await served.post(body, Content_Encoding=encoding, Content_Type="application/x-www-form-urlencoded")
    assert answer == (200, {"accepted": 2, "unreadable": 0, "problems": []})
    assert [record.original for record in served.records] == [CALL, RESULT]


@serving()
async def test_unreadable_lines_are_kept_and_the_first_hundred_named(served):
    status, answer = await served.post(LINES + b'{"id": \xff\n' * 150)
    assert (status, answer["accepted"], answer["unreadable"], len(served.records)) == (200, 152, 150, 152)
    assert [problem["line"] for problem in answer["problems"]] == list(range(3, 103))
    assert answer["problems"][0]["detail"] == served.records[2].error.detail


@serving()
async def test_the_answer_waits_until_the_events_are_durable(served):
    served.durable.clear()
    posting = asyncio.create_task(served.post(CALL))
    await served.submitted.wait()
    assert await served.get("/healthz") == (200, "ok\n")
    assert not posting.done()
    served.durable.set()
    assert (await posting)[0] == 200


@pytest.mark.parametrize(
    ("body", "encoding", "status", "cause"),
    [
        (LINES, "br", 415, "not supported"),
        (LINES, "gzip", 400, "is not"),
        (gzip.compress(LINES)[:-6], "gzip", 400, "is not"),
        (gzip.compress(LINES), "identity", 400, "Content-Encoding: gzip"),
        (LINES + b" " * 5000, "identity", 413, "larger than"),
        (gzip.compress(LINES + b" " * 5000), "gzip", 413, "larger than"),
        (LINES * 2, "identity", 413, "more than 3 events"),
        (LINES, "deflate", 400, "is not"),
        (zlib.compress(LINES)[:-2], "deflate", 400, "ends too early"),
        (zlib.compress(LINES) * 2, "deflate", 400, "follow its end"),
        (zlib.compress(LINES + b" " * 5000), "deflate", 413, "larger than"),
        (LINES, "zstd", 400, "is not"),
        (zstd.compress(LINES)[:-6], "zstd", 400, "is not"),
        (zstd.compress(LINES), "identity", 400, "Content-Encoding: zstd"),
        (zstd.compress(LINES + b" " * 5000), "zstd", 413, "larger than"),
    ],
    ids=[
        "brotli",
        "not gzip",
        "cut gzip",
        "undeclared gzip",
        "large",
        "large once inflated",
        "too many",
        "not deflate",
        "cut deflate",
        "deflate twice",
        "large deflate",
        "not zstd",
        "cut zstd",
        "undeclared zstd",
        "large zstd",
    ],
)
@serving(body_bytes=5000, events=3)
async def test_nothing_of_a_refused_request_is_kept(served, body, encoding, status, cause):
    got, answer = await served.post(body, Content_Encoding=encoding)
    assert (got, served.records) == (status, [])
    assert cause in answer["error"]


@serving(body_bytes=5000)
async def test_a_body_of_unannounced_length_is_bounded_too(served):
    async def chunks():
        for _ in range(40):
            yield LINES

    assert (await served.post(chunks()))[0] == 413


@serving()
async def test_one_oversize_event_refuses_its_request(served):
    status, answer = await served.post(BytesIO(LINES + json.dumps(result(content="x" * MAX_EVENT_BYTES)).encode()))
    assert (status, served.records) == (413, [])
    assert "http:3" in answer["error"]


@serving()
async def test_a_busy_intake_asks_for_a_retry_and_is_counted(served):
    served.failure = Busy("Behind.")
    assert await served.post(CALL) == (503, {"error": "Behind."})
    assert served.headers["Retry-After"] == "1"
    assert "toolwitness_pushbacks_total 1.0" in (await served.get("/metrics"))[1]


@serving(pause_seconds=0.05)
async def test_a_stalled_upload_times_out(served):
    async with served.upload(len(LINES)) as (reader, writer):
        writer.write(CALL + b"\n")
        assert b" 408 " in await reader.readline()
    assert served.records == []


@serving(held_bytes=8192, reserved_bytes=0)
async def test_uploads_that_only_announce_their_size_starve_nobody(served):
    async with served.upload(60 * MIB), served.upload(60 * MIB), served.upload(60 * MIB):
        for _ in range(10):  # and each gives its share back
            assert (await served.post(LINES))[0] == 200


def test_large_requests_share_a_budget_and_leave_room_for_small_ones():
    budget = HeldBodies(Limits(held_bytes=100, small_bytes=5, reserved_bytes=10))
    with budget.share("one") as first, budget.share("one") as third:
        with budget.share("one") as second:
            first(1000)  # the largest request still fits
            second(50)
            third(5)
            with pytest.raises(Busy):
                third(1)
        third(40)


@serving()
async def test_stopping_finishes_an_upload_under_way_and_takes_no_new_one(served):
    async with served.upload(len(LINES)) as (reader, writer):
        await served.get("/healthz")  # leaves a connection open
        served.stop.set()
        assert (await served.post(CALL))[0] == 503
        writer.write(LINES)
        assert b" 200 " in await reader.readline()
    assert len(served.records) == 2


def test_a_project_that_holds_all_the_budget_leaves_another_its_part():
    budget = HeldBodies(Limits(held_bytes=100, small_bytes=0), projects=2)
    with budget.share("one") as first, budget.share("one") as second, budget.share("one") as third:
        first(50), second(50)
        with budget.share("two") as other:
            other(50)
        with pytest.raises(Busy):
            third(1)
