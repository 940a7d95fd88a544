"""`run` and `gateway` as processes."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager

import pytest

from tests import builders as b
from tests.gateway.serving import KEY, Served
from tests.gateway.upstream import MESSAGES, asking, upstream, whole
from tests.providers import Provider
from tests.system.serving import COMMAND

AGENT = """
import os, sys, urllib.request
try:
    urllib.request.urlopen(os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages", sys.stdin.buffer.read()).close()
except OSError:
    pass
sys.exit(int(sys.argv[1]))
"""
STUCK = asking(b.QUESTION, b.asks("a"), b.NUDGE)


@pytest.fixture(autouse=True)
def provider(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Provider("On time.") as provider:
        for name in ("ANTHROPIC_BASE_URL", "OPENAI_BASE_URL", "GOOGLE_GEMINI_BASE_URL"):
            monkeypatch.setenv(name, provider.url)
        yield provider


def run(*words, request=None):
    return subprocess.run([*COMMAND, "run", *words], input=json.dumps(request), capture_output=True, text=True)


@pytest.mark.parametrize(
    ("request_", "own", "flags", "status", "says"),
    [
        (asking(), 0, [], 0, "0 blocked"),
        (STUCK, 0, [], 1, "missing_result"),
        (STUCK, 0, ["--ignore", "missing_result"], 1, "--mend"),
        (STUCK, 7, ["--mend"], 7, "The gateway mended this"),
    ],
)
def test_run_explains_and_exits_as_the_command_or_else_as_check(request_, own, flags, status, says, tmp_path):
    ended = run(*flags, "--", sys.executable, "-c", AGENT, str(own), request=request_)
    assert (ended.returncode, says in ended.stdout) == (status, True), ended.stdout + ended.stderr
    assert list(tmp_path.iterdir()) == []
    assert not os.path.exists(os.environ["XDG_STATE_HOME"])  # noqa: PTH110


@pytest.mark.parametrize(("command", "status", "says"), [("true", 3, "No model call"), ("no-such", 2, "cannot be run")])
def test_run_says_why_it_checked_nothing(command, status, says):
    ended = run("--fail-on", "blocked", "--", command)
    assert (ended.returncode, says in ended.stderr) == (status, True), ended.stderr


def test_with_json_the_commands_output_is_kept_apart():
    ended = run("--json", "--", "echo", "hello")
    assert (ended.stdout, "hello" in ended.stderr) == ("", True)


def test_an_address_without_its_scheme_is_not_taken_for_a_file():
    assert "http://" in run("--to", "127.0.0.1:4318", "--", "true").stderr


def test_run_passes_a_signal_on_to_its_command():
    words = [*COMMAND, "run", "--", "sh", "-c", "echo begun; exec sleep 60"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        process.stdout.readline()
        process.terminate()
        assert process.wait(30) == 128 + signal.SIGTERM


@contextmanager
def gateway(provider, to):
    named = [f"--upstream={name}={provider.url}" for name in ("anthropic", "openai", "gemini")]
    with subprocess.Popen([*COMMAND, "gateway", "--port=0", "--to", to, *named], stderr=subprocess.PIPE) as process:
        try:
            yield Served(port=int(re.search(rb":(\d+)$", process.stderr.readline())[1]))
            process.terminate()
            assert process.wait(60) == 0
        finally:
            process.kill()


def test_with_the_store_down_it_forwards_and_spools_and_delivers_after_a_restart(provider, tmp_path_factory):
    answers = [whole(status=503)]
    with upstream(lambda handler: handler.wfile.write(answers[0])) as store:
        with gateway(provider, store.url) as served:
            assert served.send(MESSAGES, asking()).status == 200
        spooled = [file.read_bytes() for file in tmp_path_factory.getbasetemp().glob("state/**/*") if file.is_file()]
        assert not any(KEY.encode() in each for each in spooled)
        answers[0] = whole()
        store.seen.clear()
        with gateway(provider, store.url):
            pass
    assert [b"On time." in request.body for request in store.seen] == [True]


def test_an_address_other_than_loopback_needs_a_token():
    with socket.create_server(("127.0.0.1", 0)) as taken:  # so that it could not listen even if it tried
        words = ["gateway", "--host", "0.0.0.0", "--port", str(taken.getsockname()[1]), "--to", "record.jsonl"]
        ended = subprocess.run([*COMMAND, *words], capture_output=True, text=True, timeout=30)
    assert (ended.returncode, "TOKEN" in ended.stderr) == (2, True), ended.stderr
