import asyncio
import socket
from contextlib import asynccontextmanager

import grpc
import pytest
from google.rpc.error_details_pb2 import RetryInfo
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from tests.readers.otlp import spans as s
from tests.web.serving import receivers_of, serving
from tests.web.test_otlp import LOGS, PROTOBUF, TRACES, encoded, post
from toolwitness.stream.intake import Busy
from toolwitness.web.refusals import Refusal

Code = grpc.StatusCode
SPANS = encoded(TRACES, PROTOBUF)
PADDED = encoded(s.export(s.chat(1, [s.ASK], more={"padding": " " * 3000})), PROTOBUF)
COMPRESSIONS = pytest.mark.parametrize("compression", grpc.Compression, ids=lambda each: each.name)


def method(signal="trace"):
    return f"/opentelemetry.proto.collector.{signal}.v1.{signal.title()}Service/Export"


def channel_to(served):
    return grpc.aio.insecure_channel(served.grpc, [("grpc.enable_http_proxy", 0)])


async def export(served, body, signal="trace", **options):
    async with channel_to(served) as channel:
        return await channel.unary_unary(method(signal))(body, **options)


async def refused(served, body, **options):
    with pytest.raises(grpc.aio.AioRpcError) as caught:
        await export(served, body, **options)
    return caught.value


@asynccontextmanager
async def stalled(served):
    """A call whose message does not come."""
    async with channel_to(served) as channel:
        call = channel.stream_unary(method())()
        await channel.unary_unary(method("unknown"))(b"").code()  # by its answer, the first call has been taken up
        yield call


@COMPRESSIONS
@serving(grpc=True)
async def test_spans_and_logs_give_the_same_originals_as_over_http(served, compression):
    for signal, path, body in (("trace", "/v1/traces", PADDED), ("logs", "/v1/logs", encoded(LOGS, PROTOBUF))):
        assert await export(served, body, signal, compression=compression) == b""
        await post(served, body, PROTOBUF, path)
    assert [record.form for record in served.records] == ["span", "span", "log", "log"]
    assert len({record.original for record in served.records}) == 2


@serving(grpc=True)
async def test_metrics_and_empty_exports_succeed_and_store_nothing(served):
    metrics = ExportMetricsServiceRequest(resource_metrics=[{"scope_metrics": [{"metrics": [{"name": "tokens"}]}]}])
    assert await export(served, metrics.SerializeToString(), "metrics") == b""
    assert [await export(served, b"", signal) for signal in ("trace", "logs", "metrics")] == [b""] * 3
    assert not served.records
    assert 'toolwitness_otlp_skipped_total{signal="metric"} 1' in (await served.get("/metrics"))[1]


@serving(grpc=True)
async def test_a_span_without_ids_is_kept_with_a_warning(served):
    answer = await export(served, encoded(s.export(s.chat(1, [s.ASK]), s.chat(2, [s.ASK], spanId="")), PROTOBUF))
    assert ExportTraceServiceResponse.FromString(answer).partial_success.rejected_spans == 0


@serving(grpc=True)
async def test_a_message_over_grpcs_usual_limit_is_taken(served):
    await export(served, encoded(s.export(s.chat(1, [s.ASK], more={"padding": " " * 5 * 2**20})), PROTOBUF))
    assert len(served.records) == 1


@COMPRESSIONS
@serving(grpc=True, body_bytes=2000)
async def test_too_large_a_message_is_refused_with_no_invitation_to_retry(served, compression, caplog):
    error = await refused(served, PADDED, compression=compression)
    assert error.code() == Code.RESOURCE_EXHAUSTED
    # Our own words show that a compressed one was stopped while it was unpacked, and not afterwards by gRPC.
    assert ("uncompressed" if compression else "larger than max") in error.details()
    assert not Status.FromString(error.trailing_metadata().get("grpc-status-details-bin") or b"").details
    assert await export(served, SPANS) == b""
    assert (len(served.records), caplog.text) == (1, "")


@pytest.mark.parametrize("body", [b"\xff\xff", b"\x1f\x8bnot gzip", b"xnot deflate"])
@serving(grpc=True)
async def test_what_is_not_an_export_is_an_invalid_argument(served, body):
    assert (await refused(served, body)).code() == Code.INVALID_ARGUMENT


