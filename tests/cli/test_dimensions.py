"""Filtering, exporting, comparing and erasing by release, environment, user and label."""

import csv
import io
import json

import pytest

from tests import builders as b
from tests.cli.invoke import run, run_json, write
from tests.readers.otlp import spans
from tests.releases import release
from toolwitness.audit.auditor import Auditor, wall_clock
from toolwitness.findings.policy import Policy
from toolwitness.store import open_store
from toolwitness.store.writes.statuses import set_status

ADDED = ["release", "environment", "user", "labels", "problem"]


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("releases")
    events = release("v1", 40, 4) + release("v2", 40, 36, plan="=free", environment="canary") + release("v3", 3, 0)
    run("import", write(folder / "events.jsonl", *events, *release("v4", 40, 5)), "--store", folder / "store")
    return ["--store", folder / "store"]


def test_the_flags_filter_by_dimension(store):
    flags = [
        "--release",
        "v2",
        "--environment",
        "canary",
        "--user",
        "u1",
        "--label",
        "plan==free",
        "--from",
        "2001-01-01",
    ]
    blocks = run_json("findings", "--verdict", "blocked", *flags, *store)
    assert {each["conversation"] for each in blocks} == {f"v2-{n}" for n in range(1, 36, 2)}
    assert len(run_json("findings", "--problem", blocks[0]["problem"][:6], "--environment", "(none)", *store)) == 9
    assert "NAME=VALUE" in run("findings", "--label", "plan", *store, exits=2).stderr
    shown = run("show", blocks[0]["id"], *store).stdout
    assert all(word in shown for word in ("canary", "plan==free", blocks[0]["problem"]))


def test_the_added_columns_come_after_the_released_ones(store):
    text = run("export", "--format", "csv", "--conversation", "v2-0", *store).stdout_bytes.decode("utf-8-sig")
    header, row, *_ = csv.reader(io.StringIO(text))
    assert (header[17:19], header[-6:]) == (["caused_by", "withdrawn"], ["stale", *ADDED])
    assert json.loads(row[-2]) == {"plan": "=free"}


def test_a_view_of_findings_has_their_dimensions(store):
    query = "SELECT release, user, labels['plan'], length(problem) FROM broken_calls WHERE conversation = 'v2-1'"
    assert run("sql", query, "--format", "TSV", *store).stdout.split() == ["v2", "u1", "=free", "16"]


def test_only_a_worse_release_fails(store):
    [result] = run_json("compare", "v1", "v2", *store, exits=1)
    [row] = result["problems"]
    assert (row["change"], row["a"]["rate"], row["b"]["rate"]) == ("worse", 0.1, 0.9)
    assert "better" in run("compare", "v2", "v1", *store).stdout
    assert "no clear change" in run("compare", "v1", "v4", *store).stdout
    [narrowed] = run_json("compare", "v1", "v2", "--user", "u0", "--check", "size", *store)
    assert (narrowed["problems"], narrowed["blocked"]["b"]["of"]) == ([], 20)


def test_what_cannot_be_compared_says_why(store):
    assert "v4" in run("compare", "v1", "v9", *store, exits=2).stderr
    few = run("compare", "v1", "v3", *store, exits=2)
    assert "Too few conversations" in few.stderr
    assert "gone, may be chance" in few.stdout


def test_a_muted_problem_is_listed_but_fails_nothing(tmp_path):
    store = ["--store", tmp_path / "store"]
    run("import", write(tmp_path / "events.jsonl", *release("v1", 12, 0), *release("v2", 12, 12)), *store)
    [row] = run_json("compare", "v1", "v2", *store, exits=1)[0]["problems"]
    with open_store(str(store[1]), create=False) as opened:
        set_status(opened.database, row["id"], "muted", by="reviewer", now=wall_clock())
    [row] = run_json("compare", "v1", "v2", *store)[0]["problems"]
    assert (row["change"], row["significant"], row["worse"]) == ("new", True, False)


def test_erasing_a_user_reaches_conversations_without_a_finding(tmp_path):
    store, user = ["--store", tmp_path / "store"], '김 "u1"'
    mention = b.events_of([b.call(), b.result(content=user)], "mention")
    span = spans.export(spans.span(1, {"gen_ai.operation.name": "invoke_agent", "user.id": user}))
    events = write(tmp_path / "events.jsonl", *mention, *release("v1", 1, 0, user=user), *release("v2", 2, 0))
    run("import", events, write(tmp_path / "spans.json", span), *store)
    with open_store(str(store[1]), create=False) as opened:
        waiting = b.events_of([b.result(labels={"user": user}, content="long " * 2000)], "waiting")
        Auditor(opened.audit, Policy()).audit(b.records_of(waiting))
        opened.database.command(
            "ALTER TABLE stored_findings DELETE WHERE conversation = 'waiting' SETTINGS mutations_sync = 2"
        )
    assert "Erased 3 conversations" in run("erase", "--user", user, *store).stdout
    left = run("sql", "SELECT DISTINCT conversation FROM events", "--format", "TSV", *store).stdout
    assert set(left.split()) == {"mention", "v2-0", "v2-1"}
    assert "Nothing was erased" in run("erase", "--user", "u", *store, exits=2).stderr
