import json
import os
from pathlib import Path

import pytest

from tests import builders as b
from tests.cli.invoke import UNANSWERED, run, write
from tests.dialects import wire as w

MESSAGES = UNANSWERED["messages"]
COPY = Path("chat.repaired.json")


def saved(value):
    return write(Path("chat.json"), value)


def test_the_copy_passes_check_and_the_diff_and_the_edits_are_shown():
    before = saved(UNANSWERED).read_bytes()
    shown = run("repair", "chat.json").stdout
    assert '+          "is_error": true' in shown
    assert "add_result  messages[1].content[0] [toolu_1]" in shown
    assert json.loads(COPY.read_text())["model"] == UNANSWERED["model"]
    assert Path("chat.json").read_bytes() == before
    run("check", COPY)


@pytest.mark.parametrize(
    "wrap",
    [list, lambda m: {"messages": m}, lambda m: {"run": {"traj": m, "copy": m}, "seed": 10**30, "cut": "\ud83d"}],
)
def test_the_copy_has_the_form_and_the_exact_values_of_its_input(wrap):
    saved(wrap(MESSAGES))
    mended = json.loads(run("repair", "-", input=json.dumps(MESSAGES)).stdout)
    run("repair", "chat.json")
    assert len(mended) == len(MESSAGES) + 1
    assert json.loads(COPY.read_text()) == wrap(mended)


@pytest.mark.parametrize(("lines", "written"), [(MESSAGES, 4), ([UNANSWERED, {"messages": [w.ASK]}, UNANSWERED], 3)])
def test_lines_stay_lines(lines, written):
    run("repair", write(Path("chat.jsonl"), *lines))
    assert len(Path("chat.repaired.jsonl").read_text().splitlines()) == written
    run("check", "chat.repaired.jsonl")


def test_the_diff_of_a_long_history_has_true_line_numbers():
    shown = run("repair", saved({**UNANSWERED, "messages": [w.ASK] * 6000 + MESSAGES})).stdout.splitlines()
    [(at, header)] = [(n, line) for n, line in enumerate(shown) if line.startswith("@@")]
    start, length = map(int, header.split()[2].split(","))
    assert [line[1:] for line in shown[at + 1 : at + 1 + length]] == COPY.read_text().split("\n")[start - 1 :][:length]


def test_an_exchange_gives_its_request_without_the_old_answer():
    run("repair", saved({"request": UNANSWERED, **w.refused("`tool_use` ids were found without `tool_result` blocks")}))
    assert json.loads(COPY.read_text()).keys() == UNANSWERED.keys()


@pytest.mark.parametrize("link", [None, Path.symlink_to, Path.hardlink_to])
def test_the_input_is_never_overwritten(link):
    source = saved(UNANSWERED)
    if link:
        link(COPY, source)
    assert "is the input" in run("repair", source, "--output", COPY if link else source, "--force", exits=2).stderr
    assert json.loads(source.read_text()) == UNANSWERED


def test_a_copy_is_as_private_as_an_export_and_may_go_to_a_device():
    run("repair", saved(UNANSWERED))
    assert COPY.stat().st_mode & 0o077 == 0
    run("repair", "chat.json", "--output", os.devnull)
    Path("folder").mkdir()
    assert "cannot be written" in run("repair", "chat.json", "--output", "folder", exits=2).stderr
    assert not list(Path().glob(".*draft*"))


def test_another_file_is_replaced_only_by_force():
    COPY.write_text("mine")
    assert "--force" in run("repair", saved(UNANSWERED), exits=2).stderr
    assert COPY.read_text() == "mine"
    run("repair", "chat.json", "--force")
    run("check", COPY)


def test_the_status_tells_what_is_left():
    artifact = w.assistant({"type": "input_json_delta", "partial_json": "{}\x1b[2J"})
    assert "only trace of a call" in run("repair", saved([artifact]), "--output", "-", exits=1).stderr
    assert "no result yet" in run("repair", saved(MESSAGES[:2]), exits=3).stdout
    assert "nothing to repair" in run("repair", saved(b.events_of([b.call()])[0]), exits=2).stderr
    assert "no file 'nowhere'" in run("repair", "nowhere", exits=2).stderr


def test_a_stored_conversation_gets_its_real_result_back_in_the_thread_that_is_chosen():
    steps = [
        b.request(b.QUESTION, thread="side"),
        b.request(b.QUESTION, thread="main"),
        b.result(content="Late by an hour.", thread="main"),
        b.request(b.QUESTION, b.asks("a"), b.NUDGE, thread="main"),
    ]
    run("import", write(Path("events.jsonl"), *b.events_of(steps, "../trip")))
    assert "'main', 'side'" in run("repair", "../trip", exits=2).stderr
    assert "restore_result" in run("repair", "../trip", "--thread", "main").stdout
    [copy] = Path().glob("___trip-*.repaired.json")
    assert "Late by an hour." in copy.read_text()
    run("check", copy)


def test_a_credential_stays_in_the_copy_and_out_of_the_diff():
    key = "sk-ant-api03-" + "Qm7vX2pLr9Tz" * 8
    request = UNANSWERED | {"messages": [*UNANSWERED["messages"][:2], {"role": "user", "content": key}]}
    said = run("repair", write(Path("leak.json"), request)).output
    assert (key[-12:] in said, "credential_" in said, "still holds credentials" in said) == (False, True, True)
    assert key in Path("leak.repaired.json").read_text()