@serving(grpc=True)
async def test_an_outage_says_when_to_retry(served):
    served.failure = Busy("The store is down.")
    error, retry = await refused(served, SPANS), RetryInfo()
    assert (error.code(), error.details()) == (Code.UNAVAILABLE, "The store is down.")
    assert Status.FromString(error.trailing_metadata()["grpc-status-details-bin"]).details[0].Unpack(retry)
    assert retry.retry_delay.seconds == 1
    assert RetryInfo.FromString(error.trailing_metadata()["google.rpc.retryinfo-bin"]) == retry
    assert "toolwitness_pushbacks_total 1" in (await served.get("/metrics"))[1]


@serving(grpc=True)
async def test_a_bug_is_logged_and_not_shown_to_the_sender(served, caplog):
    served.failure = KeyError("private")
    error = await refused(served, SPANS)
    assert (error.code(), "private" in error.details(), "private" in caplog.text) == (Code.INTERNAL, False, True)


@serving(grpc=True, held_bytes=2000, reserved_bytes=0)
async def test_http_and_grpc_share_one_budget_of_memory(served):
    served.durable.clear()
    waiting = []
    for _ in range(2):
        served.submitted.clear()
        waiting.append(asyncio.create_task(post(served, PADDED, PROTOBUF)))
        await served.submitted.wait()
    assert (await refused(served, SPANS)).code() == Code.UNAVAILABLE
    served.durable.set()
    await asyncio.gather(*waiting)
    assert await export(served, SPANS) == b""


@serving(grpc=True, token="secret")
async def test_the_ingest_token_is_needed_before_the_message_is_read(served):
    async with stalled(served) as call:
        assert await call.code() == Code.UNAUTHENTICATED
    assert (await refused(served, SPANS, metadata=[("authorization", "Bearer wrong")])).code() == Code.UNAUTHENTICATED
    assert not served.records
    assert await export(served, SPANS, metadata=[("authorization", "Bearer secret")]) == b""


@serving(grpc=True)
async def test_without_a_token_only_programs_on_this_machine_may_send(served):
    assert (await refused(served, SPANS, metadata=[("origin", "http://site.example")])).code() == Code.PERMISSION_DENIED
    with pytest.raises(Refusal, match="only to programs on this machine"):
        receivers_of(None).admit_grpc("192.0.2.1", {})


@serving(grpc=True, upload_seconds=0.05)
async def test_a_message_that_does_not_come_may_be_sent_again(served):
    async with stalled(served) as call:
        assert await call.code() == Code.UNAVAILABLE


@serving(grpc=True, arriving_messages=1, pause_seconds=0.2)
async def test_only_so_many_messages_arrive_at_once(served):
    async with stalled(served) as call:
        assert (await refused(served, SPANS)).code() == Code.UNAVAILABLE
        await call.write(SPANS)
        await call.done_writing()
        assert await call == b""
    assert await export(served, SPANS) == b""


@serving(grpc=True)
async def test_the_answer_waits_until_the_spans_are_durable_even_at_shutdown(served):
    served.durable.clear()
    exporting = asyncio.create_task(export(served, SPANS))
    await served.submitted.wait()
    served.stop.set()
    with pytest.raises(grpc.aio.AioRpcError) as turned_away:
        for _ in range(1000):
            await export(served, b"")
    assert turned_away.value.code() in (Code.UNAVAILABLE, Code.CANCELLED)
    assert not exporting.done()
    served.durable.set()
    assert (await exporting, len(served.records)) == (b"", 1)


@serving(grpc=True)
async def test_a_sender_that_gives_up_does_not_cut_a_write_short(served):
    served.durable.clear()
    exporting = asyncio.create_task(export(served, SPANS))
    await served.submitted.wait()
    exporting.cancel()
    await export(served, b"")
    served.durable.set()
    await export(served, b"")
    assert len(served.records) == 1


@serving(grpc=True)
async def test_no_other_program_can_share_the_port(served):
    with pytest.raises(OSError, match="in use"):
        socket.create_server(("127.0.0.1", int(served.grpc.rpartition(":")[2])), reuse_port=True)
