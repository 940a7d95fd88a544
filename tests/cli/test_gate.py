"""`check` as a gate: --fail-on, --ignore, baselines and JUnit XML."""

import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.cli.invoke import call, result, run, run_json, write


def broken(conversation="chat", call_id="c1", tool="weather"):
    messages = [
        {"role": "user", "content": "Weather?"},
        {"role": "assistant", "content": [{"type": "tool_use", "id": call_id, "name": tool, "input": {}}]},
        {"role": "user", "content": "Well?"},
    ]
    place = {"id": "h", "conversation": conversation, "time": "2026-03-01T12:00:00Z"}
    return place | {"type": "history.snapshot", "messages": messages}


def own_check(name, verdict="blocked", reason="too_rude"):
    place = {"id": name, "conversation": "own", "time": "2026-03-01T12:00:00Z"}
    return place | {"type": "check.result", "name": name, "subject": "answer", "verdict": verdict, "reason": reason}


def check(events, *flags, exits=0):
    return run("check", write(Path("events.jsonl"), *events), *flags, exits=exits)


UNSEEN = own_check("tone", "unobservable", "no_judge")


@pytest.mark.parametrize(
    ("events", "flags", "status"),
    [
        ([UNSEEN], [], 3),
        ([UNSEEN], ["--fail-on", "unobservable"], 3),
        ([UNSEEN], ["--fail-on", "blocked"], 0),
        ([UNSEEN, broken()], ["--fail-on", "blocked"], 1),
        ([UNSEEN, broken()], ["--ignore", "missing_result"], 3),
        ([UNSEEN, broken()], ["--ignore", "pairing/missing_result", "--ignore", "no_judge"], 0),
        ([broken()], ["--ignore", "size/missing_result"], 1),
        ([broken()], ["absent.json", "--ignore", "missing_result", "--fail-on", "blocked"], 2),
    ],
)
def test_the_flags_decide_the_exit_status(events, flags, status):
    check(events, *flags, exits=status)
    check(events, *flags, "--json", exits=status)


def test_an_ignored_finding_is_counted_and_explained_only_on_request():
    printed = check([broken()], "--ignore", "missing_result").stdout
    assert "1 blocked" in printed and "1 finding ignored" in printed and "What to do" not in printed
    assert "What to do" in check([broken()], "--ignore", "missing_result", "--all").stdout
    assert "missing_result" in [each["reason"] for each in run_json("check", "events.jsonl", "--ignore=missing_result")]


def test_a_misspelt_reason_gets_a_hint():
    assert "Did you mean missing_result?" in check([broken()], "--ignore", "missing_results", exits=1).stderr


@pytest.mark.parametrize(
    ("later", "status", "says"),
    [
        ([broken("x", "c7"), broken("y", "c8"), own_check("tone")], 0, "3 findings in the baseline"),
        ([broken("x", "c7"), own_check("tone")], 0, "1 found, and 2 in the baseline. If that is a fix"),
        ([broken("x"), broken("y"), broken("z")], 1, "3 found, and 2 in the baseline"),
        ([broken("x"), broken("y", tool="tides")], 1, "c1 (tides)"),
        ([own_check("facts")], 1, "custom/too_rude"),
        ([broken("x"), UNSEEN], 3, "custom/no_judge"),
    ],
)
def test_a_baseline_survives_new_names_but_not_new_faults(later, status, says):
    check([broken("a", "c1"), broken("b", "c2"), own_check("tone")], "--write-baseline", "known.json")
    assert says in check(later, "--baseline", "known.json", exits=status).stdout


def test_a_new_fault_is_explained_however_many_of_its_reason_are_known():
    known = [broken(f"chat-{n}") for n in range(12)]
    check(known, "--write-baseline", "known.json")
    printed = check([*known, broken("last", tool="tides")], "--baseline", "known.json", exits=1).stdout
    assert "c1 (tides)" in printed and "c1 (weather)" not in printed


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_baseline_is_read_as_an_editor_saves_it(encoding):
    file = Path("known.json")
    check([broken(tool="vær")], "--write-baseline", file)
    file.write_text(json.dumps(json.loads(file.read_bytes()), indent=2, ensure_ascii=False), encoding, newline="\r\n")
    check([broken(tool="vær")], "--baseline", file)


@pytest.mark.parametrize("text", ["", "[]", '{"version": 2, "known": []}', '{"version": 1, "known": [{"count": 1}]}'])
def test_what_is_no_baseline_is_refused(text):
    assert "is not a baseline" in check([broken()], "--baseline", write(Path("known.json"), text), exits=2).stderr


def test_no_baseline_is_written_from_refused_input():
    check([broken()], "absent.json", "--write-baseline", "known.json", exits=2)
    assert "--write-baseline writes one" in check([broken()], "--baseline", "known.json", exits=2).stderr


@pytest.mark.parametrize(
    "flags",
    [
        ["--junit", "events.jsonl"],
        [".", "--write-baseline", "known.json"],
        ["--junit", "same", "--write-baseline", "same"],
        ["--baseline", "a", "--write-baseline", "b"],
    ],
)
def test_a_report_never_replaces_or_joins_the_input(flags):
    check([broken()], *flags, exits=2)
    assert [(file.name, json.loads(file.read_bytes())) for file in Path().iterdir()] == [("events.jsonl", broken())]


def test_junit_tells_failures_from_what_is_excused_passed_or_refused():
    events = [broken("a"), own_check("tone"), UNSEEN | {"id": "u"}, call(), result()]
    check(events, "absent.json", "--junit", "out/r.xml", "--json", "--ignore=too_rude", "--fail-on=blocked", exits=2)
    [suite] = ElementTree.parse("out/r.xml").getroot()
    cases = {case.get("name"): [child.tag for child in case] for case in suite}
    assert cases["pairing/missing_result (weather)"] == ["failure"]
    assert cases["custom/too_rude (tone)"] == cases["custom/no_judge (tone)"] == ["skipped"]
    assert (cases["pairing/paired (search)"], cases["input"]) == ([], ["error"])
    assert [suite.get(total) for total in ("tests", "failures", "errors")] == [str(len(suite)), "1", "1"]
    assert suite.find("*/failure").text in check(events, exits=1).stdout


def test_junit_and_the_baseline_hold_any_text():
    text = "]]></failure><!-- &amp; \"'\x00\x1b\x0b\r\n\ufffe\uffff\ud800 \U0001f600"
    events = [broken(text, text, text), own_check(text, reason=text), broken(tool=text)]
    check(events, "--junit", "report.xml", exits=1)
    failures = ElementTree.parse("report.xml").findall(".//failure")
    assert any("]]></failure><!-- &amp;" in each.text and "\\uffff" in each.text for each in failures)
    check(events, "--write-baseline", "known.json")
    check(events, "--baseline", "known.json")
