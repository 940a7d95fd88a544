import os
import socket

import orjson
import pytest

from tests.builders import records_of
from toolwitness import Recorder
from toolwitness.audit.offline import judge_all
from toolwitness.findings.policy import Policy


@pytest.fixture(autouse=True)
def _only_loopback(monkeypatch):
    """No proxy comes in from the shell, and no other host can be looked up."""
    for name in list(os.environ):
        if "PROXY" in name.upper():
            monkeypatch.delenv(name)
    look_up, strangers = socket.getaddrinfo, []

    def loopback_only(host, *args, **kwargs):
        if host not in ("127.0.0.1", b"127.0.0.1"):
            strangers.append(host)
            raise socket.gaierror(f"{host} is not loopback")
        return look_up(host, *args, **kwargs)

    monkeypatch.setattr(socket, "getaddrinfo", loopback_only)
    yield
    assert not strangers


@pytest.fixture(autouse=True)
def _no_swallowed_errors(caplog):
    """LangChain and wire capture log what goes wrong in recording, and carry on."""
    yield
    logged = caplog.get_records("call")
    assert not [r.getMessage() for r in logged if "RecordingHandler" in r.getMessage() or "toolwitness" in r.name]


class Trail:
    """A recorder, and what the real checks make of its file."""

    def __init__(self, folder):
        self.path = folder / "events.jsonl"
        self.recorder = Recorder(self.path, spool=folder / "spool")

    @property
    def text(self):
        assert self.recorder.flush()
        return self.path.read_text() if self.path.exists() else ""

    def events(self, kind=None):
        return [event for event in map(orjson.loads, self.text.splitlines()) if kind in (None, event["type"])]

    def findings(self):
        return list(judge_all(records_of(self.events()), Policy()))

    def passes(self, check):
        return [each.reason for each in self.findings() if each.check == check and each.verdict == "passed"]

    def faults(self):
        return sorted(finding.reason for finding in self.findings() if finding.verdict != "passed")


@pytest.fixture
def trail(tmp_path):
    trail = Trail(tmp_path)
    with trail.recorder:
        yield trail
