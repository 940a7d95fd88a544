"""A full disk, a kill in mid-write, and a Kafka that takes only small messages."""

import json
import signal
import subprocess
import sys
from contextlib import closing
from random import Random

import pytest
from confluent_kafka.admin import AdminClient, ConfigResource

from tests.cli.invoke import call, result
from tests.readers.otlp import spans
from tests.system.cluster import TOOLWITNESS, Cluster, toolwitness
from toolwitness.store.engine.clients import connect

pytestmark = [pytest.mark.system, pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's file systems")]

# Each statement that inserts finds its rows ready in a file, so that is the moment to die.
KILLED_INSERTING = """
import os, chdb.state.sqlitelike as engine
from toolwitness.store.engine.clients import connect
database, query = connect("store", create=True), engine.Connection.query
die = lambda: os.kill(os.getpid(), 9)
engine.Connection.query = lambda self, sql, *a, **k: die() if "INFILE" in sql else query(self, sql, *a, **k)
database.insert("events", ["original"], b"secret", "TSV")
"""
KILLED_WRITING = """
import os, pathlib
from toolwitness.output.files import whole_file
with whole_file(pathlib.Path("backup.zip")) as file:
    file.write(b"secret")
    file.flush()
    os.kill(os.getpid(), 9)
"""
ON_A_SMALL_DISK = """
mount -t tmpfs -o size=24m none disk || exit 77
"$@" import events.jsonl --store disk/store
fallocate -l "$(( $(df -B1 --output=avail disk | tail -1) - 1000000 ))" disk/filler
"$@" erase private --store disk/store; echo "full: $?"
rm disk/filler
"$@" erase private --store disk/store; echo "freed: $?"
"""


def write_events(folder, *events, **spacing):
    (folder / "events.jsonl").write_text("\n".join(json.dumps(event, **spacing) for event in events))


@pytest.mark.parametrize("program", [KILLED_INSERTING, KILLED_WRITING], ids=["insert", "backup"])
def test_a_kill_in_mid_write_leaves_no_copy_for_an_erasure_to_miss(program, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    assert subprocess.run([sys.executable, "-c", program], cwd=tmp_path).returncode == -signal.SIGKILL
    assert [path for path in tmp_path.rglob("*") if path.is_file() and b"secret" in path.read_bytes()] == []


def test_erasing_on_a_full_disk_fails_at_once_and_works_when_there_is_room(tmp_path):
    (tmp_path / "disk").mkdir()
    write_events(tmp_path, result(content=Random(0).randbytes(2_000_000).hex()), call(conversation="private"))
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", ON_A_SMALL_DISK, "sh", *TOOLWITNESS]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    if done.returncode == 77 or done.stderr.startswith("unshare:"):
        pytest.skip("This account cannot mount a file system of its own.")
    assert "of free disk to delete rows" in done.stderr
    assert "full: 2\nErased 1 conversation with 1 event.\nfreed: 0" in done.stdout


def test_an_erased_event_from_a_fast_clock_stays_out_however_it_is_spaced(tmp_path):
    ahead = call(conversation="private") | {"time": "2099-01-01T00:00:00.123456Z"}
    write_events(tmp_path, ahead)
    assert toolwitness("import", "events.jsonl", cwd=tmp_path).returncode == 0
    assert toolwitness("erase", "private", cwd=tmp_path).returncode == 0
    write_events(tmp_path, ahead, ahead | {"time": "2099-01-02T00:00:00Z"}, separators=(" , ", " : "))
    assert toolwitness("import", "events.jsonl", cwd=tmp_path).returncode == 0
    with closing(connect(str(tmp_path / ".toolwitness"), create=False)) as database:
        assert list(database.rows("SELECT toDayOfMonth(time) FROM events")) == [(2,)]


def test_what_exceeds_the_message_size_is_refused_for_good_and_the_rest_is_kept(real_kafka, tmp_path, monkeypatch):
    monkeypatch.setenv("TOOLWITNESS_KAFKA_OPTIONS", '{"message.max.bytes": "100000"}')
    large = "x" * 200_000
    with Cluster(real_kafka, tmp_path, call_timeout=1) as cluster:
        admin, topic = AdminClient(cluster.client), ConfigResource("topic", cluster.topic)
        assert admin.describe_configs([topic])[topic].result()["max.message.bytes"].value == "100000"
        answer = cluster.serve.request("POST", "/v1/events", json.dumps([call(), result(content=large)]))
        assert (answer.status, "1 of the records" in answer.json()["error"]) == (413, True)
        export = spans.export(spans.tool(1, "a"), spans.tool(2, "b", {"gen_ai.tool.call.result": large}))
        answer = cluster.serve.request("POST", "/v1/traces", json.dumps(export))
        assert (answer.status, answer.json()["partialSuccess"]["rejectedSpans"]) == (200, "1")
        cluster.add_worker()
        cluster.until_drained()
        assert cluster.stored() == 2
