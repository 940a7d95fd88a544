"""Originals that are stored in pieces, and the `messages` view, through the commands."""

import json
import random
import tarfile
from hashlib import sha256
from pathlib import Path

import pytest

from tests import builders as b
from tests.audit.stores import Crash
from tests.benchmarks import runs
from tests.cli.invoke import run, run_json, write
from tests.compatibility.freeze import STORES
from toolwitness.audit.auditor import Auditor
from toolwitness.findings.policy import Policy
from toolwitness.readers.records import read_record
from toolwitness.store import Store, open_store
from toolwitness.store.maintenance.conversations import convert_earlier_formats
from toolwitness.store.reads.timeline import StoredTimeline

LINES = [line for name in ("a", "b") for line, _ in runs.lines(12, name=name)]
DIGESTS = sorted(sha256(line).hexdigest() for line in LINES)


def rows(query, store=".toolwitness"):
    output = run("sql", query, "--format", "JSONCompactEachRow", "--store", store).stdout
    return [tuple(json.loads(line)) for line in output.splitlines()]


def digests(store=".toolwitness"):
    return [each for (each,) in rows("SELECT lower(hex(SHA256(original))) AS d FROM events ORDER BY d", store)]


@pytest.fixture
def imported(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for part in (LINES[::2], LINES[1::2]):  # the second import reloads what the first one stored
        Path("runs.jsonl").write_bytes(b"\n".join(part))
        run("import", "runs.jsonl")


def test_every_way_out_gives_the_exact_original(imported):
    assert digests() == DIGESTS
    assert rows("SELECT count() = uniqExact(conversation, key) FROM stored_pieces") == [(1,)]
    with open_store(".toolwitness", create=False) as store:
        assert StoredTimeline(store.database, "b").original(sha256(LINES[-1]).hexdigest()).original == LINES[-1]
    run("verify")
    assert "no difference" in run("replay").stdout
    run("backup", "all.zip")
    run("restore", "all.zip", "--store", "again")
    assert digests("again") == DIGESTS


def test_a_query_without_originals_reads_no_pieces(imported):
    plans = [run("sql", f"EXPLAIN SELECT {column} FROM events").stdout for column in ("id", "original")]
    assert ["stored_pieces" in plan for plan in plans] == [False, True]


@pytest.mark.parametrize("damage", ["DELETE", "UPDATE text = upper(text)"])
def test_verify_finds_a_damaged_piece(imported, damage):
    with open_store(".toolwitness", create=False) as store:
        store.database.command(
            f"ALTER TABLE stored_pieces {damage} WHERE conversation = 'a' AND length(text) > 8000 "
            "SETTINGS mutations_sync = 2"
        )
    assert {fault["conversation"] for fault in run_json("verify", exits=1) if fault["kind"] == "digest"} == {"a"}


def test_erasing_removes_pieces_and_texts_and_leaves_the_other_conversation_whole(imported):
    run("erase", "a", "--yes")
    for table in ("stored_pieces", "stored_messages", "messages"):
        assert rows(f"SELECT DISTINCT conversation FROM {table}") == [("b",)]
    assert digests() == sorted(sha256(line).hexdigest() for line in LINES[12:])


@pytest.mark.parametrize("inserts", range(7))
def test_a_crash_before_any_insert_leaves_no_event_without_its_pieces(database, inserts, monkeypatch):
    store, insert, left = Store.on(database), database.insert, iter(range(inserts))

    def crashing(*arguments):
        if next(left, None) is None:
            raise Crash
        insert(*arguments)

    with monkeypatch.context() as patch, pytest.raises(Crash):
        patch.setattr(database, "insert", crashing)
        Auditor(store.audit, Policy()).audit([read_record(line, "run:1", 0) for line in LINES[:6]])
    exact = "SELECT count(), countIf(lower(hex(SHA256(original))) != digest) FROM events"
    assert list(database.rows(exact)) == [(6 * (inserts > 3), 0)]
    Auditor(store.audit, Policy()).audit([], recheck=["a"])
    assert list(database.rows("SELECT count() > 0 FROM stored_messages")) == [(inserts > 3,)]
    Auditor(store.audit, Policy()).audit([read_record(line, "run:1", 0) for line in LINES])
    assert list(database.rows(exact)) == [(len(LINES), 0)]


def test_whole_originals_of_format_7_go_on_and_are_converted_without_a_change(database):
    store = Store.on(database)
    Auditor(store.audit, Policy()).audit([read_record(line, "run:1", 0) for line in LINES[:11]])
    kept = "conversation, id, type, form, agent, source, time, received_at"
    for statement in [
        "CREATE TABLE whole ENGINE = Memory AS SELECT * FROM events",
        *(f"TRUNCATE TABLE stored_{name}" for name in ("events", "pieces", "messages")),
        f"INSERT INTO stored_events ({kept}, digest, original) SELECT {kept}, unhex(digest), original FROM whole",
    ]:
        database.command(statement)
    assert Auditor(store.audit, Policy()).audit([read_record(line, "run:1", 0) for line in LINES[:12]]).new == 1
    before = list(database.rows("SELECT * FROM events ORDER BY time"))
    convert_earlier_formats(database)
    assert list(database.rows("SELECT * FROM events ORDER BY time")) == before
    assert list(database.rows("SELECT count(), sum(length(original)) FROM stored_events")) == [(12, 0)]
    assert list(database.rows("SELECT uniqExact(time) FROM messages WHERE kind = 'call'")) == [(12,)]


def test_restoring_or_replaying_a_store_of_format_7_fills_the_messages_view(tmp_path):
    with tarfile.open(STORES / "format-7/store.tar.gz") as archive:
        archive.extractall(tmp_path, filter="tar")
    run("replay", "--apply", "--store", tmp_path / "store")
    run("restore", STORES / "format-7/backup.zip", "--store", tmp_path / "restored")
    found = [rows("SELECT * FROM messages ORDER BY ALL", tmp_path / name) for name in ("store", "restored")]
    assert found[0] == found[1]
    assert "Weather in Oslo?" in [row[-1] for row in found[0]]


@pytest.mark.parametrize("seed", range(3))
def test_each_message_is_one_row_with_its_first_time_whatever_shows_it_and_in_any_order(seed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    answer, marked = "표가 있습니다 / yes", b.QUESTION | {"cache_control": {"type": "ephemeral"}}
    steps = [
        b.request(marked, **b.replied(b.tool_use("a"))),
        b.call("a"),
        b.result("a", content=answer),
        b.request(b.QUESTION, b.asks("a"), b.tells("a", content=[{"type": "text", "text": answer}])),
        b.result("b", content=[{"type": "text", "text": "Blocks."}], thread="scout"),
        b.result("c", content="Cut \ud83d"),
    ]
    steps[3]["request"]["system"] = [{"type": "text", "text": "Be brief."}]
    for event in random.Random(seed).sample(b.events_of(steps), len(steps)):
        run("import", write(tmp_path / "one.jsonl", event))
    query = (
        f"SELECT toInt32(time) - {b.START}, thread, role, kind, tool, call_id, text FROM messages ORDER BY time, role"
    )
    assert rows(query) == [
        (0, "planner", "assistant", "call", "ferries", "a", '{"port":"Busan"}'),
        (0, "planner", "user", "text", "", "", b.QUESTION["content"]),
        (2, "planner", "tool", "result", "ferries", "a", answer),
        (3, "planner", "system", "text", "", "", "Be brief."),
        (4, "scout", "tool", "result", "", "b", "Blocks."),
        (5, "planner", "tool", "result", "", "c", "Cut \ufffd"),
    ]
