"""Fresh environments outside the checkout, and the main job of each of the two packages."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

from tests.cli.invoke import UNANSWERED, write
from tests.providers import Provider

ROOT = Path(__file__).parents[2]
LIGHT = ROOT / "pipeline"
UV = [sys.executable, "-m", "uv", "--quiet"]

_HISTORY = [
    {"role": "user", "parts": [{"type": "text", "content": "Weather in Oslo?"}]},
    {"role": "assistant", "parts": [{"type": "tool_call", "id": "t1", "name": "weather", "arguments": {}}]},
    {"role": "user", "parts": [{"type": "text", "content": "Well?"}]},
]
BROKEN_SPAN = {"gen_ai.operation.name": "chat", "gen_ai.input.messages": json.dumps(_HISTORY)}

_SPAN_TEST = f"""
from opentelemetry import trace

def test_it(toolwitness):
    trace.get_tracer("agent").start_span("chat", attributes={BROKEN_SPAN!r}).end()
"""
_GUARDED = f"""
from toolwitness import Recorder, guards
from toolwitness.integrations.sdk import capture

request = {UNANSWERED!r}
assert not guards.check_history(request["messages"]).ok
assert guards.check_history(guards.repair_history(request["messages"]).history).ok
with Recorder("recorded.jsonl") as recorder:
    recorder.model_call(request)
"""


class Environment:
    def __init__(self, folder):
        self.folder, self.prefix = folder, folder / "environment"
        self.python = self.prefix / "bin" / "python"
        self.run(*UV, "venv", "--python", sys.executable, self.prefix)

    def run(self, program, *arguments, exits=0, **variables):
        """What it printed. Nothing of the checkout or of this test run is passed on."""
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "PYTEST"))}
        path = f"{self.prefix / 'bin'}{os.pathsep}{os.environ['PATH']}"
        variables = inherited | {"PATH": path, "XDG_STATE_HOME": str(self.folder)} | variables
        done = subprocess.run(
            [program, *arguments], cwd=self.folder, env=variables, capture_output=True, text=True, timeout=600
        )
        assert done.returncode == exits, done.stdout + done.stderr
        return done.stdout + done.stderr

    def pip(self, command, *arguments):
        return self.run(*UV, "pip", command, "--python", self.python, *arguments)

    def versions(self):
        names = "import importlib.metadata as m; print(*(f'{d.name}=={d.version}' for d in m.distributions()))"
        return dict(each.split("==") for each in self.run("python", "-c", names).split())

    def write(self, name, *lines):
        return write(self.folder / name, *lines)


def build_wheel(source, folder):
    """By way of an sdist, so that a file which that leaves out is missed."""
    subprocess.run([*UV, "build", "--no-build-isolation", "--python", sys.executable, "-o", folder, source], check=True)
    return next(folder.glob("*.whl"))


def export():
    attributes = [{"key": key, "value": {"stringValue": value}} for key, value in BROKEN_SPAN.items()]
    span = {"traceId": "1" * 32, "spanId": "2" * 16, "name": "chat", "attributes": attributes}
    return {"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]}


def claude_code_log():
    for n, message in enumerate([*UNANSWERED["messages"], {"role": "assistant", "content": "Sunny."}]):
        place = {"sessionId": "s", "uuid": f"u{n}", "parentUuid": f"u{n - 1}" if n else None}
        yield place | {"type": message["role"], "timestamp": f"2026-03-01T12:00:0{n}Z", "message": message}


def do_the_light_job(environment):
    environment.run("python", "-c", _GUARDED)
    environment.write("request.json", UNANSWERED)
    environment.write("spans.json", export())
    environment.write("session.jsonl", *claude_code_log())
    environment.write("config.yaml", "model_list: [{model_name: a}]", "litellm_settings: {fallbacks: [{a: [b]}]}")
    files = ["recorded.jsonl", "request.json", "spans.json", "session.jsonl", "config.yaml"]
    # With a setting, so that what reads those is loaded too.
    checked = environment.run("toolwitness", "check", *files, exits=1, TOOLWITNESS_CAP="5000")
    assert re.search(r"4  blocked +pairing/missing_result", checked) and "routing/" in checked, checked
    assert "1 edit, 0 blocks left" in environment.run("toolwitness", "repair", "request.json", "--force")


def mend_through_the_gateway(environment):
    agent = "import os, urllib.request as r; body = open('request.json', 'rb').read()\n"
    agent += "r.urlopen(os.environ['ANTHROPIC_BASE_URL'] + '/v1/messages', body).read()"
    environment.write("request.json", UNANSWERED)
    with Provider("On time.") as provider:
        upstreams = dict.fromkeys(("ANTHROPIC_BASE_URL", "OPENAI_BASE_URL", "GOOGLE_GEMINI_BASE_URL"), provider.url)
        said = environment.run("toolwitness", "run", "--mend", "--", sys.executable, "-c", agent, exits=1, **upstreams)
    assert "The gateway mended this" in said, said


def fail_a_test_by_its_span(environment):
    environment.write("spans_test.py", _SPAN_TEST)
    assert "pairing/missing_result  t1 (weather)" in environment.run("pytest", "spans_test.py", exits=1)


def do_the_whole_job(environment):
    environment.run("toolwitness", "import", environment.write("request.json", UNANSWERED))
    listed = environment.run("toolwitness", "findings", "--json", "--verdict", "blocked")
    assert json.loads(listed)["reason"] == "missing_result"


def follow_the_ci_page(environment):
    """Each command must exit and print as the page says, where `...` stands for anything."""
    page = (ROOT / "docs/guides/ci.md").read_text(encoding="utf-8")
    for name, code in re.findall(r"(?s)```python\n# (\S+)\n(.*?)```", page):
        environment.write(name, code)
    steps = re.findall(r"(?ms)^\$ (.*?) +# exits (\d)\n(.*?)(?=^\$ |^```)", page)
    assert len(steps) == page.count("\n$ ") > 0
    for command, status, shown in steps:
        printed = environment.run(*shlex.split(command), exits=int(status))
        assert re.search(".*".join(re.escape(piece.strip()) for piece in shown.split("...")), printed, re.S), printed
