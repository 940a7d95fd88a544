"""Real frameworks export to a real `serve`, and the stored findings say what each run did."""

import json
import re
import subprocess
import time
from collections import Counter
from functools import cache, partial
from types import SimpleNamespace

import pytest

from tests.frameworks.driver import drive
from tests.frameworks.setups import SETUPS
from tests.system.serving import COMMAND, post

pytestmark = pytest.mark.slow


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.5)
    return found


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("frameworks")
    log, command = folder / "serve.log", [*COMMAND, "serve", "--port", "0", "--call-timeout", "1"]
    with log.open("w") as errors, subprocess.Popen(command, cwd=folder, stderr=errors) as process:
        try:
            port = wait_for(lambda: re.search(r"Listening on http://127.0.0.1:(\d+)", log.read_text()))[1]
            yield SimpleNamespace(port=port, folder=folder)
        finally:
            process.kill()


def rows(server, query):
    command = [*COMMAND, "sql", "--format", "JSONEachRow", query]
    output = subprocess.run(command, cwd=server.folder, stdout=subprocess.PIPE, check=True).stdout
    return [json.loads(line, object_hook=lambda row: SimpleNamespace(**row)) for line in output.splitlines()]


def judge(server, name):
    """Each run's outcome, with its findings once every wait is over, and whether it is stuck."""
    outcomes = dict(drive(name, SETUPS[name], f"http://127.0.0.1:{server.port}", server.folder))
    # This call is never answered. When its wait has ended, so have the waits of all that came before it.
    last = {"id": name, "type": "tool.call", "time": 1, "conversation": name, "call_id": "last", "tool": "last"}
    post(server, last | {"arguments": {}})

    def settled():
        findings = rows(server, "SELECT *, toFloat64(time) AS seconds FROM findings")
        return any(f.conversation == name and f.reason == "result_not_seen" for f in findings) and findings

    findings = wait_for(settled)
    stuck = {row.conversation for row in rows(server, "SELECT conversation FROM stuck_conversations")}
    # By time, so that a finding which went to the wrong conversation is still found.
    return {
        run: (each, [f for f in findings if each.began <= f.seconds <= each.ended], each.conversation in stuck)
        for run, each in outcomes.items()
    }


@pytest.fixture(scope="module")
def judged(server):
    """A setup's runs are all made when a test first asks for one, since starting a framework is the slow part."""
    return cache(partial(judge, server))


def reasons(findings, verdict):
    return {finding.reason for finding in findings if finding.verdict == verdict}


CASES = [(name, run) for name, setup in SETUPS.items() for run in sorted(setup.runs)]


@pytest.mark.parametrize(("setup_name", "name"), CASES)
def test_a_run_is_judged_by_what_happened(judged, setup_name, name):
    outcome, findings, stuck = judged(setup_name)[name]
    setup, run = SETUPS[setup_name], outcome.run

    assert not outcome.provider.replies, "The agent did not follow its script."
    failed = [step for step, error in zip(run.steps.split(), outcome.errors, strict=True) if error]
    assert failed == [run.fails] * bool(run.fails), outcome.errors

    calls = [finding for finding in findings if finding.check == "pairing"]
    unobservable = reasons(findings, "unobservable")
    got = {
        "conversations": sorted(name == outcome.conversation for name in {each.conversation for each in findings}),
        "calls": len(calls),
        "blocked": sorted(finding.reason for finding in findings if finding.verdict == "blocked"),
        "executions": reasons(findings, "passed") & {"failure_reported", "call_denied"},
        "waiting": "awaiting_approval" in unobservable,
        "stuck": stuck,
        "releases": {finding.release for finding in findings},
    }
    due = {
        "conversations": [False] * run.further_conversations + [True],
        "calls": run.calls,
        "blocked": sorted(run.blocked),
        "executions": run.passed,
        "waiting": run.waiting,
        "stuck": run.stuck,
        "releases": {setup.release},
    }
    if name == "cancelled":  # some frameworks tell the model of the cancellation as the tool's error
        del due["executions"]
    if run.agents:
        got["agents"], due["agents"] = dict(Counter(call.agent for call in calls)), run.agents
    if run.stuck is None:
        del due["stuck"]
    if run.unobservable:
        got["something unobservable"], due["something unobservable"] = bool(unobservable), True
    elif run.unseen or (setup.content and name != "cancelled" and not run.fails):
        got["unobservable"], due["unobservable"] = unobservable - {"awaiting_approval"}, run.unseen
    wrong = {key: f"{got[key]}, but due: {due[key]}" for key in due if got[key] != due[key]}
    if wrong:
        pytest.fail(str(wrong), pytrace=False)
