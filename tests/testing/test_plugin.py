"""The fixture, in pytest runs of their own. tests/system/test_install.py runs it as installed."""

import os
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from tests.cli.invoke import UNANSWERED
from tests.system.installing import BROKEN_SPAN

pytestmark = pytest.mark.system

BLOCK = "blocked  pairing/missing_result"
RECORDING = f"""
import pytest

def test_block(toolwitness):
    toolwitness.recorder.model_call({UNANSWERED!r})

def test_sound(toolwitness):
    toolwitness.recorder.tool(lambda: "ok")()
    assert {{finding.verdict for finding in toolwitness.findings}} == {{"passed"}}

def test_raises(toolwitness):
    test_block(toolwitness)
    raise RuntimeError("400 from the provider")

@pytest.mark.toolwitness(allow=["orphan_result"])
def test_allows_another(toolwitness):
    test_block(toolwitness)

@pytest.mark.toolwitness(allow="pairing/missing_result")
class TestAllowed:
    @pytest.mark.toolwitness(allow=["orphan_result"])
    def test_allowed(self, toolwitness):
        test_block(toolwitness)
        assert "missing_result" in [finding.reason for finding in toolwitness.findings]

def test_unobservable(toolwitness):
    toolwitness.recorder.check_result(name="tone", subject="answer", verdict="unobservable", reason="no_judge")

@pytest.mark.toolwitness(fail_on="unobservable")
def test_strict(toolwitness):
    test_unobservable(toolwitness)

def test_nothing(toolwitness):
    pass

@pytest.mark.toolwitness(fail_on="unobservable")
def test_strictly_nothing(toolwitness):
    pass

@pytest.mark.toolwitness(alow=["missing_result"])
def test_misspelt(toolwitness):
    pass
"""
TRACING = f"""
from concurrent.futures import ThreadPoolExecutor
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

early, exported = trace.get_tracer("agent"), InMemorySpanExporter()

def emit(tracer=early):
    with tracer.start_as_current_span("chat", attributes={BROKEN_SPAN!r}):
        pass

def test_no_provider(toolwitness):
    emit()

def test_nothing_is_left_behind():
    assert not early.start_span("later").is_recording()

def test_local_provider(toolwitness):
    emit(TracerProvider().get_tracer("agent"))

def test_set_in_the_test(toolwitness):
    provider = TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exported))
    trace.set_tracer_provider(provider)
    emit()

def test_set_before(toolwitness):
    ThreadPoolExecutor().submit(emit).result()

def test_own_exporter_got_them():
    assert len(exported.get_finished_spans()) == 2

def test_other_spans(toolwitness):
    early.start_span("GET /", attributes={{"ratio": float("nan"), "list": [1, 2], "on": True}}).end()
    assert toolwitness.findings == []
"""


def outcomes(folder, source, *options):
    """Each test's failure or error, which is empty if it passed, and what pytest printed."""
    (folder / "test_it.py").write_text(source)
    command = [sys.executable, "-m", "pytest", "-p", "toolwitness.pytest_plugin", "--strict-markers", *options]
    command += ["--junit-xml=report.xml", f"--basetemp={folder / 'temporary'}"]
    variables = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True, timeout=120)
    cases = ElementTree.parse(folder / "report.xml").iter("testcase")
    return {case.get("name"): "".join(f"{each.tag}: {each.text}" for each in case) for case in cases}, done.stdout


@pytest.mark.parametrize("options", [[], ["-p", "xdist.plugin", "-n", "2"]], ids=["alone", "xdist"])
def test_a_block_fails_its_own_test_unless_the_marker_allows_it(tmp_path, options):
    seen, printed = outcomes(tmp_path, RECORDING, *options)
    passed = {name for name, text in seen.items() if not text}
    assert passed == {"test_sound", "test_allowed", "test_unobservable", "test_nothing"}, printed
    for name in ("test_block", "test_allows_another"):
        assert seen[name].startswith(f"failure: {BLOCK}") and "What to do" in seen[name]
    assert "custom/no_judge" in seen["test_strict"]
    assert "checked nothing" in seen["test_strictly_nothing"]
    assert "PytestWarning: toolwitness saw no model call" in printed
    assert "The marker is written as" in seen["test_misspelt"]
    assert "400 from the provider" in seen["test_raises"]
    assert printed.partition("Captured toolwitness call")[2].splitlines()[1].startswith(BLOCK)


def test_spans_are_taken_from_any_provider_or_none(tmp_path):
    seen, printed = outcomes(tmp_path, TRACING)
    assert {name: text.count(BLOCK) if text else "passed" for name, text in seen.items()} == {
        **dict.fromkeys(["test_no_provider", "test_local_provider", "test_set_in_the_test", "test_set_before"], 1),
        **dict.fromkeys(["test_nothing_is_left_behind", "test_own_exporter_got_them", "test_other_spans"], "passed"),
    }, printed


def test_a_run_without_the_fixture_imports_nothing_more(tmp_path):
    source = """
import sys

def test_it():
    loaded = {name for name in sys.modules if name.startswith(("toolwitness", "pydantic", "opentelemetry"))}
    assert loaded == {"toolwitness", "toolwitness.pytest_plugin"}
"""
    assert outcomes(tmp_path, source)[0] == {"test_it": ""}
