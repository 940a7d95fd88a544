"""`toolwitness serve` as a real process, with OpenTelemetry's gRPC exporters in front of it."""

import socket
import subprocess
import sys
from contextlib import contextmanager
from urllib.request import urlopen

import grpc
import pytest
from opentelemetry.exporter.otlp.proto.grpc.metric_exporter import OTLPMetricExporter
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader

from infra.kafka.broker import free_port
from tests.system.exporting import PAIRINGS, export_log, export_span, send
from tests.system.test_serve import pairings, refusal

pytestmark = pytest.mark.system

TOKEN = "a-long-enough-ingest-token"


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@contextmanager
def serve(*flags, usual_port):
    """With other default ports, since this machine's 4317 and 4318 are not ours to take."""
    program = f"import toolwitness.settings.model as d; d.DEFAULT_PORT, d.DEFAULT_GRPC_PORT = 0, {usual_port}\n"
    program += "import sys; from toolwitness.cli import main\n"
    program += "try: main()\nfinally: print('grpc' in sys.modules)"
    command = [sys.executable, "-c", program, "serve", *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def address_in(process, words):
    line = process.stderr.readline()
    assert words in line
    return line.split()[-1]


def stop(process):
    """Whether it had loaded gRPC."""
    process.terminate()
    assert process.wait(60) == 0
    assert [line.split(": ")[1] for line in process.stderr] == ["Stopping", "Stopped.\n"]
    return process.stdout.read().endswith("True\n")


def test_all_signals_are_taken_on_the_usual_port_and_survive_sigkill(monkeypatch):
    monkeypatch.setenv("TOOLWITNESS_INGEST_TOKEN", TOKEN)
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", f"authorization=Bearer%20{TOKEN}")
    reader, port = InMemoryMetricReader(), free_port()
    meters = MeterProvider([reader], shutdown_on_exit=False)
    meters.get_meter("test").create_counter("tokens").add(1)
    with serve(usual_port=port) as process:
        url, address = address_in(process, "Listening"), address_in(process, f"gRPC on 127.0.0.1:{port}")
        assert not export_span(address, "stranger", headers={"authorization": "Bearer wrong"})
        assert send(OTLPMetricExporter, address, reader.get_metrics_data())
        with urlopen(f"{url}/metrics") as response:
            assert b'toolwitness_otlp_skipped_total{signal="metric"} 1' in response.read()
        assert export_span(address, "spans", compression=grpc.Compression.Gzip)
        assert export_log(address, "logs", compression=grpc.Compression.Deflate)
    assert pairings() == sorted(PAIRINGS * 2)


def test_the_flag_sets_the_port_and_a_signal_stops_both_servers():
    with serve("--port=0", "--grpc-port=0", usual_port=free_port()) as process:
        address_in(process, "Listening")
        assert export_span(address_in(process, "gRPC on 127.0.0.1:"), "spans")
        assert pairings() == PAIRINGS
        assert stop(process)


def test_a_taken_port_is_an_error_only_if_it_was_asked_for(tmp_path):
    with socket.create_server(("127.0.0.1", 0), reuse_port=True) as taken:
        port = taken.getsockname()[1]
        message = refusal("serve", "--port", 0, "--grpc-port", port)
        assert f"{port}: Address already in use. Choose another with --host or --grpc-port." in message
        assert list(tmp_path.iterdir()) == []
        with serve(usual_port=port) as process:
            assert "WARNING toolwitness.server.serve: OTLP over gRPC is off" in process.stderr.readline()
            address_in(process, "Listening")
            assert not stop(process)


def test_a_port_for_http_alone_does_not_even_load_grpc():
    with serve("--port=0", usual_port=free_port()) as process:
        address_in(process, "Listening")
        assert not stop(process)
