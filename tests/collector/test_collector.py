"""A real OpenTelemetry Collector, configured as docs/guides/collector.md says, between an agent and toolwitness."""

import re
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
import yaml
from confluent_kafka.admin import AdminClient, NewTopic

from infra.kafka.broker import free_port
from tests.cli.invoke import run_json
from tests.system.cluster import Cluster
from tests.system.exporting import PAIRINGS, export_log, export_span
from tests.system.serving import COMMAND

pytestmark = [pytest.mark.slow, pytest.mark.system]

PAGE = (Path(__file__).parents[2] / "docs/guides/collector.md").read_text(encoding="utf-8")
BLOCKS = re.findall(r"(?s)```yaml\n(.+?)```", PAGE)
LARGE = "tide " * 2**20  # over the Collector's defaults for gRPC and for Kafka
OVER_HTTP = [{"compression": name} for name in ("none", "gzip", "deflate", "zlib", "zstd")] + [{"encoding": "json"}]
ROUTES = [("otlp_grpc", {}), ("otlp_grpc", {"compression": "none"}), *(("otlp_http", each) for each in OVER_HTTP)]


@pytest.fixture(autouse=True)
def _with_a_token_in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TOOLWITNESS_INGEST_TOKEN", "a-long-enough-ingest-token")


@pytest.fixture
def ports():
    """A free port for each one on the page."""
    return {int(port): free_port() for port in re.findall(r"127\.0\.0\.1:(\d+)", PAGE)}


def until(condition, what):
    give_up = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < give_up, f"Gave up waiting for {what}"
        time.sleep(0.2)


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def running(command, name, port):
    log = Path(f"{name}.log")
    with log.open("wb") as file, subprocess.Popen(command, stdout=file, stderr=file) as process:
        try:
            until(lambda: process.poll() is not None or listens(port), f"{name} to listen")
            assert process.poll() is None
            yield log
        finally:
            process.kill()
            print(log.read_text()[-3000:], file=sys.stderr)  # pytest shows it if the test failed


@contextmanager
def serve(ports):
    command = [*COMMAND, "serve", f"--port={ports[14318]}", f"--grpc-port={ports[14317]}"]
    with running(command, "serve", ports[14318]) as log:
        until(lambda: "Listening on" in log.read_text(), "the store")  # the port is bound before that is made
        yield log


def collector(program, ports, exporter, changes):
    texts = [re.sub(r"(?<=127\.0\.0\.1:)\d+", lambda port: str(ports[int(port[0])]), block) for block in BLOCKS]
    config, *_ = blocks = [yaml.safe_load(text) for text in texts]
    [settings] = [block["exporters"][exporter] for block in blocks if exporter in block["exporters"]]
    config["exporters"] = {exporter: settings | changes}
    for pipeline in config["service"]["pipelines"].values():
        pipeline["exporters"] = [exporter]
    config["service"]["telemetry"] = {"metrics": {"level": "none"}}  # or it would take port 8888
    Path("collector.yaml").write_text(yaml.safe_dump(config))
    return running([program, "--config=collector.yaml"], "collector", ports[4317])


def export_both(ports):
    assert export_span(f"127.0.0.1:{ports[4317]}", "spans", LARGE)
    assert export_log(f"127.0.0.1:{ports[4317]}", "logs")


def until_judged(*flags):
    def pairings():
        return sorted(finding["reason"] for finding in run_json("findings", "--check", "pairing", *flags))

    until(lambda: len(pairings()) >= 4, "the findings")
    assert pairings() == sorted(PAIRINGS * 2)


@pytest.mark.parametrize(("exporter", "changes"), ROUTES, ids=str)
def test_spans_and_logs_reach_serve(program, ports, exporter, changes):
    with serve(ports), collector(program, ports, exporter, changes):
        export_both(ports)
        until_judged()


@pytest.mark.parametrize("exporter", ["otlp_grpc", "otlp_http"])
def test_what_is_sent_while_serve_is_down_arrives_later(program, ports, exporter):
    with collector(program, ports, exporter, {}) as log:
        export_both(ports)
        until(lambda: "Will retry" in log.read_text(), "a failed export")
        with serve(ports):
            until_judged()


def test_zstd_over_grpc_is_refused_in_the_words_that_the_page_quotes(program, ports):
    words = re.search(r'"(Error parsing .+?)"', PAGE)[1]
    with serve(ports), collector(program, ports, "otlp_grpc", {"compression": "zstd"}) as log:
        export_both(ports)
        until(lambda: words in log.read_text(), "the refusal")


@pytest.mark.parametrize("encoding", ["otlp_proto", "otlp_json"])
def test_spans_and_logs_reach_a_worker_through_kafka(program, ports, real_kafka, tmp_path, encoding):
    ports[9092] = int(real_kafka.address.rpartition(":")[2])
    topics = {signal: f"{encoding}.{signal}" for signal in ("traces", "logs")}
    size = dict([re.search(r"`(max\.message\.bytes)=(\d+)`", PAGE).groups()])
    admin = AdminClient({"bootstrap.servers": real_kafka.address})
    for created in admin.create_topics([NewTopic(name, 2, config=size) for name in topics.values()]).values():
        created.result()
    changes = {signal: {"topic": name, "encoding": encoding} for signal, name in topics.items()}
    with Cluster(real_kafka, tmp_path, call_timeout=60) as cluster, collector(program, ports, "kafka", changes):
        cluster.add_worker(*(f"--otlp-topic={name}" for name in topics.values()))
        export_both(ports)
        until_judged("--store", cluster.store.url)
