"""`toolwitness serve` as a real process, with its embedded store."""

import json
import signal
import socket
import subprocess
import sys
from contextlib import closing
from http.client import HTTPConnection
from urllib.request import urlopen

import pytest

from tests.cli.invoke import call, result, run, run_json, write
from tests.system.serving import COMMAND, post, serve
from toolwitness.store.engine.clients import connect

pytestmark = pytest.mark.system


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def refusal(*arguments):
    done = subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=60)
    assert (done.returncode, "Traceback" in done.stderr) == (2, False), done.stderr
    return done.stderr


def pairings():
    return sorted(finding["reason"] for finding in run_json("findings", "--check", "pairing"))


def test_the_other_commands_work_while_it_holds_the_store(tmp_path):
    with serve() as process:
        post(process, call("a"), result("a"), call("b"))
        assert pairings() == ["paired"]
        run("import", write(tmp_path / "more.jsonl", result("b"), call("c")))
        post(process, result("c"))
        assert pairings() == ["paired"] * 3
        assert run("sql", "SELECT count() FROM events", "--format", "CSV").stdout == "6\n"
        assert "result-c" in run("show", "chat").stdout
        assert "held by a running" in refusal("serve", "--port", 0)
        with urlopen(f"http://127.0.0.1:{process.port}/metrics") as response:
            assert b'toolwitness_events_total{state="new"} 4.0' in response.read()


def test_commands_that_die_leave_neither_a_lock_nor_a_query_behind():
    hold = "import sys; from toolwitness.store.engine.clients import connect\n"
    hold += "with connect('.toolwitness', create=False).exclusive(): print(flush=True); sys.stdin.read()"
    running = "SELECT count() FROM system.processes WHERE query LIKE 'SELECT sum(%'"
    with serve() as process:
        with subprocess.Popen([sys.executable, "-c", hold], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
            assert writer.stdout.readline()
            writer.kill()
        post(process, call())
        database = connect(".toolwitness", create=False)
        with subprocess.Popen([*COMMAND, "sql", "SELECT sum(sipHash64(number)) FROM numbers(1e12)"]) as reader:
            while list(database.rows(running)) == [(0,)]:
                assert reader.poll() is None
            reader.kill()
        assert any(list(database.rows(running)) == [(0,)] for _ in range(5000))


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_drains_the_request_under_way_and_exits_0(number):
    body = json.dumps([call(), result()]).encode()
    with serve() as process, closing(HTTPConnection("127.0.0.1", process.port, timeout=60)) as connection:
        connection.request("POST", "/v1/events", body[:10], {"Content-Length": len(body)})
        post(process, call("b"), result("b"))  # by its answer, the first request has been taken up
        process.send_signal(number)
        assert "Stopping" in process.stderr.readline()
        connection.send(body[10:])
        assert connection.getresponse().status == 200
        assert process.wait(60) == 0
        assert process.stderr.read().endswith("Stopped.\n")
    assert pairings() == ["paired"] * 2


def test_what_was_acknowledged_survives_sigkill():
    with serve() as process:
        post(process, call())
    with serve() as process:
        post(process, call(), result())
        assert pairings() == ["paired"]
    assert run("sql", "SELECT count() FROM events", "--format", "CSV").stdout == "2\n"


def test_what_stops_it_from_starting_is_named(tmp_path):
    assert "TOOLWITNESS_INGEST_TOKEN" in refusal("serve", "--host", "0.0.0.0")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"127.0.0.1:{port}: Address already in use" in refusal("serve", "--port", port)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        message = refusal("serve", "--port", 0, "--store", f"http://me:s3cret@{address}")
    assert address in message
    assert "s3cret" not in message
    assert list(tmp_path.iterdir()) == []
