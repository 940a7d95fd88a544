"""Nothing that toolwitness writes is taken for an agent's record."""

import json
from contextlib import chdir
from io import BytesIO
from pathlib import Path

import pytest
from click.testing import CliRunner

from tests import builders as b
from tests.cli.invoke import UNANSWERED, run, run_json, write
from tests.store.reviewed import store_blocks
from tests.web.sites import visiting
from toolwitness.cli.app import toolwitness
from toolwitness.readers.documents import read_stream
from toolwitness.readers.records import read_record

# An agent's text that is a sound request, which would pass if it were read out of a report.
SOUND = json.dumps({"model": "gpt-4o", "messages": [{"role": "user", "content": "Hi"}]})
QUOTING = UNANSWERED | {"messages": [{"role": "user", "content": f"Look:\n{SOUND}\n"}, *UNANSWERED["messages"][1:]]}
UNNAMED = "nothing recognised"

# What each writes to standard output, or to FILE, and what the refusal calls it.
OUTPUTS = {
    "export --reason missing_result": "own output, a finding",
    "export --check custom": "own output, a finding",
    "export --format csv": "findings as CSV",
    "export --format parquet --output FILE": "Parquet",
    "findings --json": "own output, a finding",
    "findings --stuck --json": "a stuck conversation",
    "check in --json": "own output, a finding",
    "check in --all": UNNAMED,
    "check in --junit FILE": "JUnit",
    "check in --write-baseline FILE": "baseline",
    "show told --json": "`show`",
    "show asked": UNNAMED,
    "repair in/request.json --output copy.json": UNNAMED,
    "problems --json": "a problem",
    "search Look --json": "a search hit",
    "compare 1 2 --json": "`compare`",
    "caps --json": "`caps`",
    "replay --cap 100000 --json": "`replay`",
    "backup FILE": "backup",
    "keygen FILE": "private key",
    "seal --key key": "checkpoint",
    "prove told": "proof",
}
QUERIES = {
    ("* FROM events WHERE type = 'model.call'", "JSONEachRow"): "`events` view",
    ("* FROM events", "JSON"): "`sql`",
    ("* FROM messages", "JSONEachRow"): "`messages` view",
    ("* FROM findings", "JSONEachRow"): "own output, a finding",
    ("* FROM model_calls", "JSONEachRow"): "a row about a finding",
    ("* FROM reviews", "JSONEachRow"): "own output",
    ("model, count() AS input FROM model_calls GROUP BY ALL", "JSONEachRow"): UNNAMED,
    ("conversation, model FROM findings", "JSONEachRow"): UNNAMED,
}


def invoke(*arguments):
    return CliRunner().invoke(toolwitness, [str(each) for each in arguments], catch_exceptions=False)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    with chdir(tmp_path_factory.mktemp("outputs")):
        Path("in").mkdir()
        write(Path("in/request.json"), QUOTING | {"conversation": "asked", "labels": {"release": "1"}})
        own = {"type": "check.result", "name": "tone", "subject": "reply", "verdict": "blocked", "reason": "rude"}
        steps = [
            b.call(),
            b.result(content=f"\n{SOUND}\n", tokens=90_000),
            b.request(*QUOTING["messages"], **b.refused("tool_use ids")),
            own | {"detail": json.loads(SOUND)["messages"]},
        ]
        write(Path("in/events.jsonl"), *b.events_of([step | {"labels": {"release": "2"}} for step in steps], "told"))
        run("import", "in")
        run("review", run_json("findings", "--reason", "single_result_overflow")[0]["id"], "incorrect")
        run("keygen", "key")
        run("seal", "--key", "key")
        yield Path.cwd()


@pytest.fixture
def beside_the_store(_in_an_empty_folder, folder, monkeypatch):
    monkeypatch.chdir(folder)


def assert_refused_as(name, file):
    assert file.read_bytes()
    for command in ("check", "--json"), ("repair",), ("import", "--store", file.parent / "store"):
        refused = run(*command, file, exits=2)
        assert (refused.stdout, name in refused.stderr) == ("", True), refused.stderr
    assert list(file.parent.iterdir()) == [file]


@pytest.mark.parametrize(("command", "name"), OUTPUTS.items())
def test_a_commands_output_is_refused_as_what_it_is(beside_the_store, command, name, tmp_path_factory):
    file = tmp_path_factory.mktemp("output") / "output"
    output = invoke(*(file if word == "FILE" else word for word in command.split()))
    if not file.exists():
        file.write_bytes(output.stdout_bytes)
    assert_refused_as(name, file)


@pytest.mark.parametrize(("query", "name"), QUERIES.items())
def test_the_rows_of_a_view_are_refused(beside_the_store, query, name, tmp_path_factory):
    file = tmp_path_factory.mktemp("rows") / "rows"
    file.write_bytes(run("sql", f"SELECT {query[0]}", "--format", query[1]).stdout_bytes)
    assert_refused_as(name, file)


@visiting()
async def test_an_answer_of_the_api_that_is_sent_as_an_event_is_kept_as_unreadable(client, database):
    [finding] = store_blocks(database, 1)
    for path in "findings", f"findings/{finding.id}", "problems", f"problems/{finding.problem}", "conversations":
        body = await (await client.get(f"/api/v1/{path}")).read()
        [record] = read_stream(BytesIO(body), "http", now=0, refuse=pytest.fail, events_only=True)
        assert "toolwitness's own output" in record.error.detail, body


@pytest.mark.parametrize(
    ("body", "form"),
    [
        ({"model": "gpt-5", "input": "Hi"}, "request"),
        ({"model": "gpt-5", "prompt": {"id": "pmpt_1"}}, "request"),
        ({"model": "gpt-5", "previous_response_id": "resp_1"}, "request"),
        (UNANSWERED | {"finding": "f", "verdict": "good", "reason": "a data set's own label"}, "request"),
        ({"model": "gpt-5"}, "unknown"),
        ({"model": "gpt-5", "input": 1200, "output": 80}, "unknown"),
    ],
)
def test_a_request_gives_its_model_something_to_read(body, form):
    assert read_record(json.dumps(body).encode(), "file:1", 0).form == form
