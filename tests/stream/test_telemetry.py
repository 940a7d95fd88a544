import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer

import orjson
import pytest
from msgspec.structs import replace

from tests.cli.invoke import call, result
from toolwitness.audit.offline import judge_all
from toolwitness.audit.receipt import Receipt
from toolwitness.audit.store import Revision
from toolwitness.findings.policy import Policy
from toolwitness.readers.records import read_record
from toolwitness.stream.telemetry import Telemetry


@pytest.fixture
def telemetry():
    with closing(Telemetry("test")) as made:
        yield made


@pytest.fixture
def collector():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.server.bodies[self.path] = self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.bodies, server.url = {}, f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def samples(telemetry, name):
    lines = telemetry.prometheus().decode().splitlines()
    return {line.removeprefix(name).strip() for line in lines if line.startswith(name)}


def test_findings_are_counted_under_the_catalogues_names_only(telemetry):
    records = [read_record(orjson.dumps(event), "test", 0) for event in (call(), result())]
    [paired] = [finding for finding in judge_all(records, Policy()) if finding.reason == "paired"]
    findings = [paired, replace(paired, reason="my own"), replace(paired, check="mine")]
    revisions = [Revision(finding, 1, "", 0, True) for finding in findings]
    telemetry.audited(Receipt(2, 1, [*revisions, Revision(paired, 1, "", 0, True, withdrawn=True)]))
    assert samples(telemetry, "toolwitness_events_total") == {
        '{state="new"} 2.0',
        '{state="known"} 1.0',
        '{state="erased"} 0.0',
    }
    assert samples(telemetry, "toolwitness_findings_total") == {
        '{check="pairing",reason="paired",verdict="passed"} 1.0',
        '{check="pairing",reason="other",verdict="passed"} 1.0',
        '{check="other",reason="other",verdict="passed"} 1.0',
    }


def test_a_partition_that_was_given_up_has_no_lag(telemetry):
    telemetry.set_lag({1: 5, 2: 7})
    assert len(samples(telemetry, "toolwitness_lag")) == 2
    telemetry.set_lag({2: 3})
    assert samples(telemetry, "toolwitness_lag") == {'{partition="2"} 3.0'}


def test_a_failed_batch_is_exported_without_its_errors_text(collector):
    with closing(Telemetry("test", f"{collector.url}/")) as telemetry, pytest.raises(KeyError), telemetry.batch(3):
        raise KeyError("what the agent said")
    assert b"toolwitness.batch.duration" in collector.bodies["/v1/metrics"]
    assert b"KeyError" in collector.bodies["/v1/traces"]
    assert b"what the agent said" not in collector.bodies["/v1/traces"]


def test_an_agents_otlp_endpoint_is_never_used(collector, monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.url)
    with closing(Telemetry("test")) as telemetry, telemetry.batch(3):
        telemetry.store_error()
    assert collector.bodies == {}
