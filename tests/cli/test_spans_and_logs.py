"""The commands on originals that hold several events."""

import json
from pathlib import Path

import pytest

from tests.cli.invoke import run, write
from tests.readers.logs import writing
from tests.readers.otlp.spans import ASK, TRACE, calls, chat, export, span, tool


def spans(*items):
    return write(Path("spans.json"), export(*items))


def test_show_tells_every_event_of_a_span_and_of_a_line():
    log = write(Path("s1.jsonl"), writing.calls("a", None, "m1", "first", "second"))
    run("import", spans(tool(1, "c1")), log)
    assert "At nine." in run("show", TRACE).output
    [step] = json.loads(run("show", "s1", "--json").stdout)["events"]
    assert all(word in step["summary"] for word in ("first", "second", "model.call"))


@pytest.mark.parametrize("arguments", ["{}", None])
@pytest.mark.parametrize("name", ["spans.json", TRACE])
def test_repair_mends_a_spans_history_with_the_result_of_a_tools_span(name, arguments):
    path = spans(tool(1, "c1", {"gen_ai.tool.call.arguments": arguments}), chat(2, [ASK, calls("c1"), ASK]))
    if name == TRACE:
        run("import", path)
    copy = run("repair", name, "--output", "-").stdout
    assert "At nine." in copy
    assert "resourceSpans" not in copy


@pytest.mark.parametrize("command", ["check", "import"])
def test_skipped_spans_are_counted(command):
    path = spans(tool(1, "c1"), span(2, {"http.route": "/"}), span(3, {}))
    assert "Skipped 2 spans" in run(command, path).stderr
