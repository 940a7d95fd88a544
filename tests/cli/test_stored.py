"""import, findings, show and sql, each over a store in the working directory."""

import json
from hashlib import sha256
from pathlib import Path

import pytest

from tests.cli.invoke import UNANSWERED, call, result, run, run_json, write
from toolwitness.services import importing

EVENTS = Path("events.jsonl")
ODD_LINE = json.dumps(result("c2", agent="scout", content="x" * 5000, tokens=60_000), indent=0).replace("\n", "  ")


@pytest.fixture
def imported():
    later = {"conversation": "later", "time": "2026-03-05T00:00:00Z"}
    run(
        "import", write(EVENTS, call(), result(), call("c2", agent="scout"), ODD_LINE, call("c3", tool="mail", **later))
    )


def by_id(findings):
    return sorted(findings, key=lambda finding: finding["id"])


def test_the_store_lists_what_check_prints_however_often_it_is_imported(imported):
    assert "Stored 0 new events in ./.toolwitness; 5 were there already" in run("import", EVENTS).stdout
    assert by_id(run_json("findings")) == by_id(run_json("check", EVENTS, exits=1))


def test_an_import_counts_findings_as_they_finally_stand_in_its_own_conversations(imported, monkeypatch):
    monkeypatch.setattr(importing, "batched", lambda records: ([record] for record in records))
    output = run("import", write(Path("more.jsonl"), call(conversation="new"), result(conversation="new"))).stdout
    assert "3 findings in 1 conversation: 0 blocked, 0 unobservable, 3 passed" in output


def test_an_unreadable_line_is_reported_with_its_number_and_kept():
    done = run("import", write(EVENTS, call(), '{"id": "cut', result()))
    assert "events.jsonl:2: kept, but not judged" in done.stderr
    assert (
        run("sql", "SELECT original FROM events WHERE type = 'unreadable'", "--format", "RawBLOB").stdout
        == '{"id": "cut'
    )


def test_an_import_with_a_refused_file_exits_2_and_stores_the_rest():
    run("import", "absent.json", exits=2)
    assert not Path(".toolwitness").exists()
    assert "Stored 1 new event" in run("import", "absent.json", write(EVENTS, call()), exits=2).stdout


def test_findings_lists_what_did_not_pass_newest_first_and_says_what_it_left_out(imported):
    listing, _, summary = run("findings").stdout.partition("\n\n")
    assert [line.split()[4] for line in listing.splitlines()[::2]] == [
        "pairing/result_not_seen",
        "size/single_result_overflow",
    ]
    assert summary.startswith("8 findings: 1 blocked, 1 unobservable, 6 passed")
    assert "1 older not shown" in run("findings", "--limit", 1).stdout


def test_findings_takes_filters_as_people_type_them(imported):
    assert [f["subject"] for f in run_json("findings", "--verdict", "BLOCKED", "--agent", "scout")] == ["c2"]
    assert {f["conversation"] for f in run_json("findings", "--since", "2026-03-02", "--until", "9999w")} == set()
    assert {f["conversation"] for f in run_json("findings", "--since", "2026-03-02")} == {"later"}
    assert "--since" in run("findings", "--since", "soon", exits=2).stderr


def test_show_gives_a_finding_by_a_prefix_of_its_id(imported):
    [block] = run_json("findings", "--verdict", "blocked")
    output = run("show", block["id"][:8].upper()).stdout
    for told in [block["id"], block["message"], "events.jsonl:4", "counted_by", "result-c2"]:
        assert told in output
    [shown] = run_json("show", block["id"])
    assert shown["findings"] == [block]
    assert {event["id"] for event in shown["events"]} == set(block["events"])
    assert "no conversation or finding" in run("show", "nobody", exits=2).stderr


def test_show_gives_a_conversation_in_order_with_findings_marked_and_payloads_cut(imported):
    lines = run("show", "chat").stdout.splitlines()
    assert [line.split()[2] for line in lines[2:6]] == ["call-c1", "call-c2", "result-c1", "result-c2"]
    assert lines[5].endswith("… (5,000 characters)")
    assert lines[6].split()[:3] == ["!", "blocked", "size/single_result_overflow"]


def test_a_history_that_is_sent_again_is_shown_once():
    longer = UNANSWERED | {"messages": [*UNANSWERED["messages"], {"role": "assistant", "content": "Sunny."}]}
    requests = [call(id=f"m{n}", type="model.call", request=body) for n, body in enumerate([UNANSWERED, longer])]
    run("import", write(EVENTS, *requests))
    output = run("show", "chat").stdout
    assert output.count("Weather in Oslo?") == 1
    assert output.index("Weather in Oslo?") < output.index("m1  model.call") < output.index("Sunny.")


def test_show_writes_an_original_exactly(imported):
    for name in ["result-c2", sha256(ODD_LINE.encode()).hexdigest()]:
        assert run("show", "chat", "--original", name).stdout_bytes == ODD_LINE.encode()
    assert "has no event" in run("show", "chat", "--original", "absent", exits=2).stderr


def test_sql_reads_and_refuses_to_write(imported):
    assert "read-only" in run("sql", "DROP VIEW events", exits=2).stderr
    assert "not one valid SQL statement" in run("sql", "SELECT 1 +", exits=2).stderr
    assert "Unknown format" in run("sql", "SELECT 1", "--format", "Sonnet", exits=2).stderr
    assert run("sql", "SELECT count() AS n FROM events WHERE id LIKE '%-c%'").stdout == "n\n5\n"


@pytest.mark.parametrize("arguments", [["findings"], ["show", "chat"], ["sql", "SELECT 1"]])
def test_reading_commands_create_no_store(arguments):
    assert "There is no store at ./.toolwitness" in run(*arguments, exits=2).stderr
    assert list(Path().iterdir()) == []


@pytest.mark.system
def test_the_commands_work_alike_on_a_server(store_url):
    run("import", "--store", store_url, write(EVENTS, call(), ODD_LINE))
    assert by_id(run_json("findings", "--store", store_url)) == by_id(run_json("check", EVENTS, exits=1))
    assert run("show", "chat", "--store", store_url, "--original", "result-c2").stdout == ODD_LINE


def test_events_at_one_time_are_shown_in_the_order_of_their_numeric_ids(tmp_path):
    moment = {"time": "2026-03-01T12:00:00Z"}
    run("import", write(tmp_path / "a.jsonl", result(id=10, content="ANSWER", **moment), call(id=9, **moment)))
    shown = run("show", "chat").stdout
    assert shown.index("search") < shown.index("ANSWER")


def test_numeric_conversation_ids_of_over_64_bits_stay_apart(tmp_path):
    names = [10**20 + 1, 10**20 + 2]
    run("import", write(tmp_path / "a.jsonl", *(call(conversation=name) for name in names)))
    assert {finding["conversation"] for finding in run_json("findings")} == set(map(str, names))


def test_show_prints_every_yes_of_an_agent_that_keeps_its_last_nine_messages():
    said, events = [], []
    for turn in range(10):
        said.append({"role": "user", "content": "yes"})
        reply = {"role": "assistant", "content": f"Refund order {turn}?"}
        fields = {"request": {"messages": said[-9:]}, "response": {"choices": [{"message": reply}]}, "seq": turn}
        events.append(call(id=f"m{turn}", type="model.call", **fields))
        said.append(reply)
    run("import", write(Path("events.jsonl"), *events))
    assert run("show", "chat").stdout.count("user text: yes") == 10
