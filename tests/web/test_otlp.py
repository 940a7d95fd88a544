import gzip
import json

from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from tests.readers.otlp import spans as s
from tests.web.serving import serving
from toolwitness.stream.intake import Busy

PROTOBUF, JSON = "application/x-protobuf", "application/json"
TRACES = s.export(s.chat(1, [s.ASK]), s.span(2, {"http.method": "GET"}))
LOGS = s.export(s.log(1, "gen_ai.user.message", {"content": "When?"}))


def encoded(document, kind):
    return json.dumps(document).encode() if kind == JSON else s.message(document).SerializeToString()


async def post(served, body, kind, path="/v1/traces", **headers):
    async with served.client.post(path, data=body, headers={"Content-Type": kind, **headers}) as response:
        served.headers = response.headers
        assert response.content_type == (kind if kind == PROTOBUF else JSON)
        return response.status, await response.read()


@serving()
async def test_both_signals_in_both_encodings_give_one_original_each(served):
    for path, document in (("/v1/traces", TRACES), ("/v1/logs", LOGS)):
        assert await post(served, encoded(document, JSON), JSON, path) == (200, b"{}")
        zipped = gzip.compress(encoded(document, PROTOBUF))
        assert await post(served, zipped, PROTOBUF, path, **{"Content-Encoding": "gzip"}) == (200, b"")
    assert [record.form for record in served.records] == ["span", "span", "log", "log"]
    assert len({record.original for record in served.records}) == 2
    assert served.telemetry.senders.listed()[0].kinds == {"model": 4, "skipped": 2}
    assert 'toolwitness_otlp_skipped_total{signal="span"} 2' in (await served.get("/metrics"))[1]


@serving()
async def test_metrics_and_empty_requests_succeed_and_store_nothing(served):
    metrics = {"resourceMetrics": [{"scopeMetrics": [{"metrics": [{"name": "tokens"}]}]}]}
    assert await post(served, json.dumps(metrics), JSON, "/v1/metrics") == (200, b"{}")
    for path in ("/v1/traces", "/v1/logs", "/v1/metrics"):
        assert await post(served, b"", PROTOBUF, path) == (200, b"")
    assert not served.records
    assert 'toolwitness_otlp_skipped_total{signal="metric"} 1' in (await served.get("/metrics"))[1]


@serving()
async def test_a_span_without_ids_is_kept_with_a_warning(served):
    document = s.export(s.chat(1, [s.ASK]), s.chat(2, [s.ASK], spanId=""))
    status, body = await post(served, encoded(document, PROTOBUF), PROTOBUF)
    assert (status, ExportTraceServiceResponse.FromString(body).partial_success.rejected_spans) == (200, 0)
    status, body = await post(served, encoded(document, JSON), JSON)
    assert (status, json.loads(body)["partialSuccess"]["rejectedSpans"]) == (200, "0")
    assert "kept as unreadable" in json.loads(body)["partialSuccess"]["errorMessage"]
    assert [bool(record.error) for record in served.records] == [False, True] * 2


@serving(body_bytes=2000)
async def test_what_cannot_be_taken_gets_a_status_in_its_own_encoding(served):
    status, body = await post(served, b"\xff\xff", PROTOBUF)
    assert status == 400
    assert "not a protobuf" in Status.FromString(body).message
    for text in ("{", "[]", '{"resourceSpans": 5}'):
        status, body = await post(served, text, JSON)
        assert (status, json.loads(body)["code"]) == (400, 3)
    assert (await post(served, b"x" * 2001, PROTOBUF))[0] == 413
    assert (await post(served, b"{}", "text/plain"))[0] == 415
    assert not served.records


@serving()
async def test_an_outage_gets_a_status_that_exporters_retry(served):
    served.failure = Busy("The store is down.")
    assert (await post(served, encoded(TRACES, PROTOBUF), PROTOBUF))[0] == 503
    assert served.headers["Retry-After"] == "1"


@serving(token="secret")
async def test_the_ingest_token_is_needed(served):
    assert (await post(served, b"", PROTOBUF))[0] == 401
    assert (await post(served, b"", PROTOBUF, Authorization="Bearer secret"))[0] == 200
